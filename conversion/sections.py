"""Sections and series: the one abstraction that all stages share.

A section is a small object that can be pickled and that reads pixels when asked. Stages wrap
sections in others (warped, bridged, combined), so that pixels flow only when they are needed.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

import numpy as np

from atlaspress.atlas.geometry import Array, Floats

if TYPE_CHECKING:  # workers are spared the import of pydantic
    from atlaspress.atlas.manifest import Structure

_BAND_BYTES = 32_000_000


class Box(NamedTuple):
    """The pixels in rows `[top, bottom)` and columns `[left, right)`."""

    top: int
    left: int
    bottom: int
    right: int

    @property
    def shape(self) -> tuple[int, int]:
        return self.bottom - self.top, self.right - self.left

    @property
    def slices(self) -> tuple[slice, slice]:
        return slice(self.top, self.bottom), slice(self.left, self.right)

    def grown(self, margin: int) -> "Box":
        return Box(self.top - margin, self.left - margin, self.bottom + margin, self.right + margin)

    def clipped(self, to: "Box") -> "Box":
        """The part inside another box, which may be empty."""
        top, left = max(self.top, to.top), max(self.left, to.left)
        bottom, right = min(self.bottom, to.bottom), min(self.right, to.right)
        return Box(top, left, max(top, bottom), max(left, right))

    def within(self, outer: "Box") -> "Box":
        """The same pixels, counted from the corner of another box."""
        top, left = outer.top, outer.left
        return Box(self.top - top, self.left - left, self.bottom - top, self.right - left)

    def tiles(self, rows: int, columns: int) -> list["Box"]:
        """A covering by boxes of at most this size, row by row."""
        return [
            Box(top, left, top + rows, left + columns).clipped(self)
            for top in range(self.top, self.bottom, rows)
            for left in range(self.left, self.right, columns)
        ]


@dataclass(frozen=True, kw_only=True)
class Section(ABC):
    """One picture, readable by region and by resolution. What it returns may be read-only."""

    # A long band of a turned section crosses much of its file, so squares are quicker to read.
    turned: ClassVar[bool] = False

    shape: tuple[int, int, int]  # rows, columns, channels
    dtype: np.dtype[Any]
    stamp: str  # changes whenever the pixels may have changed
    origin: str  # what messages call it, such as its file

    @classmethod
    def like(cls, other: "Section", /, **fields: Any) -> Self:
        """A section with the shape, data type, stamp and origin of another, unless given here."""
        kept = {name: getattr(other, name) for name in ("shape", "dtype", "stamp", "origin")}
        return cls(**kept | fields)

    @property
    def box(self) -> Box:
        return Box(0, 0, *self.shape[:2])

    @abstractmethod
    def read_inside(self, box: Box) -> Array:
        """The `(rows, columns, channels)` pixels of a non-empty box that lies within `self.box`."""

    def read(self, box: Box | None = None, fill: float | Array = 0) -> Array:
        """The `(rows, columns, channels)` pixels of any box, with `fill` outside the section."""
        box = box or self.box
        inside = box.clipped(self.box)
        if inside == box and 0 not in box.shape:
            return self.read_inside(box)
        pixels = np.full((*box.shape, self.shape[2]), fill, self.dtype)
        if 0 not in inside.shape:
            pixels[inside.within(box).slices] = self.read_inside(inside)
        return pixels

    def overview(self, shrink: int, *, labels: bool = False) -> Array:
        """The whole section with `shrink`² pixels to one, in bounded memory.

        Pixels are averaged, or sampled at the centre for `labels`. Sizes are rounded up.
        """
        if shrink == 1:
            return self.read()
        row_bytes = self.shape[1] * self.shape[2] * self.dtype.itemsize
        rows = max(1, _BAND_BYTES // (row_bytes * shrink)) * shrink
        small = np.empty((*(-(-n // shrink) for n in self.shape[:2]), self.shape[2]), self.dtype)
        for band in self.box.tiles(rows, self.shape[1]):
            top = band.top // shrink
            small[top : top + rows // shrink] = shrunk(self.read(band), shrink, labels=labels)
        return small


@dataclass(frozen=True, kw_only=True)
class Series:
    """Numbered sections, with gaps, of one data type and channel count. Sizes may differ."""

    name: str
    sections: Mapping[int, Section]  # in rising order of number
    pixel_size_nm: tuple[float, float]  # x, y
    spacing_nm: float  # between consecutive numbers
    labels: bool = False  # one channel of unsigned ids, zero being background
    rgb: bool = False
    channel_names: tuple[str, ...] = ()
    structures: tuple["Structure", ...] = ()  # what a table, the file or a model calls the ids
    # Set for a volume that has its own place in the world, and is thus not "on the sections".
    # Its planes are numbered from zero.
    voxel_to_world_nm: Floats | None = None
    oriented: bool = False  # that world is RAS

    @property
    def first(self) -> Section:
        return next(iter(self.sections.values()))

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.first.dtype

    @property
    def channels(self) -> int:
        return self.first.shape[2]

    @property
    def shape(self) -> tuple[int, int]:
        """The rows and columns that hold every section."""
        rows, columns, _ = zip(*(s.shape for s in self.sections.values()), strict=True)
        return max(rows), max(columns)

    @property
    def stamp(self) -> object:
        """What decides its pixels and their size, for keying the stages that read it."""
        stamps = [(number, section.stamp) for number, section in self.sections.items()]
        return stamps, self.pixel_size_nm, self.spacing_nm, self.labels, self.rgb

    def lies_with(self, other: "Series") -> bool:
        """Whether both lie on the sections, or are volumes in the same place."""
        own, others = self.voxel_to_world_nm, other.voxel_to_world_nm
        if own is None or others is None:
            return own is others
        return bool(np.allclose(own, others, rtol=1e-4, atol=1))

    def only(self, numbers: Iterable[int]) -> Self:
        """The series with just those of `numbers` that it has: what a task should be given."""
        kept = {n: self.sections[n] for n in sorted(numbers) if n in self.sections}
        return replace(self, sections=kept)


def measured(values: Array, otherwise: float) -> Array:
    """The values, but for NaN, infinities and the extremes that some programs write for no data."""
    if values.dtype.kind != "f":
        return values
    return np.where(np.abs(values) < 1e30, values, values.dtype.type(otherwise))


def shrunk(pixels: Array, shrink: int | tuple[int, int], *, labels: bool = False) -> Array:
    """`(rows, columns, channels)` pixels reduced as `Section.overview` describes.

    `shrink` is one factor, or one for the rows and one for the columns.
    """
    down, across = shrink if isinstance(shrink, tuple) else (shrink, shrink)
    rows, columns, channels = pixels.shape
    if labels:
        ys, xs = (np.arange(0, n, s) + s // 2 for n, s in ((rows, down), (columns, across)))
        return pixels.take(ys, 0, mode="clip").take(xs, 1, mode="clip")
    height, width = rows // down, columns // across
    if (height * down, width * across) == (rows, columns):
        return _means(pixels, height, width)
    # Padding just the ragged edges spares a copy of the whole.
    small = np.empty((-(-rows // down), -(-columns // across), channels), pixels.dtype)
    for top, left, piece in (
        (0, 0, pixels[: height * down, : width * across]),
        (0, width, pixels[: height * down, width * across :]),
        (height, 0, pixels[height * down :]),
    ):
        if piece.size:
            means = shrunk(_padded_to_multiple(piece, down, across), (down, across))
            small[top : top + means.shape[0], left : left + means.shape[1]] = means
    return small


def _means(pixels: Array, height: int, width: int) -> Array:
    import cv2

    rows, columns, channels = pixels.shape
    if pixels.dtype.name in ("uint8", "uint16", "int16", "float32") and channels <= 4:
        # OpenCV has vector code for halving alone.
        while rows % (2 * height) == columns % (2 * width) == 0 and rows > 2 * height:
            rows, columns = rows // 2, columns // 2
            pixels = cv2.resize(pixels, (columns, rows), interpolation=cv2.INTER_AREA)
        small = cv2.resize(pixels, (width, height), interpolation=cv2.INTER_AREA)
        return small.reshape(height, width, channels)
    groups = pixels.reshape(height, rows // height, width, columns // width, channels)
    mean: Array = groups.mean(axis=(1, 3))
    return (mean if pixels.dtype.kind == "f" else np.rint(mean)).astype(pixels.dtype)


def _padded_to_multiple(pixels: Array, rows: int, columns: int) -> Array:
    below, beside = -pixels.shape[0] % rows, -pixels.shape[1] % columns
    return np.pad(pixels, ((0, below), (0, beside), (0, 0)), "edge") if below or beside else pixels
