"""The body plan of one side of the generated nose, as curves that change from front to back.

Lengths are drawing pixels. x runs outwards from the septum, y down from the middle of the
drawing, and z back from the front of the block. The proportions are for show, not measured:
the scrolls are a rodent's, and cells and glomeruli are enlarged so that they can be seen.
"""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

Points = NDArray[np.float64]

SHAPE_YX = (448, 384)
DEPTH = 300
PIXEL_UM = 40
PLATE_Y = -92
FLOOR_Y = 158
BULB_TILT = 0.2

_ROOF = (40, -70)
_FLOOR = (62, FLOOR_Y)
_SEPTAL_WALL = (_ROOF, (20, -70), (21, -30), (22, 40), (21, 110), (21, FLOOR_Y), _FLOOR)
_LATERAL_WALL = (_ROOF, (76, -70), (108, -38), (130, 30), (130, 104), (108, FLOOR_Y), _FLOOR)
# Each turbinate's root (a place on the lateral wall), its centre and radius, and its turns.
_TURBINATES = ((0.23, (59, -33), 20, 0.58), (0.45, (71, 37), 34, 1.15), (0.72, (69, 115), 30, 1.0))


def curve(controls: ArrayLike, count: int = 80) -> Points:
    """Evenly spaced points on a smooth curve from the first control point to the last."""
    points = np.asarray(controls, float)
    for _ in range(3):  # Chaikin's corner cutting
        cuts = np.stack([3 * points[:-1] + points[1:], points[:-1] + 3 * points[1:]], axis=1) / 4
        points = np.vstack([points[0], *cuts, points[-1]])
    along = np.r_[0, np.linalg.norm(np.diff(points, axis=0), axis=1).cumsum()]
    return _at(points, np.linspace(0, along[-1], count), along)


def _at(points: Points, places: ArrayLike, along: Points | None = None) -> Points:
    along = np.linspace(0, 1, len(points)) if along is None else along
    return np.stack([np.interp(np.asarray(places), along, axis) for axis in points.T], axis=-1)


def growth(z: ArrayLike) -> Points:
    """The size of the nose at `z`: 1 in the middle, less towards both ends."""
    return np.asarray(1 - 0.75 * (np.asarray(z, float) / DEPTH - 0.47) ** 2)


def grown(points: ArrayLike, z: ArrayLike) -> Points:
    """Points of the widest section, moved to `z`. The nose hangs from the cribriform plate."""
    anchor = np.array([21, PLATE_Y])
    return np.asarray(anchor + (np.asarray(points, float) - anchor) * growth(z)[..., None])


@dataclass(frozen=True)
class Wall:
    """One wall of a nasal cavity. A place on it runs from 0 at the roof to 1 at the floor."""

    points: Points
    normals: Points

    @classmethod
    def through(cls, controls: ArrayLike, outwards: int) -> Self:
        """The wall along control points, with its tissue towards `outwards` in x."""
        points = curve(controls)
        normals = np.gradient(points, axis=0)[:, ::-1] * (outwards, -outwards)
        return cls(points, normals / np.linalg.norm(normals, axis=1, keepdims=True))

    def at(self, place: ArrayLike, z: ArrayLike, under: ArrayLike = 0) -> Points:
        """The (x, y) that lies `under` pixels deep in the tissue."""
        offset = _at(self.normals, place) * np.asarray(under, float)[..., None]
        return np.asarray(grown(_at(self.points, place), z) + offset)


@dataclass(frozen=True)
class Turbinate:
    """A shelf of bone that leaves the lateral wall and rolls up."""

    line: Points
    fullest_z: float

    def at(self, z: float) -> Points:
        """Its centre line. It unrolls and sinks into the wall towards the ends."""
        share = max(0.08, 1 - 2.1 * ((z - self.fullest_z) / DEPTH) ** 2)
        return grown(_at(self.line, np.linspace(0, share, 60)), z)


@dataclass(frozen=True)
class Bulb:
    """An olfactory bulb: blunt in front, and tapering behind into the olfactory tract."""

    front_z: float
    length: float
    radii_xy: Points

    def girth(self, z: ArrayLike) -> Points:
        """Its size at `z`, as a share of the largest."""
        along = (np.asarray(z, float) - self.front_z) / self.length
        nose = np.sqrt(np.clip(1 - (1 - along / 0.36) ** 2, 0, 1))
        tail = 0.3 + 0.7 * np.exp(-(((along - 0.36) / 0.5) ** 2) * 1.1)
        return np.asarray(np.where(along < 0.36, nose, tail))

    def centre(self, z: ArrayLike) -> Points:
        """The (x, y) of its axis, which rises and turns outwards with the tract."""
        behind = np.clip((np.asarray(z, float) - self.front_z) / self.length - 0.4, 0, None) ** 2
        x, y = (self.radii_xy * (0.6 + 0.4 * self.girth(z))[..., None]).T
        return np.asarray(np.stack([10 + x + 7 * behind, PLATE_Y - 11 - y - 9 * behind], axis=-1))

    def at(self, angle: ArrayLike, z: ArrayLike, above: ArrayLike = 0) -> Points:
        """The (x, y) `above` its surface. The angle is 0 laterally, and π/2 underneath."""
        direction = np.stack([np.cos(angle), np.sin(angle)], axis=-1)
        radii = self.radii_xy * self.girth(z)[..., None] + np.asarray(above, float)[..., None]
        x, y = (direction * radii).T
        return np.asarray(self.centre(z) + np.stack([x, y - BULB_TILT * x], axis=-1))


@dataclass(frozen=True)
class Side:
    """One half of an individual."""

    septal: Wall
    lateral: Wall
    turbinates: tuple[Turbinate, ...]
    bulb: Bulb

    @classmethod
    def draw(cls, rng: np.random.Generator) -> Self:
        """A side with proportions of its own."""
        controls = np.array(_LATERAL_WALL, float)
        controls[2:-2] += rng.uniform(-4, 4, (3, 2))
        lateral = Wall.through(controls, 1)
        turbinates = tuple(_turbinate(rng, lateral, *plan) for plan in _TURBINATES)
        bulb = Bulb(rng.uniform(8, 20), rng.uniform(235, 262), rng.uniform((42, 29), (48, 34)))
        return cls(Wall.through(_SEPTAL_WALL, -1), lateral, turbinates, bulb)


def _turbinate(
    rng: np.random.Generator,
    wall: Wall,
    root: float,
    centre: tuple[int, int],
    radius: float,
    turns: float,
) -> Turbinate:
    turned = np.linspace(0, turns * rng.uniform(0.85, 1.08), 16)
    angle = -math.pi * 0.42 - math.tau * turned
    radii = np.maximum(radius * rng.uniform(0.96, 1.03) - 22 * turned**1.2, 8)
    spiral = radii[:, None] * np.stack([1.08 * np.cos(angle), np.sin(angle)], axis=-1)
    stalk = wall.at([root - 0.03, root], DEPTH / 2, [12, -8])
    line = curve(np.vstack([stalk, centre + rng.uniform(-2, 2, 2) + spiral]))
    return Turbinate(line, DEPTH * rng.uniform(0.3, 0.45))
