"""From one level to the next. Planes are `(rows, columns, channels)`; a stack is a list of them.

Each level comes from the one before it alone, so the result does not depend on how a volume is
cut into blocks.
"""

import numpy as np

from atlaspress.atlas.geometry import Array, IntXYZ
from atlaspress.conversion.sections import padded_to_multiple, shrunk

Stack = list[Array]
HALF_COVERED = 128


def reduce_image(stack: Stack, factors_xyz: IntXYZ) -> Stack:
    """Average over factors of one or two. An odd last plane, row or column counts twice."""
    across, down, deep = factors_xyz
    if across * down > 1:
        stack = [shrunk(plane, (down, across)) for plane in stack]
    if deep > 1:
        stack = [_mean(stack[a], stack[b]) for a, b in _pairs(len(stack))]
    return stack


def reduce_labels(
    ids: Stack, coverage: Stack, factors_xyz: IntXYZ, level: int
) -> tuple[Stack, Stack]:
    """The id of the best covered voxel in each group, and the group's labelled share (0–255).

    An id lives on here however little is covered. Ties go to the first voxel and the last on
    alternate levels, so that borders between structures do not drift.
    """
    across, down, deep = factors_xyz
    planes = list(zip(ids, coverage, strict=True))
    if across * down > 1:
        planes = [_reduce_label_plane(plane, down, across, level) for plane in planes]
    if deep > 1:
        planes = [_merge(planes[a], planes[b], level) for a, b in _pairs(len(planes))]
    return [plane[0] for plane in planes], [plane[1] for plane in planes]


def coverage_of(ids: Array) -> Array:
    """255 where a voxel is labelled, and 0 elsewhere."""
    covered: Array = np.negative((ids != 0).view(np.uint8))
    return covered


def _pairs(count: int) -> list[tuple[int, int]]:
    return [(first, min(first + 1, count - 1)) for first in range(0, count, 2)]


def _mean(a: Array, b: Array, *, round_up: bool = False) -> Array:
    mean: Array
    if a.dtype.kind == "f":
        mean = a / 2 + b / 2
    else:  # these forms cannot overflow
        half_difference = (a ^ b) // 2
        mean = (a | b) - half_difference if round_up else (a & b) + half_difference
    return mean


def _reduce_label_plane(
    plane: tuple[Array, Array], down: int, across: int, level: int
) -> tuple[Array, Array]:
    ids, coverage = (padded_to_multiple(array, down, across) for array in plane)
    if down > 1:
        ids, coverage = _merge((ids[::2], coverage[::2]), (ids[1::2], coverage[1::2]), level)
    if across > 1:
        left, right = ((_columns(ids, side), _columns(coverage, side)) for side in (0, 1))
        ids, coverage = _merge(left, right, level + 1)
    return ids, coverage


def _columns(plane: Array, first: int) -> Array:
    """Every other column, contiguous. Narrowing a wider integer is far faster than striding."""
    if plane.itemsize > 2 or not plane.flags.c_contiguous:
        return plane[:, first::2].copy()
    wide = plane[..., 0].view(f"<u{2 * plane.itemsize}")
    columns: Array = (wide >> 8 * plane.itemsize if first else wide).astype(plane.dtype)
    return columns[..., None]


def _merge(a: tuple[Array, Array], b: tuple[Array, Array], turn: int) -> tuple[Array, Array]:
    (kept, kept_share), (other, other_share) = (a, b) if turn % 2 else (b, a)
    ids = kept ^ (kept ^ other) * (other_share > kept_share).view(np.uint8)
    return ids, _mean(kept_share, other_share, round_up=True)
