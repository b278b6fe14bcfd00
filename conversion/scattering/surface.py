"""From an OCT volume to the samples that are fitted. Volumes are `(depth, rows, columns)`."""

import cv2
import numpy as np

from atlaspress.atlas.geometry import Array
from atlaspress.conversion.scattering.fit import Floor

_SPECKLE_CONTRAST = float(np.sqrt(4 / np.pi - 1))  # of a Rayleigh distribution
_EDGE = 0.35  # of the way from the floor to a line's peak
LEAST_SIGNAL = 2.0  # times the floor
_CLEARANCE = 2  # samples between the surface and those that measure the floor


def find_surface(amplitudes: Array) -> Array:
    """The index of each A-line's first sample of tissue, or -1 where it meets none.

    The lowest level of the volume's mean A-line stands for the floor, above or below the tissue.
    """
    smooth = np.stack([cv2.blur(plane, (3, 3)) for plane in amplitudes])
    peak = smooth.max(axis=0)
    floor = smooth[:, ::4, ::4].mean(axis=(1, 2)).min()
    edge = floor + _EDGE * (peak - floor)
    # Counting plane by plane is many times faster than argmax along the outermost axis.
    first, above = np.zeros(peak.shape, np.uint16), np.ones(peak.shape, bool)
    for plane in smooth[:-1]:
        above &= plane < edge
        first += above
    return np.where(peak > LEAST_SIGNAL * floor, cv2.medianBlur(first, 5).astype(np.int32), -1)


def clear_samples(surface: Array) -> int:
    """How many samples at the top of the A-lines are clear of the tissue."""
    found = surface[surface >= 0]
    return max(0, int(np.percentile(found, 2)) - _CLEARANCE) if found.size else 0


def measure_floor(clear: Array) -> Floor:
    """The floor in `(depths, lines)` amplitudes without tissue, before any averaging.

    The detector's noise is speckle too, so its deviation tells how much of the mean it makes up.
    """
    if not clear.size:
        return Floor()
    mean, deviation = (float(np.median(of)) for of in (clear.mean(axis=1), clear.std(axis=1)))
    noise = min(mean, deviation / _SPECKLE_CONTRAST)
    return Floor(mean - noise, noise)


def gather_lines(amplitudes: Array, lines: Array, first: Array, count: int) -> Array:
    """`(count, lines)` samples from index `first` on, of the A-lines with these flat indices."""
    flat, plane = amplitudes.reshape(-1), amplitudes[0].size
    start = first.astype(np.intp) * plane + lines
    return np.stack([flat[index * plane :].take(start) for index in range(count)])
