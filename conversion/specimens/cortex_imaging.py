"""What a lab would get from generated cortex: speckled OCT, and Gallyas-like slides."""

import numpy as np

from atlaspress.atlas.geometry import Array
from atlaspress.conversion.specimens.cortex_anatomy import SHAPE_YX, Tissue
from atlaspress.conversion.specimens.mounting import Mounting
from atlaspress.conversion.specimens.noise import Noise, Plane

DEPTH_STEP_UM = 10
DECIBELS_PER_COUNT = 0.25

_SAMPLES = 24
_SURFACE_UM, _FOCUS_UM, _RAYLEIGH_UM = 45.0, 110.0, 70.0
_SIGNAL, _FLOOR = 200_000.0, 1.5  # the power of white matter in focus; the amplitude of nothing
_LOOKS = 16  # each stored A-line is the mean of so many, as after the paper's 4×4 averaging
# Optical density in red, green and blue, from no myelin to the densest: straw, tan, dark brown.
_MYELIN = (0.0, 0.15, 0.4, 0.7, 1.0)
_DENSITY = (
    (0.02, 0.06, 0.17, 0.42, 0.78),
    (0.04, 0.11, 0.30, 0.62, 0.98),
    (0.09, 0.21, 0.5, 0.85, 1.1),
)


def scattering(tissue: Tissue) -> Plane:
    """The true scattering coefficient, per millimetre."""
    return np.asarray(tissue.solid * (3 + 13 * tissue.myelin + 1.5 * tissue.cells), np.float32)


def image_oct(tissue: Tissue, rng: np.random.Generator) -> Array:
    """A `(depth, rows, columns)` uint8 volume in decibels, beneath a slightly tilted surface."""
    rows, columns = (np.linspace(-1, 1, side, dtype=np.float32) for side in SHAPE_YX)
    surface = _SURFACE_UM + 3 * rows[:, None] + 4 * columns
    strength = _SIGNAL * tissue.solid**2 * (0.3 + 0.8 * tissue.myelin)
    decay = scattering(tissue) * np.float32(-2e-3)
    # Drawing speckle anew for each voxel would take most of the demo's time.
    size = surface.size
    speckle = rng.gamma(_LOOKS * np.pi / (4 - np.pi), (4 - np.pi) / (_LOOKS * np.pi), 2 * size)
    speckle = (20 * np.log10(speckle)).astype(np.float32)
    volume = np.empty((_SAMPLES, *SHAPE_YX), np.uint8)
    for index, start in enumerate(rng.choice(size, _SAMPLES, replace=False)):
        z = index * DEPTH_STEP_UM
        focused = 1 / (1 + ((z - _FOCUS_UM) / _RAYLEIGH_UM) ** 2)
        signal = (z >= surface) * strength * focused * np.exp(decay * (z - surface))
        decibels = 20 * np.log10(_FLOOR + np.sqrt(signal)) + speckle[start : start + size].reshape(
            SHAPE_YX
        )
        volume[index] = np.clip(decibels / DECIBELS_PER_COUNT + 0.5, 0, 255)
    return volume


def gallyas(tissue: Tissue) -> Array:
    """The section under an ideal myelin stain, as uint8 RGB."""
    return _seen(_densities(tissue), np.ones(3))


def weak_slide(tissue: Tissue, rng: np.random.Generator) -> Array:
    """The section as a lab gets it: mounted askew, stretched, unevenly stained and tinted."""
    key = int(rng.integers(2**31))
    strength = rng.uniform(0.75, 1.3) * np.exp(0.15 * Noise((key, 0), 130, 1).cut(0, SHAPE_YX))
    planes = [density * strength * rng.uniform(0.93, 1.07) for density in _densities(tissue)]
    drawn = Mounting.draw(rng, SHAPE_YX, half_turned=False)
    mounting = Mounting(SHAPE_YX, drawn.angle_deg / 2, drawn.shift_xy, (0.018, 0.018), drawn.phases)
    return _seen(mounting.mount(planes), rng.uniform(0.97, 1.0, 3))


def _densities(tissue: Tissue) -> list[Plane]:
    curves = (np.interp(tissue.myelin, _MYELIN, curve) for curve in _DENSITY)
    return [(tissue.solid * curve).astype(np.float32) for curve in curves]


def _seen(densities: list[Plane], light: Array) -> Array:
    return np.asarray(np.rint(255 * light * 10 ** -np.dstack(densities)), np.uint8)
