"""Cutting a box of voxels into blocks."""

from itertools import product

import numpy as np
from numpy.typing import ArrayLike

from atlaspress.atlas.geometry import Array


def cut_blocks(
    start: ArrayLike, stop: ArrayLike, size: ArrayLike, overlap: int = 0
) -> list[tuple[Array, Array]]:
    """The start and stop of each block. Each reaches `overlap` voxels into the next."""
    low, high, step = np.broadcast_arrays(start, stop, size)
    corners = product(*map(range, low, np.maximum(high - overlap, low + 1), step))
    return [(np.array(at), np.minimum(at + step + overlap, high)) for at in corners]
