"""From one level to the next. Planes are `(rows, columns, channels)`; a stack is a list of them.

Each level comes from the one before it alone, so the result does not depend on how a volume is
cut into blocks.
"""

import numpy as np

from atlaspress.atlas.geometry import Array, IntXYZ
from atlaspress.conversion.sections import shrunk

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
    covered: Array = (ids != 0).view(np.uint8)
    return np.negative(covered, out=covered)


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
    """Takes one voxel of each group, and looks at the others only where they are better covered."""
    ids, coverage = plane
    shares = shrunk(coverage, (down, across))
    kept, kept_shares = (_one_of_each(array, down, across, level % 2) for array in plane)
    y, x = np.divmod(np.flatnonzero(kept_shares < shares), shares.shape[1])
    below, beside = np.divmod(np.arange(down * across)[:, None], across)
    rows = np.minimum(y * down + below, ids.shape[0] - 1)
    columns = np.minimum(x * across + beside, ids.shape[1] - 1)
    best = coverage[rows, columns, 0].argmax(axis=0), np.arange(len(y))
    kept[y, x] = ids[rows[best], columns[best]]
    return kept, shares


def _one_of_each(plane: Array, down: int, across: int, last: int) -> Array:
    """The first voxel of each group, or the last. A group cut short by the edge gives its first."""
    rows, columns, _ = plane.shape
    kept = np.empty((-(-rows // down), -(-columns // across), 1), plane.dtype)
    kept[-1], kept[:, -1] = plane[-1, ::across], plane[::down, -1]
    height, width = rows // down, columns // across
    whole = plane[last * (down - 1) :: down][:height, : width * across]
    if across == 2 and plane.itemsize <= 2 and whole.strides[1] == plane.itemsize and width:
        # Narrowing a wider integer is several times faster than striding.
        pairs = whole[..., 0].view(f"<u{2 * plane.itemsize}")
        kept[:height, :width, 0] = pairs >> 8 * plane.itemsize if last else pairs
    else:
        kept[:height, :width] = whole[:, last * (across - 1) :: across]
    return kept


def _merge(a: tuple[Array, Array], b: tuple[Array, Array], level: int) -> tuple[Array, Array]:
    (kept, kept_share), (other, other_share) = (b, a) if level % 2 else (a, b)
    ids = kept ^ (kept ^ other) * (other_share > kept_share).view(np.uint8)
    return ids, _mean(kept_share, other_share, round_up=True)
