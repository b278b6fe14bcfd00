"""The colour lookup table: staining without learning, by rank alone."""

from collections.abc import Sequence

import numpy as np

from atlaspress.atlas.geometry import Array, Floats
from atlaspress.conversion.staining.levels import histogram, matching_levels
from atlaspress.conversion.staining.slides import density_levels


def colour_table(counts: Floats, samples: Sequence[Array]) -> Array:
    """For each level of the histogram `counts`, the slides' mean colour at that rank of density.

    `samples` are `(n, 1, 3)` pixels of the slides; the result is `(256, 3)` uint8.
    """
    colours = np.concatenate(samples)
    levels = density_levels(colours).ravel()
    found = histogram(levels)
    present = np.flatnonzero(found)
    matched = matching_levels(counts, found)
    sums = (np.bincount(levels, colours[:, 0, channel], 256) for channel in range(3))
    table = [np.interp(matched, present, total[present] / found[present]) for total in sums]
    return np.asarray(np.rint(np.column_stack(table)), np.uint8)
