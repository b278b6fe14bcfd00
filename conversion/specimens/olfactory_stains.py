"""Stains and scans the generated nose, with the four markers of Low et al. (2024).

As in real tissue, no marker belongs to one structure. OMP fills the sensory neurons from the
epithelium to the glomeruli; UEA1 also marks glands and the lining of arteries; VGLUT2 also
marks the bulb's plexiform layer; bone is nearly as dark as air and veins.
"""

import cv2
import numpy as np
from numpy.typing import NDArray

from atlaspress.conversion.specimens.noise import Noise, Plane, ramp
from atlaspress.conversion.specimens.olfactory_anatomy import Tissues
from atlaspress.conversion.specimens.olfactory_plan import SHAPE_YX

# From the bulb's axis outwards: core, granule cells, inner plexiform layer, mitral cells,
# outer plexiform layer, and the cells around the glomeruli.
_BULB_RADII = (0, 0.14, 0.24, 0.44, 0.5, 0.55, 0.59, 0.65, 0.78, 0.86, 1)
_BULB_NUCLEI = (0.45, 0.5, 0.7, 0.65, 0.14, 0.7, 0.7, 0.12, 0.14, 0.5, 0.3)
_BULB_SYNAPSES = (0.05, 0.05, 0.1, 0.12, 0.3, 0.12, 0.12, 0.42, 0.38, 0.14, 0.12)

_DARK_LEVEL = 4
_FULL_LEVEL = 205


def stain(tissues: Tissues, seed: int, z: float) -> list[Plane]:
    """Hoechst, UEA1, OMP and VGLUT2 in a plane of the uncut specimen, from 0 to about 1."""

    def noise(key: int, grain: float, depth: float) -> Plane:
        return Noise((seed, 2, key), grain, depth).cut(z, SHAPE_YX)

    cells, clumps, patches = noise(0, 1.9, 8), noise(1, 4.5, 14), noise(2, 20, 50)
    nuclei, grain = ramp(cells, 0.2, 1.5), 1 + 0.2 * cells
    cytoplasm = 1 - 0.17 * cells + 0.1 * clumps
    glands = ramp(clumps + 0.5 * patches, 1.0, 1.7) * ramp(tissues.under_air, 22, 15)
    veins = ramp(clumps - 0.3 * patches, -1.7, -2.1) * ramp(tissues.under_air, 7, 10)
    apical = ramp(tissues.under_air, 2.6, 1)
    sensory = (0.5 + 0.09 * patches) * cytoplasm

    channels = [np.zeros(SHAPE_YX, np.float32) for _ in range(4)]

    def paint(share: Plane, *brightness: NDArray[np.floating] | float) -> None:
        left, top, width, height = cv2.boundingRect((share > 0).view(np.uint8))
        box = np.s_[top : top + height, left : left + width]
        for channel, value in zip(channels, brightness, strict=True):
            channel[box] += share[box] * (np.broadcast_to(value, SHAPE_YX)[box] - channel[box])

    loose = ramp(clumps, -1.2, 0.6)
    paint(tissues.meninges * loose, 0.1 + 0.25 * nuclei, 0.1, 0.05, 0.04)
    stroma = 0.16 + 0.4 * nuclei + 0.1 * glands
    paint(tissues.mucosa * (1 - veins), stroma, (0.12 + 0.3 * glands) * cytoplasm, 0.05, 0.05)
    paint(tissues.bone, 0.02, 0.035 + 0.012 * clumps, 0.025, 0.05)
    crowded = (0.56 - 0.36 * apical) * grain
    paint(tissues.lining, crowded, (0.3 + 0.45 * apical) * cytoplasm, 0.06, 0.05)
    paint(tissues.epithelium, crowded, (0.08 + 0.3 * apical) * cytoplasm, sensory, 0.06)
    radius = tissues.bulb_radius + 0.015 * clumps
    granules, synapses = (_layered(radius, layers) for layers in (_BULB_NUCLEI, _BULB_SYNAPSES))
    axons = 0.06 + 0.5 * sensory * ramp(radius, 0.86, 0.96)
    paint(tissues.bulbs, granules * (0.6 + 0.8 * nuclei), 0.06, axons, synapses * cytoplasm)
    paint(tissues.nerves, 0.08 + 0.16 * nuclei, 0.17 * grain, 1.45 * sensory, 0.1)
    paint(tissues.glomeruli, 0.06, 0.14, sensory, 0.8 * cytoplasm)
    paint(tissues.arteries, 0.36 * grain, 0.9, 0.05, 0.14)
    paint(tissues.lumina, 0.02, 0.04, 0.02, 0.02)
    return channels


def scan(channels: list[Plane], seed: int, number: int) -> NDArray[np.uint8]:
    """What the scanner records, as (channel, y, x): uneven staining, and the camera's noise."""
    rng = np.random.default_rng([seed, 3, number])
    shape = (channels[0].shape[0], channels[0].shape[1])
    pixels = np.empty((len(channels), *shape), np.uint8)
    for index, channel in enumerate(channels):
        uneven = 1 + 0.06 * Noise((seed, 4, index), shape[0] / 3, 1).cut(number, shape)
        light = np.maximum(channel, 0) * uneven * (_FULL_LEVEL * rng.uniform(0.85, 1.15))
        shot = (rng.random(shape, np.float32) - 0.5) * np.sqrt(light + 9)
        pixels[index] = np.clip(light + shot + _DARK_LEVEL, 0, 255)
    return pixels


def _layered(radius: Plane, layers: tuple[float, ...]) -> Plane:
    inside = radius < 1.1
    values = np.zeros(SHAPE_YX, np.float32)
    values[inside] = np.interp(radius[inside], _BULB_RADII, layers)
    return values
