"""A generated block of folded cortex: gyri, myelinated layers, fibres and vessels.

Lengths are in pixels. The block is a fan of gyri above a cut face, and is thinner than human
cortex so that several folds fit into a small picture.
"""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from atlaspress.atlas.geometry import Array, Floats
from atlaspress.conversion.specimens.noise import Noise, Plane, blurred, ramp

SHAPE_YX = (288, 384)
SECTIONS = 48
PIXEL_UM, SPACING_UM = 40, 120

_Z_STEP = SPACING_UM / PIXEL_UM
_HUB_XY, _RADII_XY = np.array([192.0, 185.0]), np.array([182.0, 168.0])
_CUT_ROW = 272
_THICKNESS, _CROWN_RADIUS = 27.0, 34.0
_SUBPIXEL_BITS = 4
# Myelin from the pia (0) to the white matter (1), with the two bands of Baillarger.
_DEPTHS = (0.0, 0.05, 0.12, 0.34, 0.45, 0.55, 0.65, 0.74, 0.9, 1.06, 1.5)
_MYELIN = (0.12, 0.14, 0.05, 0.12, 0.36, 0.22, 0.42, 0.33, 0.46, 0.80, 0.86)


@dataclass(frozen=True)
class Tissue:
    """One section's truth. Every plane runs from 0 to 1."""

    solid: Plane  # tissue, without its vessel spaces
    myelin: Plane
    cells: Plane  # they scatter light a little, and take no silver
    vessels: Plane
    white_matter: Plane  # with its vessel spaces


class Cortex:
    """The block that a seed gives."""

    def __init__(self, seed: int) -> None:
        self.seed = seed
        rng = np.random.default_rng([seed, 0])
        self._phases = rng.uniform(0, math.tau, (4, 4))
        self._vessels = _grow_vessels(rng)

    def section(self, number: int) -> Tissue:
        """The section with this number, counted from 0."""
        z = number * _Z_STEP

        def noise(key: int, grain: float, depth: float) -> Plane:
            return Noise((self.seed, key), grain, depth).cut(z, SHAPE_YX)

        depth = self._depth(z)
        # Cortex is thick at the crowns and thin at the bottom of the sulci.
        layer: Array = (0.6 * depth + 0.4 * np.minimum(blurred(depth, 7), 2 * depth)) / _THICKNESS
        layer *= 1 + 0.05 * noise(1, 40, 60)
        white = ramp(layer, 0.92, 1.04)
        inwards = np.dstack(tuple(np.gradient(blurred(depth, 2.5)))[::-1])
        inwards /= np.linalg.norm(inwards, axis=2, keepdims=True) + 0.02
        radial = _streaks(noise(2, 1.4, 7), inwards)
        bundles = _streaks(noise(3, 2.2, 12), inwards[..., ::-1] * np.array([1, -1], np.float32))
        myelin = np.interp(layer, _DEPTHS, _MYELIN).astype(np.float32)
        myelin += 0.06 * radial * ramp(layer, 0.2, 0.8) * (1 - white) + 0.05 * bundles * white
        myelin *= 1 + 0.04 * noise(4, 30, 40)
        inside = ramp(depth, 0.0, 1.2)
        inside[_CUT_ROW:] = 0
        vessels = inside * self._draw_vessels(z)
        cells = (1 - white) * np.clip(0.5 + 0.15 * noise(5, 3, 4), 0, 1)
        return Tissue(inside - vessels, np.clip(myelin, 0, 1), cells, vessels, inside * white)

    def _depth(self, z: float) -> Plane:
        """The distance below the pia; negative outside."""
        dome = np.zeros((SHAPE_YX[0] + 80, SHAPE_YX[1]), np.uint8)
        angles = np.linspace(-math.pi, math.pi, 200)
        a, b, c, _ = self._phases[3]
        swell = 0.96 + 0.025 * np.sin(4 * angles + a + z / 45) + 0.02 * np.sin(2 * angles + b)
        swell -= 0.1 * (z / (SECTIONS * _Z_STEP) - 0.5 + 0.1 * math.sin(c)) ** 2
        rays = np.column_stack([np.sin(angles), -np.cos(angles)])
        outline = _drawable(_HUB_XY + swell[:, None] * _RADII_XY * rays)
        cv2.fillPoly(dome, [outline], (1,), shift=_SUBPIXEL_BITS)
        for side, (a, b, c, d) in zip((-1, 0, 1), self._phases[:3], strict=True):
            y = np.linspace(0, 150 + 22 * abs(side) + 30 * math.sin(a + z / 40), 40)
            x = _HUB_XY[0] + side * (88 + 70 * (1 - y / 200) ** 2) + 4 * math.sin(b + z / 35)
            x += 7 * np.sin(y / 30 + self._phases[3, 3] + z / 50) + 3 * np.sin(y / 17 + c + d)
            sulcus = _drawable(np.column_stack([x, y]))
            cv2.polylines(dome, [sulcus], False, (0,), 2, shift=_SUBPIXEL_BITS)
        inner = cv2.distanceTransform(dome, cv2.DIST_L2, cv2.DIST_MASK_PRECISE)
        rim = (inner <= _CROWN_RADIUS).view(np.uint8)
        outer = cv2.distanceTransform(rim, cv2.DIST_L2, cv2.DIST_MASK_PRECISE)
        return blurred(np.where(rim, _CROWN_RADIUS - outer, inner)[: SHAPE_YX[0]] - 1.0, 0.8)

    def _draw_vessels(self, z: float) -> Plane:
        """What the slab around depth `z` holds of the vessels, drawn at twice the resolution."""
        canvas = np.zeros((2 * SHAPE_YX[0], 2 * SHAPE_YX[1]), np.uint8)
        beyond = np.maximum(np.abs(self._vessels[:, 2] - z) - _Z_STEP / 2, 0)
        cut = self._vessels[:, 3] ** 2 - beyond**2
        circles = np.column_stack([self._vessels[cut > 0, :2], np.sqrt(cut[cut > 0])])
        for x, y, radius in (circles * (2 << _SUBPIXEL_BITS)).astype(int).tolist():
            cv2.circle(canvas, (x, y), radius, (255,), cv2.FILLED, shift=_SUBPIXEL_BITS)
        return cv2.resize(canvas, SHAPE_YX[::-1], interpolation=cv2.INTER_AREA) / np.float32(255)


def _drawable(points: Floats) -> Array:
    return np.asarray(points * (1 << _SUBPIXEL_BITS), np.int32)


def _streaks(noise: Plane, direction: Array) -> Plane:
    """Noise drawn out along a field of unit vectors, with its deviation kept."""
    y, x = np.indices(SHAPE_YX, np.float32)
    for reach in (0.7, 1.5, 3.0):
        ahead, behind = (
            cv2.remap(
                noise, x + way * direction[..., 0], y + way * direction[..., 1], cv2.INTER_LINEAR
            )
            for way in (reach, -reach)
        )
        noise = np.asarray(ahead + behind, np.float32)
    return np.asarray(noise / noise.std(), np.float32)


def _grow_vessels(rng: np.random.Generator) -> Floats:
    """Rows of x, y, z and radius along trees that rise from the cut face and thin as they fork."""
    count, length = 22, SECTIONS * _Z_STEP
    across, along = rng.uniform(80, 304, count), rng.uniform(0, length, count)
    places = np.column_stack([across, np.full(count, _CUT_ROW), along])
    headings = np.column_stack([(across - _HUB_XY[0]) / 200, -np.ones(count), np.zeros(count)])
    radii, grown = rng.uniform(1.6, 2.4, count), []
    for _ in range(4):
        bends = np.zeros_like(headings)
        for _ in range(int(rng.integers(45, 65))):
            bends = 0.85 * bends + 0.02 * rng.standard_normal(headings.shape)
            headings = headings + bends
            headings /= np.linalg.norm(headings, axis=1, keepdims=True)
            places = places + headings
            grown.append(np.column_stack([places, radii]))
        fork = 0.4 * rng.standard_normal(headings.shape)
        headings = np.concatenate([headings + fork, headings - fork])
        places, radii = np.tile(places, (2, 1)), np.tile(0.72 * radii, 2)
    return np.concatenate(grown)
