"""Labels for missing sections, by interpolating the shapes on either side of the gap."""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from atlaspress.atlas.geometry import Array
from atlaspress.conversion.fingerprints import fingerprint
from atlaspress.conversion.sections import Box, Section, Series

# Shapes are interpolated on a fixed grid of tiles, so that any box reads the same pixels.
_TILE, _REACH = 1024, 96


@dataclass(frozen=True, kw_only=True)
class BridgedSection(Section):
    """The labels `share` of the way from one section to another."""

    before: Section
    after: Section
    share: float

    def read_inside(self, box: Box) -> Array:
        pixels = np.empty((*box.shape, 1), self.dtype)
        on_grid = box._replace(top=box.top // _TILE * _TILE, left=box.left // _TILE * _TILE)
        for top, left, _, _ in on_grid.tiles(_TILE, _TILE):
            tile = Box(top, left, top + _TILE, left + _TILE)
            around, wanted = tile.grown(_REACH).clipped(self.box), tile.clipped(box)
            a, b = (section.read(around)[..., 0] for section in (self.before, self.after))
            between = interpolate_labels(a, b, self.share)
            pixels[wanted.within(box).slices] = between[wanted.within(around).slices][..., None]
        return pixels


def bridge_labels(series: Series) -> Series:
    """The series with a section for every number between its first and its last."""
    sections = dict(series.sections)
    for (first, before), (last, after) in pairwise(series.sections.items()):
        rows, columns, _ = map(max, before.shape, after.shape)
        for number in range(first + 1, last):
            share = (number - first) / (last - first)
            sections[number] = BridgedSection(
                before=before,
                after=after,
                share=share,
                shape=(rows, columns, 1),
                dtype=series.dtype,
                stamp=fingerprint(before, after, share),
                origin=f"the gap after {before.origin}",
            )
    return replace(series, sections=dict(sorted(sections.items())))


def interpolate_labels(a: Array, b: Array, share: float) -> Array:
    """Between two `(rows, columns)` planes, each pixel takes the label that it lies deeper in.

    For one mask that is the interpolation of signed distances. A piece that meets nothing of its
    kind across the gap, as a slanting vessel does, would vanish that way; it lasts to the middle.
    """
    if np.array_equal(a, b):
        return a
    between = np.where((1 - share) * _depth(a) >= share * _depth(b), a, b)
    near, far = (a, b) if share <= 0.5 else (b, a)
    return np.where(_unmatched(near, far), near, between)


def _depth(ids: Array) -> Array:
    """Each pixel's distance to the border of the region that it lies in."""
    import cv2

    inner = np.ones(ids.shape, bool)
    same_below, same_beside = ids[1:] == ids[:-1], ids[:, 1:] == ids[:, :-1]
    inner[1:] &= same_below
    inner[:-1] &= same_below
    inner[:, 1:] &= same_beside
    inner[:, :-1] &= same_beside
    distance = cv2.distanceTransform(inner.view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_5)
    depth: Array = np.minimum(distance, _REACH) + 0.5
    return depth


def _unmatched(ids: Array, other: Array) -> Array:
    """The connected pieces of `ids` that nowhere lie on the same id in `other`."""
    import cv2

    count, pieces = cv2.connectedComponents((ids != 0).view(np.uint8))
    alone = np.ones(count, bool)
    alone[0] = False
    alone[pieces[(ids == other) & (ids != 0)]] = False
    unmatched: Array = alone[pieces]
    return unmatched
