"""Which sections a model is least to be trusted on. Arrays are `[section, structure, ...]`."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from atlaspress.atlas.geometry import Array

# A structure that is all but absent from a section must not decide its rank, so each ratio's
# denominator has this share of the structure's mean area added to it.
_SLIGHT = 0.2
_ALIGNED_OVERLAP = 0.6


def uncertainty(areas: Array, expected: Array, expected_in_mask: Array) -> Array:
    """One minus the Dice that masks would have if the model's probabilities were true.

    It takes the masks' areas, the sums of all probabilities, and their sums within the masks.
    """
    total = areas + expected
    doubt: Array = (total - 2 * expected_in_mask) / (total + _slight(areas))
    return doubt


def disagreement(coverage: Array, numbers: Sequence[int]) -> Array:
    """The share of a mask that the sections on either side of it do not account for.

    `coverage` has the masks' pixels in each cell of a grid. Where neighbours mostly overlap they
    are compared cell by cell, and otherwise by area alone. A value between those of both
    neighbours is no fault, so growth is not blamed, nor is a bad section's neighbour.
    """
    areas = coverage.sum(axis=2)
    beyond: Array = np.zeros_like(areas)
    if len(numbers) < 2:
        return beyond
    order = np.argsort(numbers)
    overlap = sum(np.minimum(coverage[a], coverage[b]).sum() for a, b in pairwise(order))
    if overlap < _ALIGNED_OVERLAP * areas[order[1:]].sum():
        coverage = areas[..., None]
    padded = np.pad(order, 1, "reflect")
    for before, index, after in zip(padded, order, padded[2:], strict=False):
        here, sides = coverage[index], coverage[[before, after]]
        nearest = np.clip(here, sides.min(axis=0), sides.max(axis=0))
        total = (here + nearest).sum(axis=1) + _slight(areas)
        beyond[index] = np.abs(here - nearest).sum(axis=1) / total
    return beyond


def _slight(areas: Array) -> Array:
    slight: Array = _SLIGHT * areas.mean(axis=0) + 1
    return slight
