"""What a reader is asked for, and what it gives back: one file's planes and what it states."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Self

import numpy as np

from atlaspress.atlas.errors import AtlaspressError, InputError, suggestion
from atlaspress.atlas.geometry import Array, Floats
from atlaspress.atlas.units import parse_unit
from atlaspress.conversion.fingerprints import file_stamp
from atlaspress.conversion.sections import Section

if TYPE_CHECKING:  # workers are spared the import of pydantic
    from atlaspress.atlas.manifest import Structure

EVERY_SCENE = "all"  # as a `dataset`
LPS_TO_RAS = np.diag([-1.0, -1.0, 1.0, 1.0])
# Programs write these when they know nothing of the specimen.
_PRINTING_DPI = (1, 2.54, 25.4, 72, 96, 100, 120, 144, 150, 180, 240, 300, 350)


class UnstatedError(InputError):
    """Neither the files nor the recipe say something that is needed."""

    def __init__(self, problem: str, key: str, example: str, layer: str = "") -> None:
        super().__init__(problem, key, example, layer)
        self.problem, self.key, self.example, self.layer = problem, key, example, layer

    def __str__(self) -> str:
        shared = self.key in ("pixel_size", "spacing")
        place = "[sections] or to the layer's table" if shared else "the layer's table"
        value = self.example if self.example.isdigit() else f'"{self.example}"'
        return f"{self.problem} Add a line such as {self.key} = {value} to {place} in the recipe."


class SeveralPicturesError(UnstatedError):
    """A file holds several pictures, and nothing says which are wanted."""

    names: Sequence[str] = ()


@dataclass(frozen=True)
class SourceFile:
    """A file as it was when the build first looked at it."""

    path: Path
    stamp: str

    @classmethod
    def at(cls, path: Path) -> Self:
        return cls(path.absolute(), file_stamp(path))

    @property
    def unchanged(self) -> bool:
        return self.path.exists() and file_stamp(self.path) == self.stamp

    def check(self) -> None:
        """Stop if the file has changed, so that no result mixes its old and new content."""
        if not self.unchanged:
            raise InputError(
                f"{self.path} changed while it was being read. "
                "Run the command again once the file is at rest."
            )

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Surrounds a read, and puts any failure down to a change or to damage."""
        try:
            with blaming(self.path):
                yield
        finally:
            self.check()


@dataclass(frozen=True, kw_only=True)
class Request:
    """Which part of a file is wanted, and as what."""

    labels: bool = False  # so a palette's indices are wanted, not its colours
    one_section: bool = False  # so an axis of unknown meaning holds channels, not planes
    scenes: bool = False  # so each page of a plain TIFF is a picture of its own
    dataset: int | str | None = None
    timepoint: int | None = None
    focal_plane: int | None = None
    axes: str | None = None
    unpack_into: Path | None = None  # the lasting place for what cannot be read by region

    def for_reversed_axes(self) -> Self:
        """For formats whose users list axes fastest first, the reverse of their order on disk."""
        return replace(self, axes=self.axes and self.axes[::-1])

    def choose(self, path: Path, names: Sequence[str], what: str) -> int:
        """The index of the wanted one among a file's pictures."""
        if self.dataset is None:
            if len(names) == 1:
                return 0
            listed = ", ".join(names[:12]) + (", …" if len(names) > 12 else "")
            problem = (
                f"{path} holds {len(names)} {what} ({listed}). "
                f'A layer takes one, or "{EVERY_SCENE}" if each is a section.'
            )
            several = SeveralPicturesError(problem, "dataset", names[0])
            several.names = names
            raise several
        wanted = str(self.dataset).strip("/")
        if wanted in names:
            return names.index(wanted)
        if wanted.isdecimal() and 1 <= int(wanted) <= len(names):
            return int(wanted) - 1
        raise InputError(f"'{wanted}' is none of the {what} of {path}. {suggestion(wanted, names)}")


@dataclass(frozen=True, kw_only=True)
class Stack:
    """The planes of one file, with their values as stored. Lengths are in the file's own unit."""

    planes: Sequence[Section]
    pixel_size: tuple[float, float] | None = None  # x, y
    spacing: float | None = None
    unit_nm: float | None = None
    usual_unit_nm: float | None = None  # what the format's users mean when they state none
    affine: Floats | None = None  # of a volume: from a voxel's index to the world
    oriented: bool = False  # that world is RAS
    rgb: bool = False
    alpha: bool = False  # the file calls its last channel transparency
    surely_alpha: bool = False  # and in this format it can be nothing else
    lossy: bool = False
    palette: Array | None = None  # the `(n, 3)` colours of planes that were left as indices
    labels: bool = False  # the file says that it holds labels
    channel_names: tuple[str, ...] = ()
    structures: tuple["Structure", ...] = ()
    # For structures that overlap: the channel and the value of each of `structures`.
    overlapping: tuple[tuple[int, int], ...] = ()
    companions: tuple[SourceFile, ...] = ()  # other files that hold its pixels

    def named(self, channels: Sequence[str]) -> Self:
        """The stack with these channel names, if there is a short and distinct one for each."""
        usable = all(0 < len(name) <= 60 and "\n" not in name for name in channels)
        if usable and len(set(channels)) == len(channels) == self.planes[0].shape[2]:
            return replace(self, channel_names=tuple(channels))
        return self

    @property
    def stated_pixel_size(self) -> tuple[float, float] | None:
        if self.affine is None:
            return self.pixel_size
        x, y = np.linalg.norm(self.affine[:3, :2], axis=0)
        return float(x), float(y)

    @property
    def stated_spacing(self) -> float | None:
        return self.spacing if self.affine is None else float(np.linalg.norm(self.affine[:3, 2]))

    @property
    def has_identity(self) -> bool:
        """Whether its affine is the one that programs write when they know no better."""
        return self.affine is not None and bool(np.allclose(self.affine, np.eye(4)))


@contextmanager
def blaming(path: Path) -> Iterator[None]:
    """Turns whatever a library raises on a bad file into a message that names the file."""
    try:
        yield
    except (AtlaspressError, MemoryError, ImportError, PermissionError):
        raise
    except Exception as error:
        raise damaged(path, str(error) or type(error).__name__) from error


def damaged(path: Path, reason: str) -> InputError:
    """The error for a file that is not what its format demands."""
    return InputError(
        f"{path} is damaged or truncated ({reason[:200]}). Copy or export it again, or remove it."
    )


def stated_unit_nm(text: object) -> float | None:
    """The nanometres in a file's unit, or None if that is no length, as "pixel" is not."""
    name = str(text).replace("\\u00B5", "u").replace("\\u00b5", "u").strip('" ')
    if name.lower() in ("å", "angstrom", "\\u00c5"):
        return 0.1
    try:
        return parse_unit(name)
    except InputError:
        return None


def pixel_size_from_dpi(dpi: Sequence[float]) -> tuple[float, float] | None:
    """The pixel size in nanometres, unless the resolution is a mere default for printing."""
    x, y = map(float, dpi)
    if not (x > 0 and y > 0) or any(abs(x / usual - 1) < 0.01 for usual in _PRINTING_DPI):
        return None
    return 2.54e7 / x, 2.54e7 / y


def grid_affine(steps: Floats, origin: Sequence[float] | Floats = ()) -> Floats:
    """The 4×4 matrix whose columns are the steps along x, y and, if there is one, z."""
    affine = np.eye(4)
    affine[: steps.shape[0], : steps.shape[1]] = steps
    affine[: len(origin), 3] = origin
    return affine
