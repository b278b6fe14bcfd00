"""Labels for missing sections, by interpolating the shapes on either side of the gap."""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from atlaspress.atlas.geometry import Array
from atlaspress.conversion.connected import counted_out, find_pieces
from atlaspress.conversion.fingerprints import fingerprint
from atlaspress.conversion.sections import Box, Section, Series

# Shapes are interpolated on a fixed grid of tiles, so that any box reads the same pixels.
_TILE, _REACH = 1024, 96
_CAP_LOSS = 0.5  # a piece that would lose this share of its area across the gap ends in a cap


class Bank(NamedTuple):
    """The section on one side of a gap, and the next one away from the gap."""

    section: Section
    behind: Section
    widths: float  # that of the gap, over the distance between those two


@dataclass(frozen=True, kw_only=True)
class BridgedSection(Section):
    """The labels `share` of the way from one section to another."""

    before: Bank
    after: Bank
    share: float

    def read_inside(self, box: Box) -> Array:
        pixels = np.empty((*box.shape, 1), self.dtype)
        on_grid = box._replace(top=box.top // _TILE * _TILE, left=box.left // _TILE * _TILE)
        for top, left, _, _ in on_grid.tiles(_TILE, _TILE):
            tile = Box(top, left, top + _TILE, left + _TILE)
            around, wanted = tile.grown(_REACH).clipped(self.box), tile.clipped(box)
            between = self._interpolate(around)
            pixels[wanted.within(box).slices] = between[wanted.within(around).slices][..., None]
        return pixels

    def _interpolate(self, box: Box) -> Array:
        """Each pixel takes the label that it lies deeper in.

        For one mask that is the interpolation of signed distances.
        """
        a, b = (bank.section.read(box)[..., 0] for bank in (self.before, self.after))
        if np.array_equal(a, b):
            return a
        depth_a, depth_b = _depth(a), _depth(b)
        between = np.where((1 - self.share) * depth_a >= self.share * depth_b, a, b)
        sides = [
            (self.after, 1 - self.share, b, depth_b, a),
            (self.before, self.share, a, depth_a, b),
        ]
        for bank, share, *planes in sides:
            _end_pieces(between, bank, box, share, *planes)
        return between


def bridge_labels(series: Series) -> Series:
    """The series with a section for every number between its first and its last."""
    sections, numbers = dict(series.sections), list(series.sections)

    def bank(index: int, away: int, gap: int) -> Bank:
        own, behind = numbers[index], numbers[min(max(index + away, 0), len(numbers) - 1)]
        return Bank(series.sections[own], series.sections[behind], gap / (abs(behind - own) or 1))

    for index, (first, last) in enumerate(pairwise(numbers)):
        before, after = bank(index, -1, last - first), bank(index + 1, 1, last - first)
        rows, columns, _ = map(max, before.section.shape, after.section.shape)
        for number in range(first + 1, last):
            share = (number - first) / (last - first)
            sections[number] = BridgedSection(
                before=before,
                after=after,
                share=share,
                shape=(rows, columns, 1),
                dtype=series.dtype,
                stamp=fingerprint(before, after, share),
                origin=f"the gap after {before.section.origin}",
            )
    return replace(series, sections=dict(sorted(sections.items())))


def _end_pieces(
    between: Array, bank: Bank, box: Box, share: float, ids: Array, depth: Array, other: Array
) -> None:
    """Redraw the pieces and holes of a bank that meet nothing of their kind across the gap.

    Signed distances would end them at once. One that is shrinking is the cap of something round,
    and goes on losing area at that rate. Any other, such as a slanting vessel, lasts to the middle.
    """
    at, piece = _unmatched(ids, other)
    if not len(at):
        return
    behind = bank.behind.read(box)[..., 0]
    own, depth_behind = depth.take(at), (_depth(behind) * (behind == ids)).take(at)
    radius, radius_behind = np.zeros((2, piece.max() + 1), np.float32)
    np.maximum.at(radius, piece, own)
    np.maximum.at(radius_behind, piece, depth_behind * (own == radius[piece]))
    loss = ((radius_behind[piece] / radius[piece]) ** 2 - 1) * bank.widths
    left = np.sqrt((1 - share * np.maximum(loss, 1)).clip(0))
    cap = loss > _CAP_LOSS
    kept = np.where(cap, own > radius[piece] * (1 - left), share <= 0.5)
    between.put(at[kept], ids.take(at[kept]))
    between.put(at[cap & ~kept], other.take(at[cap & ~kept]))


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


def _unmatched(ids: Array, other: Array) -> tuple[Array, Array]:
    """The flat index and the piece of each pixel whose piece nowhere lies on its id in `other`."""
    pieces = find_pieces(ids + np.uint64(1))  # the background has pieces too
    runs = pieces.runs
    starts = runs.row * ids.shape[1] + runs.start
    met = np.bincount(pieces.of_run, np.logical_or.reduceat((ids == other).ravel(), starts))
    (alone,) = np.nonzero(met[pieces.of_run] == 0)
    run, place = counted_out((runs.stop - runs.start)[alone])
    return starts[alone][run] + place, pieces.of_run[alone][run]
