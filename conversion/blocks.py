"""Cutting a box of voxels into blocks."""

from collections.abc import Iterator
from itertools import product

import numpy as np
from numpy.typing import ArrayLike

from atlaspress.atlas.geometry import Array


def cut_blocks(
    start: ArrayLike, stop: ArrayLike, size: ArrayLike, overlap: int = 0
) -> Iterator[tuple[Array, Array]]:
    """Starts and stops, x running fastest. Each block reaches `overlap` voxels into the next."""
    low, high, step = np.broadcast_arrays(start, stop, size)
    for at in product(*reversed(list(map(range, low, np.maximum(high - overlap, low + 1), step)))):
        yield np.array(at[::-1]), np.minimum(at[::-1] + step + overlap, high)
