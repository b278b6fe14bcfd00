"""Cuts the generated nose: what tissue lies where, in one coronal plane."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from atlaspress.conversion.specimens import olfactory_branches as branches
from atlaspress.conversion.specimens.noise import Noise, Plane, blurred, ramp
from atlaspress.conversion.specimens.olfactory_plan import (
    BULB_TILT,
    DEPTH,
    FLOOR_Y,
    PLATE_Y,
    SHAPE_YX,
    Points,
    Side,
    curve,
    grown,
    growth,
)

_Mask = NDArray[np.uint8]

_FRACTION_BITS = 4
_CENTRE_XY = np.array(SHAPE_YX[::-1]) / 2
_ROWS, _COLUMNS = np.indices(SHAPE_YX, np.float32)
_MIRRORS = ((1, 1), (-1, 1))


@dataclass(frozen=True)
class Tissues:
    """One plane of the uncut specimen. Each map is the share of a pixel, unless it says not."""

    meninges: Plane
    mucosa: Plane
    lining: Plane
    """All the epithelium, respiratory and olfactory."""
    epithelium: Plane
    nerves: Plane
    glomeruli: Plane
    bulbs: Plane
    arteries: Plane
    lumina: Plane
    bone: Plane
    under_air: Plane
    """Pixels to the airway."""
    bulb_radius: Plane
    """0 on a bulb's axis, and 1 at its surface."""


class Anatomy:
    """One individual. It is drawn upright and regular, and then bent by a smooth field."""

    def __init__(self, seed: int) -> None:
        rng = np.random.default_rng([seed, 0])
        self._seed = seed
        self._sides = (Side.draw(rng), Side.draw(rng))
        self._nerves = _both(branches.grow_nerves(rng, side) for side in self._sides)
        self._arteries = _both(branches.grow_arteries(rng, side) for side in self._sides)
        self._glomeruli = _both(branches.scatter_glomeruli(rng, s.bulb) for s in self._sides)
        self._crest = rng.uniform(50, 72)
        self._olfactory_reach = rng.uniform(105, 135)

    def cut(self, z: float) -> Tissues:
        """The plane that lies `z` drawing pixels behind the front."""
        bend = self._bend(z)

        def bent(image: NDArray[np.generic], sigma: float = 0.7) -> Plane:
            smooth = blurred(image, sigma)
            moved = cv2.remap(smooth, *bend, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
            return np.asarray(moved, np.float32)

        scrolls, plates = self._scrolls(z), self._plates(z)
        air = _rounded(self._cavities(z) & ~_swollen(scrolls, 8))
        block = _rounded(self._cavities(z, margin=25) | _swollen(plates, 5))
        nerves, arteries = _discs(self._nerves, z), _discs(self._arteries, z)
        bone = (plates | _swollen(scrolls, 1)) & ~_swollen(nerves | arteries, 1)

        under_air = bent(cv2.distanceTransform(1 - air, cv2.DIST_L2, 5), 0.9)
        solid = bent(block & ~air)
        olfactory = self._olfactory_zone(z)
        lining = solid * ramp(under_air - 1.2 * olfactory, 4.4, 3.4)
        bulb_radius = self._bulb_radius(z, *bend)
        return Tissues(
            meninges=bent(self._meninges(z)),
            mucosa=solid,
            lining=lining,
            epithelium=lining * olfactory,
            nerves=bent(nerves),
            glomeruli=bent(_discs(self._glomeruli, z)),
            bulbs=ramp(bulb_radius, 1.02, 0.98),
            arteries=bent(arteries),
            lumina=bent(_discs(self._arteries * (1, 1, 1, 0.45), z), 0.6),
            bone=bent(bone, 0.9),
            under_air=under_air,
            bulb_radius=bulb_radius,
        )

    def _noise(self, key: int, z: float, grain: float, depth: float) -> Plane:
        return Noise((self._seed, 1, key), grain, depth).cut(z, SHAPE_YX)

    def _bend(self, z: float) -> tuple[Plane, Plane]:
        return (
            _COLUMNS + 3.6 * self._noise(0, z, 100, 400) + 0.9 * self._noise(1, z, 22, 70),
            _ROWS + 3.2 * self._noise(2, z, 100, 400) + 0.9 * self._noise(3, z, 22, 70),
        )

    def _mirrored(self) -> Iterator[tuple[Side, tuple[int, int]]]:
        return zip(self._sides, _MIRRORS, strict=True)

    def _cavities(self, z: float, margin: float = 0) -> _Mask:
        mask = np.zeros(SHAPE_YX, np.uint8)
        down, up = np.linspace(0, 1, 80), np.linspace(1, 0, 80)
        for side, mirror in self._mirrored():
            outline = np.vstack([side.septal.at(down, z, margin), side.lateral.at(up, z, margin)])
            cv2.fillPoly(mask, [_fixed(outline * mirror)], 1, shift=_FRACTION_BITS)
        return mask

    def _scrolls(self, z: float) -> _Mask:
        """The centre lines of the turbinates."""
        return _strokes(
            (turbinate.at(z) * mirror, 1)
            for side, mirror in self._mirrored()
            for turbinate in side.turbinates
        )

    def _plates(self, z: float) -> _Mask:
        """The septum with the crista galli, the cribriform plate, and the palate."""
        crest = self._crest * np.exp(-((z / DEPTH - 0.27) ** 2) / 0.06)
        floor = grown((0, FLOOR_Y), z)[1] + 17
        roof = curve(
            [(0, PLATE_Y), (45, PLATE_Y + 4), (80, PLATE_Y + 1), (98, -101), (110, -112)], 30
        )
        roof[:, 0] *= growth(z)
        roof[:, 1] = PLATE_Y + (roof[:, 1] - PLATE_Y) * growth(z) ** 5
        lines = [(np.array([(0, PLATE_Y - crest), (0, floor)]), 5)]
        lines.append((np.array([(0, PLATE_Y - 0.7 * crest), (0, PLATE_Y)]), 8))
        for side, mirror in self._mirrored():
            palate = side.lateral.at(np.linspace(0.86, 1, 12), z, 17)
            lines += [(roof * mirror, 6), (np.vstack([palate, (0, floor)]) * mirror, 6)]
        return _strokes(lines)

    def _meninges(self, z: float) -> _Mask:
        """The loose tissue that holds each bulb to the plate."""
        mask = np.zeros(SHAPE_YX, np.uint8)
        for side, mirror in self._mirrored():
            sheath = side.bulb.at(np.linspace(0, 2 * np.pi, 40), np.full(40, z), 7)
            base = np.array([(0, PLATE_Y), (80 * growth(z), PLATE_Y)])
            hull = cv2.convexHull(_fixed(np.vstack([sheath, base]) * mirror))
            cv2.fillPoly(mask, [hull], 1, shift=_FRACTION_BITS)
        return mask

    def _olfactory_zone(self, z: float) -> Plane:
        """The upper part of the nose. Below its ragged border, the lining is respiratory."""
        border = _CENTRE_XY[1] + self._olfactory_reach - 210 * (z / DEPTH - 0.4) ** 2
        return ramp(_ROWS + 7 * self._noise(4, z, 45, 45), border + 1, border - 1)

    def _bulb_radius(self, z: float, x: Plane, y: Plane) -> Plane:
        nearest = np.full(SHAPE_YX, 4, np.float32)
        for side, mirror in self._mirrored():
            if girth := float(side.bulb.girth(z)):
                centre_x, centre_y = (side.bulb.centre(z) * mirror + _CENTRE_XY).tolist()
                radius_x, radius_y = (side.bulb.radii_xy * girth).tolist()
                across = (x - centre_x) * mirror[0]
                down = y - centre_y + BULB_TILT * across
                squared = (across / radius_x) ** 2 + (down / radius_y) ** 2
                np.minimum(nearest, squared, out=nearest)
        return np.sqrt(nearest)


def _both(sides: Iterable[Points]) -> Points:
    return np.vstack([b * (*mirror, 1, 1) for b, mirror in zip(sides, _MIRRORS, strict=True)])


def _fixed(points_xy: ArrayLike) -> NDArray[np.int32]:
    """Points as OpenCV draws them: from the corner, in fractions of a pixel."""
    return np.asarray(np.rint((np.asarray(points_xy) + _CENTRE_XY) * 2**_FRACTION_BITS), np.int32)


def _strokes(lines: Iterable[tuple[Points, int]]) -> _Mask:
    mask = np.zeros(SHAPE_YX, np.uint8)
    for line, width in lines:
        cv2.polylines(mask, [_fixed(line)], False, 1, width, shift=_FRACTION_BITS)
    return mask


def _discs(balls: Points, z: float) -> _Mask:
    """Where the plane cuts balls. It is a slab, or thin tubes would fall between sections."""
    squared = balls[:, 3] ** 2 - np.maximum(np.abs(balls[:, 2] - z) - 0.8, 0) ** 2
    cut = squared > 0.5
    radii = ((np.sqrt(squared[cut]) - 0.3) * 2**_FRACTION_BITS).astype(int)
    mask = np.zeros(SHAPE_YX, np.uint8)
    for centre, radius in zip(_fixed(balls[cut, :2]).tolist(), radii.tolist(), strict=True):
        cv2.circle(mask, centre, radius, 1, cv2.FILLED, shift=_FRACTION_BITS)
    return mask


def _rounded(mask: _Mask) -> _Mask:
    return np.asarray(cv2.medianBlur(mask, 5), np.uint8)


def _swollen(mask: _Mask, pixels: int) -> _Mask:
    y, x = np.ogrid[-pixels : pixels + 1, -pixels : pixels + 1]
    disc = np.hypot(x, y) < pixels + 0.5
    return np.asarray(cv2.dilate(mask, disc.astype(np.uint8)), np.uint8)
