"""OCT of a phantom with known scattering, from a random complex field and detector noise.

It shares no code with the fit. The optics are those of Cheng et al. (2025): samples 3 µm apart.
"""

import numpy as np
from scipy.ndimage import gaussian_filter

from atlaspress.atlas.geometry import Array

STEP_MM, FOCUS_MM, RAYLEIGH_MM = 0.003, 0.130, 0.070
SAMPLES = 130
RESOLUTION = (5.6 / 3, 2.0, 2.0)  # full widths at half maximum, in samples


def image_phantom(
    scattering: Array,
    rng: np.random.Generator,
    *,
    surface_mm: Array | float = 0.06,
    focus_mm: Array | float = FOCUS_MM,
    decibels: float = 40.0,
    correlated: bool = False,
) -> Array:
    """`(depth, rows, columns)` amplitudes for µs per millimetre, where 0 is no tissue.

    Tissue in focus at the surface lies `decibels` above the noise, whose power is 1. Speckle is
    fully developed, and either independent in each voxel or `correlated` over the resolution.
    """
    shape = (SAMPLES, *scattering.shape)
    z = STEP_MM * np.arange(SAMPLES, dtype=np.float32)[:, None, None]
    power = 10 ** (decibels / 10) * np.exp(-2 * scattering * np.maximum(z - surface_mm, 0))
    power *= ((z >= surface_mm) & (scattering > 0)) / (1 + ((z - focus_mm) / RAYLEIGH_MM) ** 2)
    parts = []
    for _ in ("real", "imaginary"):
        field = rng.standard_normal(shape, np.float32)
        if correlated:
            field = gaussian_filter(field, np.divide(RESOLUTION, 2.355), mode="wrap")
            field /= field.std()
        parts.append(np.sqrt(power) * field + rng.standard_normal(shape, np.float32))
    return np.asarray(np.hypot(*parts) / np.sqrt(2), np.float32)
