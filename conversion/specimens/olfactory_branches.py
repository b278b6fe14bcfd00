"""Nerve fascicles, arteries and glomeruli of the generated nose, as chains of overlapping balls.

A set of balls is an array of rows (x, y, z, radius), in the frame of `olfactory_plan`.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from atlaspress.conversion.specimens.olfactory_plan import (
    DEPTH,
    PLATE_Y,
    Bulb,
    Points,
    Side,
    Wall,
    curve,
)

_STEP = 1.5
_WALL_LENGTH = 280
_FILA_PER_WALL = 7
_GLOMERULI_TRIED = 1800


@dataclass(frozen=True)
class _Habit:
    """How a tree grows on a flat sheet."""

    lengths: tuple[float, float]
    fork: float
    thinning: float
    thinnest: float


_NERVE = _Habit(lengths=(26, 54), fork=0.3, thinning=0.79, thinnest=1.5)
_ARTERY = _Habit(lengths=(42, 78), fork=0.55, thinning=0.81, thinnest=2.0)


def _tree(
    rng: np.random.Generator, habit: _Habit, start: Points, heading: float, radius: float
) -> Iterator[Points]:
    """Branches as rows of (down the wall, z, radius). Heading 0 is down, and π/2 is backwards."""
    steps = np.arange(int(rng.uniform(*habit.lengths) / _STEP))
    headings = heading + 0.28 * np.sin(steps * rng.uniform(0.1, 0.25) + rng.uniform(0, math.tau))
    path = start + _STEP * np.stack([np.cos(headings), np.sin(headings)], axis=1).cumsum(axis=0)
    thinner = radius * habit.thinning
    yield np.column_stack([path, np.linspace(radius, (radius + thinner) / 2, len(path))])
    if thinner >= habit.thinnest:
        for turn in (-habit.fork, habit.fork):
            yield from _tree(rng, habit, path[-1], heading + turn * rng.uniform(0.4, 1.2), thinner)


def _on_wall(branches: Iterator[Points], reach: tuple[float, float]) -> Points:
    """Rows of (place, z, radius), without those outside the `reach` of places."""
    rows = np.vstack(list(branches)) / (_WALL_LENGTH, 1, 1)
    return np.asarray(rows[(rows[:, 0] > reach[0]) & (rows[:, 0] < reach[1])])


def _filum(rng: np.random.Generator, wall: Wall, bulb: Bulb, along: float, angle: float) -> Points:
    """Twigs that leave the epithelium, merge, pierce the plate and spread on the bulb."""
    root, root_z, radius = 0.15, DEPTH * (0.13 + 0.7 * along), rng.uniform(3.1, 3.6)
    start = np.array([root * _WALL_LENGTH, root_z])
    reach = (0, 0.7 - 0.8 * (along - 0.4) ** 2)
    place, z, radii = _on_wall(_tree(rng, _NERVE, start, 0.6 * (along - 0.5), radius), reach).T
    twigs = np.column_stack([wall.at(place, z, 3.2 + 1.7 * radii), z, radii])

    bulb_z = bulb.front_z + bulb.length * (0.1 + 0.62 * along)
    entry, plate_z = bulb.at(angle, bulb_z, 1), (root_z + 2 * bulb_z) / 3
    controls = [
        tuple(twigs[0, :3]),
        (*wall.at(root - 0.05, root_z, 11), (3 * root_z + plate_z) / 4),
        (entry[0] + 2 * math.cos(angle), PLATE_Y, plate_z),
        (*entry, bulb_z),
        (*bulb.at(angle + 0.8 * (angle - math.pi / 2), bulb_z), bulb_z),
    ]
    swelling = np.interp(np.arange(60), (0, 35, 59), (radius, radius + 0.8, 2))
    return np.vstack([twigs, np.column_stack([curve(controls, 60), swelling])])


def grow_nerves(rng: np.random.Generator, side: Side) -> Points:
    """The olfactory nerve: a medial and a lateral row of fila."""
    return np.vstack(
        [
            _filum(rng, wall, side.bulb, along, angle + rng.uniform(-0.2, 0.2))
            for wall, angle in ((side.septal, 2.2), (side.lateral, 1.15))
            for along in np.linspace(0, 1, _FILA_PER_WALL)
            + rng.uniform(-0.03, 0.03, _FILA_PER_WALL)
        ]
    )


def grow_arteries(rng: np.random.Generator, side: Side) -> Points:
    """Trees that enter each wall from behind, and one that runs forward over the bulb."""
    trees = []
    for wall, radius, under in ((side.septal, 4.4, 13), (side.lateral, 5.4, 16)):
        start = np.array([_WALL_LENGTH * rng.uniform(0.5, 0.6), DEPTH + 12])
        branches = _tree(rng, _ARTERY, start, -math.pi / 2, radius)
        place, z, radii = _on_wall(branches, (0.14, 0.9)).T
        trees.append(np.column_stack([wall.at(place, z, under), z, radii]))
    start = np.array([0, DEPTH + 5])
    habit = _Habit(lengths=(75, 95), fork=0.3, thinning=0.82, thinnest=2.0)
    around, z, radii = np.vstack(list(_tree(rng, habit, start, -math.pi / 2, 3.3))).T
    trees.append(np.column_stack([side.bulb.at(around / 34 - 1.3, z, 2), z, radii]))
    return np.vstack(trees)


def scatter_glomeruli(rng: np.random.Generator, bulb: Bulb) -> Points:
    """Separate glomeruli of mixed sizes in the bulb's surface, where the fila end."""
    z = bulb.front_z + bulb.length * 0.8 * rng.uniform(0.07, 1, _GLOMERULI_TRIED) ** 1.3
    radii = rng.uniform(2.8, 4.8, len(z))
    angle = rng.vonmises(math.pi / 2, 0.4, len(z))
    balls = np.column_stack([bulb.at(angle, z, -0.5 * radii), z, radii])
    kept = [0]
    for index, ball in enumerate(balls):
        gaps = np.linalg.norm(balls[kept, :3] - ball[:3], axis=1) - balls[kept, 3] - ball[3]
        if gaps.min() > 1.8:
            kept.append(index)
    return balls[kept]
