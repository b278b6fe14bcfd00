"""The first pass: reading a block of sections once, for every pyramid that is made from it."""

from bisect import bisect_left
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from atlaspress.atlas.geometry import Array
from atlaspress.conversion.pyramids.blocks import Block
from atlaspress.conversion.pyramids.contrast import Range
from atlaspress.conversion.pyramids.passes import WORKING_COPIES, Descent
from atlaspress.conversion.pyramids.reduction import Stack, coverage_of
from atlaspress.conversion.sections import Series


@dataclass(frozen=True)
class ImageFeed:
    """Feeds the lossless pyramid, then two pyramids for each group of display channels."""

    series: Series  # numbered by plane
    groups: tuple[tuple[int, ...], ...]
    limits: tuple[Range, ...]
    tones: Mapping[int, Array]  # by plane; (channels, 2, knots) curves that even out staining

    @property
    def voxel_bytes(self) -> float:
        shown = max(map(len, self.groups), default=0)
        return WORKING_COPIES * (self.series.dtype.itemsize * self.series.channels + shown)

    @cached_property
    def present(self) -> list[int]:
        return list(self.series.sections)

    def task(self, block: Block, descents: Sequence[Descent]) -> Callable[[], None]:
        first = bisect_left(self.present, block.planes.start + 1) - 1
        last = bisect_left(self.present, block.planes.stop - 1)
        needed = self.present[max(first, 0) : last + 1]  # with those beyond a gap at either end
        tones = {z: self.tones[z] for z in needed if z in self.tones}
        small = replace(self, series=self.series.only(needed), tones=tones)
        return partial(small._feed, block, descents)

    def _feed(self, block: Block, descents: Sequence[Descent]) -> None:
        sections = self.series.sections
        wanted = [z for z in sections if self.groups or z in block.planes]
        read = {z: sections[z].read(block.box) for z in wanted}
        empty = np.zeros((*block.box.shape, self.series.channels), self.series.dtype)
        descents[0]([[read.get(z, empty) for z in block.planes]], block.start_xyz)
        for index, group in enumerate(self.groups):
            shown = {z: self._show(pixels, group, self.tones.get(z)) for z, pixels in read.items()}
            stack = _with_gaps_filled(shown, block.planes)
            for descent in descents[1 + 2 * index : 3 + 2 * index]:
                descent([stack], block.start_xyz)

    def _show(self, pixels: Array, group: tuple[int, ...], tone: Array | None) -> Array:
        import cv2

        as_it_is = pixels.dtype == np.uint8 and all(self.limits[c] == (0, 255) for c in group)
        if as_it_is and tone is None and len(group) == pixels.shape[2]:
            return pixels
        channels = [
            _to_bytes(pixels[..., c], self.limits[c], None if tone is None else tone[c])
            for c in group
        ]
        return channels[0][..., None] if len(channels) == 1 else cv2.merge(channels)


@dataclass(frozen=True)
class LabelFeed:
    """Feeds the pyramid of ids and coverage."""

    series: Series  # numbered by plane

    @property
    def voxel_bytes(self) -> float:
        return WORKING_COPIES * (self.series.dtype.itemsize + 1)

    def task(self, block: Block, descents: Sequence[Descent]) -> Callable[[], None]:
        sections = self.series.only(block.planes)
        return partial(_feed_labels, sections, self.series.dtype, block, descents[0])


def _feed_labels(
    series: Series, dtype: np.dtype[np.generic], block: Block, descent: Descent
) -> None:
    empty = np.zeros((*block.box.shape, 1), dtype)
    sections = series.sections
    ids = [sections[z].read(block.box) if z in sections else empty for z in block.planes]
    descent([ids, [coverage_of(plane) for plane in ids]], block.start_xyz)


def _to_bytes(values: Array, limits: Range, tone: Array | None) -> Array:
    """One channel's values, evened by `tone`, as 0–255 between the limits."""
    import cv2

    def convert(exact: Array) -> Array:
        if tone is not None:
            exact = exact + np.interp(exact, tone[0], tone[1] - tone[0])
        low, high = limits
        scaled = np.nan_to_num((exact - low) * (255 / (high - low)) + 0.5)
        shown: Array = np.clip(scaled, 0, 255).astype(np.uint8)
        return shown

    if values.itemsize > 2:
        with np.errstate(over="ignore"):
            return convert(values.astype(np.float32, copy=False))
    bits = np.dtype(f"u{values.itemsize}")
    every_value = np.arange(1 << 8 * values.itemsize, dtype=bits).view(values.dtype)
    table = convert(every_value.astype(np.float32))
    codes = values.view(bits)
    return cv2.LUT(codes, table) if values.itemsize == 1 else table[codes]


def _with_gaps_filled(shown: Mapping[int, Array], planes: range) -> Stack:
    """The planes asked for, with each gap faded from one neighbour to the other."""
    import cv2

    present = sorted(shown)
    stack = []
    for z in planes:
        after = bisect_left(present, z)
        if z in shown:
            stack.append(shown[z])
        elif 0 < after < len(present):
            a, b = present[after - 1 : after + 1]
            share = (z - a) / (b - a)
            blend = cv2.addWeighted(shown[a], 1 - share, shown[b], share, 0)
            stack.append(blend.reshape(shown[a].shape))
        else:
            stack.append(np.zeros_like(shown[present[0]]))
    return stack
