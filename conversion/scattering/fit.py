"""The fit of scattering and back-scattering to every A-line at once.

At a depth z below the surface the mean amplitude is

    offset + √(noise² + µb · exp(−2 µs z) / (1 + ((z − focus) / rayleigh)²))

Lengths are in millimetres. Speckle grows with the signal, so each sample is weighted by the
inverse square of its fitted value (Fisher scoring), from a straight line through the logarithms.
"""

from typing import NamedTuple

import cv2
import numpy as np

from atlaspress.atlas.geometry import Array

MOST_SCATTERING = 30.0  # per millimetre, as in the paper's fit
_CHUNK_VALUES = 65_536  # so that every intermediate stays in the processor's cache
_ITERATIONS = 2
# The least and the most of a line's height and of its slope.
_BOUNDS = np.array([[[-15], [-2 * MOST_SCATTERING]], [[15], [0]]], np.float32)
_MEDIAN_CHI_SQUARE = 0.455  # of one degree of freedom
_NEIGHBOURHOOD = (3, 3)


class Floor(NamedTuple):
    """The amplitude without tissue: an `offset` that adds to it, and `noise` that adds in power."""

    offset: float = 0.0
    noise: float = 0.0


def confocal_power(depth_mm: Array, focus_mm: Array | float, rayleigh_mm: float) -> Array:
    """The share of the light that the optics collect from a depth."""
    return np.asarray(1 / (1 + np.square((depth_mm - focus_mm) / rayleigh_mm)))


def signal_power(amplitudes: Array, floor: Floor) -> Array:
    """The squared amplitude that the tissue alone would give, kept above zero."""
    power = np.square(np.maximum(amplitudes - floor.offset, 0))
    return np.asarray(np.maximum(power - floor.noise**2, 0.05 * power + 1e-30))


def fit_lines(
    amplitudes: Array, depth_mm: Array, focus_mm: Array, rayleigh_mm: float, floor: Floor
) -> Array:
    """`(3, lines)` µs per millimetre, µb and the variance of µs, from `(depths, lines)` amplitudes.

    `depth_mm` is that of each sample and `focus_mm` that of each line's focus, below the surface.
    """
    fitted = np.empty((4, amplitudes.shape[1]), np.float32)
    width = max(1, _CHUNK_VALUES // len(depth_mm))
    depth, focus = depth_mm.astype(np.float32), focus_mm.astype(np.float32)
    for start in range(0, amplitudes.shape[1], width):
        lines = slice(start, start + width)
        confocal = confocal_power(depth[:, None], focus[lines], float(rayleigh_mm))
        fitted[:, lines] = _fit_chunk(amplitudes[:, lines], depth, confocal, floor)
    if fitted.size:
        fitted[2] *= np.median(fitted[3]) / _MEDIAN_CHI_SQUARE
    return fitted[:3]


def despeckled(maps: Array, middle_mm: float) -> Array:
    """`(2, rows, columns)` µs and µb from maps of what `fit_lines` gives, which are 0 off tissue.

    Each µs moves towards the mean of its neighbourhood, by the share of the spread there that the
    fit's own variance explains: a Lee filter. µb follows, so that the fitted curve keeps its height
    at `middle_mm`, where it is known best.
    """
    scattering, back, variance = maps
    tissue = (back > 0).astype(np.float32)

    def total(plane: Array) -> Array:
        return cv2.boxFilter(plane, -1, _NEIGHBOURHOOD, None, (-1, -1), False, cv2.BORDER_CONSTANT)

    count = np.maximum(total(tissue), 1)
    mean = total(scattering) / count
    spread = (total(np.square(scattering)) - count * np.square(mean)) / np.maximum(count - 1, 1)
    change = tissue * (mean - scattering) * variance / np.maximum(spread, variance + 1e-12)
    return np.stack([scattering + change, back * np.exp(2 * middle_mm * change)])


def _fit_chunk(amplitudes: Array, depth: Array, confocal: Array, floor: Floor) -> Array:
    """µs, µb, the variance of µs under speckle of variance 1, and a sample of that variance."""
    # About the middle of the range, the line's height and its slope are independent.
    middle = depth.mean()
    z = depth - middle
    moments = np.stack([np.ones_like(z), z, z * z])
    # Each line is scaled to a mean of one, so that float32 suits any unit.
    scale = np.maximum(amplitudes.mean(axis=0) - floor.offset, 1e-30)
    observed = np.maximum(amplitudes - floor.offset, 0) / scale
    noise = np.square(np.minimum(floor.noise / scale, 10))
    power = np.square(observed)
    logs = np.log((np.maximum(power - noise, 0.05 * power) + 1e-6) / confocal)
    line = (moments[:2] @ logs) / np.array([[len(z)], [z @ z]], np.float32)
    for _ in range(_ITERATIONS):
        signal = np.exp(moments[:2].T @ line) * confocal
        total = signal + noise
        weight = signal / total
        residual = observed / np.sqrt(total) - 1
        pull = moments[:2] @ (weight * residual)
        a, b, c = moments @ np.square(weight)
        step = np.stack([c * pull[0] - b * pull[1], a * pull[1] - b * pull[0]])
        line += 2 * step / (a * c - b * b + 1e-12)
        line = np.clip(line, _BOUNDS[0], _BOUNDS[1])
    # Neighbouring samples share speckle, so it is measured in a slow wave, which is nearly as
    # exposed to it as the slope is, and which no straight line contains.
    wave = np.cos(np.linspace(0, 4 * np.pi, 2 * len(z) + 1, dtype=np.float32)[1::2])
    speckle = np.square(wave @ residual) / (wave @ wave)
    back = np.exp(line[0] - line[1] * middle) * scale**2
    return np.stack([np.abs(line[1]) / 2, back, a / (a * c - b * b + 1e-12), speckle])
