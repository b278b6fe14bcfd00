"""Sections whose values are another's, converted: to the types of an atlas, or to ids."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from atlaspress.atlas.errors import InputError
from atlaspress.atlas.geometry import Array
from atlaspress.conversion.fingerprints import fingerprint
from atlaspress.conversion.sections import Box, Section
from atlaspress.conversion.series.stacks import Stack

_IMAGE_TYPES = {
    "bool": "uint8",
    "float16": "float32",
    "float64": "float32",
    "int64": "int32",
    "uint64": "uint32",
}


@dataclass(frozen=True, kw_only=True)
class Converted(Section):
    """A section whose every pixel is a function of the same pixel of another."""

    inner: Section

    @classmethod
    def of(
        cls,
        inner: Section,
        dtype: np.dtype[Any] | None = None,
        channels: int | None = None,
        **settings: Any,
    ) -> Self:
        dtype = inner.dtype if dtype is None else dtype
        return cls(
            shape=(*inner.shape[:2], channels or inner.shape[2]),
            dtype=dtype,
            stamp=fingerprint(cls.__name__, inner, dtype, settings),
            origin=inner.origin,
            inner=inner,
            **settings,
        )

    @abstractmethod
    def convert(self, pixels: Array) -> Array: ...

    def read_inside(self, box: Box) -> Array:
        return self.convert(self.inner.read_inside(box)).astype(self.dtype, copy=False)


@dataclass(frozen=True, kw_only=True)
class Channels(Converted):
    """Some of another section's channels."""

    taken: tuple[int, ...]

    def convert(self, pixels: Array) -> Array:
        return pixels.take(self.taken, axis=2)

    def overview(self, shrink: int, *, labels: bool = False) -> Array:
        return self.convert(self.inner.overview(shrink, labels=labels))


@dataclass(frozen=True, kw_only=True)
class Rescaled(Converted):
    line: tuple[float, float]  # slope and intercept
    whole: bool  # they were whole numbers, which the storage may have missed by half a step

    def convert(self, pixels: Array) -> Array:
        values: Array = pixels.astype(np.float64) * self.line[0] + self.line[1]
        if not self.whole:
            return values
        near = np.abs(values - np.rint(values)) <= min(0.51 * abs(self.line[0]), 0.25)
        return np.where(near, np.rint(values), values)


@dataclass(frozen=True, kw_only=True)
class Inverted(Converted):
    brightest: int

    def convert(self, pixels: Array) -> Array:
        return ~pixels if pixels.dtype == bool else self.brightest - pixels


@dataclass(frozen=True, kw_only=True)
class Painted(Converted):
    """The colours that a palette gives to another section's indices."""

    palette: Array

    def convert(self, pixels: Array) -> Array:
        return self.palette.take(pixels[..., 0], axis=0, mode="clip")


@dataclass(frozen=True, kw_only=True)
class _CutOut(Converted):
    """Labels without their transparency. What it hides is background, whatever its colour."""

    black: int  # what black becomes where it shows

    def convert(self, pixels: Array) -> Array:
        colors = pixels[..., :-1]
        shown = np.where(colors.any(axis=2, keepdims=True), colors, self.black)
        return np.where(pixels[..., -1:], shown, 0)


@dataclass(frozen=True, kw_only=True)
class _Mask(Converted):
    channel: int
    value: int

    def convert(self, pixels: Array) -> Array:
        mask: Array = pixels[..., self.channel, None] == self.value
        return mask


@dataclass(frozen=True, kw_only=True)
class _Intensities(Converted):
    def convert(self, pixels: Array) -> Array:
        if pixels.dtype == bool:
            return pixels * np.uint8(255)
        if self.dtype.kind != "f" and (lost := pixels.astype(self.dtype) != pixels).any():
            raise InputError(
                f"{self.origin} has the value {pixels[lost][0]}, which needs more than 32 bits. "
                "Save it as floating-point numbers."
            )
        return pixels


@dataclass(frozen=True, kw_only=True)
class _Ids(Converted):
    def convert(self, pixels: Array) -> Array:
        ids = checked_ids(pixels, self.origin)
        if not np.can_cast(ids.dtype, self.dtype) and int(ids.max()) > np.iinfo(self.dtype).max:
            raise InputError(f"{self.origin} has the label {ids.max()}. Use smaller ids.")
        return ids


def as_image(section: Section) -> Section:
    """The section in a type that an atlas can hold."""
    name = _IMAGE_TYPES.get(section.dtype.name)
    return _Intensities.of(section, np.dtype(name)) if name else section


def as_ids(section: Section, dtype: np.dtype[Any]) -> Section:
    """The section as one channel of unsigned ids. What is no id is refused when it is read."""
    plain = section.dtype == dtype and section.shape[2] == 1
    return section if plain else _Ids.of(section, dtype, 1)


def checked_ids(pixels: Array, origin: str) -> Array:
    """The one channel of labels, after making sure that every value is an id."""
    if pixels.shape[2] > 1 and (pixels != pixels[..., :1]).any():
        raise InputError(
            f"{origin} has {pixels.shape[2]} channels that differ, but labels have one. "
            "Save it as one channel of ids, or choose one with `use_channels` in the recipe."
        )
    ids = pixels[..., :1]
    if ids.dtype.kind in "bu" or (ids.dtype.kind == "i" and ids.min() >= 0):
        return ids
    wrong = (ids < 0) | (ids != np.floor(ids)) | (ids >= np.float64(2**63))
    if wrong.any():
        raise InputError(
            f"{origin} has the label {ids[wrong][0]!s}, but labels are whole numbers from 0, "
            "the background, upwards. Correct it, or list the file under [images]."
        )
    return ids


def middle_of(section: Section) -> Array:
    """Enough of a section to judge its values by."""
    row, column = section.shape[0] // 2, section.shape[1] // 2
    return section.read(Box(row, column, row, column).grown(512).clipped(section.box))


def mask_of(section: Section, channel: int, value: int) -> Section:
    """One where a channel of the section has this value, and zero elsewhere."""
    return _Mask.of(section, np.dtype(np.uint8), 1, channel=channel, value=value)


def with_channels(section: Section, taken: Sequence[int]) -> Section:
    """The section with just these channels, in this order."""
    if list(taken) == list(range(section.shape[2])):
        return section
    return Channels.of(section, channels=len(taken), taken=tuple(taken))


def with_palette(stack: Stack, palette: Array, keep_indices: bool) -> Stack:
    """A stack of indices as the picture that its `(n, 3)` palette makes of it."""
    # Where all but the first colour are black, it is plainly the first that was drawn.
    if keep_indices and (palette[1:].any() or not palette.any()):
        return replace(stack, palette=palette)
    grey = bool((palette == palette[:, :1]).all())
    shades = palette[:, :1] if grey else palette
    planes = [Painted.of(p, shades.dtype, shades.shape[1], palette=shades) for p in stack.planes]
    return replace(stack, planes=planes, rgb=not grey)


def with_common_ids(stacks: Sequence[Stack]) -> list[Stack]:
    """The stacks of one label layer, in colours if an index means another colour in each file."""
    palettes = [stack.palette for stack in stacks if stack.palette is not None]
    longest = max(palettes, key=len, default=np.zeros((0, 3)))
    shared = all(np.array_equal(palette, longest[: len(palette)]) for palette in palettes)
    if shared and not any(s.rgb or isinstance(s.planes[0], Painted) for s in stacks):
        return list(stacks)
    return [s if s.palette is None else with_palette(s, s.palette, False) for s in stacks]


def without_alpha(stacks: Sequence[Stack], *, labels: bool) -> list[Stack]:
    """The stacks of one layer with their transparency dropped.

    Libraries call any fourth channel transparency. So it is kept, as a channel, where all the
    files have it and it looks like a picture rather than a cut-out, or would hide everything.
    """
    doubtful = all(stack.alpha and not stack.surely_alpha for stack in stacks)
    samples = [_last_channel(stacks[len(stacks) * n // 4]) for n in (1, 2, 3) if doubtful]
    if doubtful and (any(map(_is_picture, samples)) or not any(map(np.any, samples))):
        return [replace(stack, alpha=False, rgb=False) for stack in stacks]
    first = next((stack.planes[0] for stack in stacks if stack.alpha), None)
    # On a sheet whose edge is transparent, black is ink rather than paper.
    inked = labels and first and not first.read(Box(0, 0, 1, first.shape[1]))[..., -1].all()

    def opaque(plane: Section) -> Section:
        count = plane.shape[2] - 1
        if labels:
            return _CutOut.of(plane, channels=count, black=int(bool(inked)))
        return with_channels(plane, range(count))

    return [
        replace(s, planes=list(map(opaque, s.planes)), alpha=False) if s.alpha else s
        for s in stacks
    ]


def _last_channel(stack: Stack) -> Array:
    return middle_of(stack.planes[len(stack.planes) // 2])[..., -1]


def _is_picture(last: Array) -> bool:
    opaque = 1 if last.dtype.kind in "fb" else np.iinfo(last.dtype).max
    partly = np.count_nonzero((last != 0) & (last != opaque))
    return bool(partly > np.count_nonzero(last == opaque) and last.min() != last.max())
