"""A section stitched from fitted tiles, which fade into each other where they overlap."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from atlaspress.atlas.geometry import Array
from atlaspress.conversion.sections import Box, Section


@dataclass(frozen=True, kw_only=True)
class Mosaic(Section):
    """One channel of the `(rows, columns, 2)` maps that are stored as `.npy` files."""

    tiles: tuple[tuple[Box, Path], ...]
    channel: int

    def read_inside(self, box: Box) -> Array:
        total, weights = np.zeros((2, *box.shape), np.float32)
        for place, path in self.tiles:
            shared = place.clipped(box)
            if 0 in shared.shape:
                continue
            rows, columns = shared.within(place).slices
            values = np.load(path, mmap_mode="r")[rows, columns, self.channel]
            weight = np.outer(_fade(place.shape[0])[rows], _fade(place.shape[1])[columns])
            weight *= values > 0  # where one tile's fit failed, the other's stands alone
            total[shared.within(box).slices] += weight * values
            weights[shared.within(box).slices] += weight
        return np.divide(total, weights, out=total, where=weights > 0)[..., None]


def _fade(size: int) -> Array:
    """Each pixel's distance from the nearer edge, so that no tile ends with any weight."""
    centres = np.arange(size, dtype=np.float32) + 0.5
    return np.asarray(np.minimum(centres, size - centres))
