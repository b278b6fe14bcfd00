"""Generated sections that are mis-mounted in known ways, and the errors of their repair."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import cv2
import numpy as np
from scipy import ndimage

from atlaspress.atlas.geometry import Array, Floats


@dataclass(frozen=True)
class Slides:
    """Sections as scanned, with points whose true places are known. All is in pixel indices."""

    scans: dict[int, Array]
    tracked: dict[int, Floats]  # (points, xy) on each scan
    truth: dict[int, Floats]  # the same points in the uncut specimen


class Errors(NamedTuple):
    """In pixels: between neighbours, and against the true shape."""

    neighbour_median: float
    neighbour_p95: float
    shape_median: float
    shape_p95: float
    worst_pair: float
    size: float  # the largest relative change of length
    mirrored: bool


def specimen(sections: int, side: int, seed: int = 0, bend: float = 0.0) -> Array:
    """A lopsided `(z, y, x)` uint8 block of tissue, whose middle bows `bend` pixels along x."""
    random = np.random.default_rng(seed)
    grain = np.zeros((sections, side, side), np.float32)
    for cells in (8, 20, side // 4):
        noise = random.standard_normal((sections, cells, cells), np.float32)
        noise = ndimage.gaussian_filter1d(noise, 2.5, axis=0)
        grain += [cv2.resize(n, (side, side), interpolation=cv2.INTER_CUBIC) for n in noise]
    y, x = np.mgrid[-1 : 1 : side * 1j, -1 : 1 : side * 1j]
    angle = np.arctan2(y, x) + seed
    inside = np.hypot(x, 1.2 * y) < 0.62 + 0.07 * np.sin(3 * angle) + 0.04 * np.cos(2 * angle + 1)
    block = np.clip(130 + 35 * grain / grain.std(), 40, 230) * inside
    bows = bend * (np.sin(np.linspace(0, np.pi, sections)) - 0.5)
    bent = [ndimage.shift(plane, (0, bow), order=1) for plane, bow in zip(block, bows, strict=True)]
    return np.array(bent).astype(np.uint8)


def mismount(
    block: Array, seed: int = 0, *, degrees: float = 15, shift: float = 0.05, stretch: float = 0.01
) -> Slides:
    """Turn, shift and stretch each plane at random. Lengths are shares of the block's side."""
    random, side = np.random.default_rng(seed), block.shape[1]
    slides, width = Slides({}, {}, {}), int(1.25 * side)
    step = max(2, side // 24)
    for number, plane in enumerate(block):
        to_block = _mounting(random, side, width, degrees, shift, stretch)
        source = to_block(np.dstack(np.meshgrid(np.arange(width), np.arange(width))).astype(float))
        x, y = np.moveaxis(source.astype(np.float32), 2, 0).copy()
        slides.scans[number] = cv2.remap(plane, x, y, cv2.INTER_LINEAR)
        on_tissue = np.atleast_3d(plane)[::step, ::step].any(axis=2)
        truth = np.argwhere(on_tissue)[:, ::-1] * float(step)
        slides.truth[number], slides.tracked[number] = truth, _inverse(to_block, truth)
    return slides


def _mounting(
    random: np.random.Generator, side: int, width: int, degrees: float, shift: float, stretch: float
) -> Callable[[Floats], Floats]:
    angle = np.radians(random.uniform(-degrees, degrees))
    turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    middle = (width - 1) / 2 + random.normal(0, shift / 2, 2) * side
    waves, phases = random.normal(0, 7 / side, (2, 6)), random.uniform(0, 2 * np.pi, 6)
    heights = random.normal(0, stretch * side / np.sqrt(6), (6, 2))

    def to_block(points: Floats) -> Floats:
        flat = (points - middle) @ turn
        return np.asarray(flat + np.sin(flat @ waves + phases) @ heights + (side - 1) / 2)

    return to_block


def _inverse(mapping: Callable[[Floats], Floats], targets: Floats) -> Floats:
    points = targets.copy()
    for _ in range(12):
        here = mapping(points)
        slopes = np.stack([(mapping(points + 0.01 * axis) - here) / 0.01 for axis in np.eye(2)], -1)
        points += np.linalg.solve(slopes, (targets - here)[..., None])[..., 0]
    return points


def errors(truth: Mapping[int, Floats], found: Mapping[int, Floats]) -> Errors:
    """Compare found points with true ones, forgiving one affine map of the whole stack."""
    true, moved = (np.concatenate([points[n] for n in found]) for points in (truth, found))
    design, weights = np.column_stack([true, np.ones(len(true))]), np.ones((len(true), 1))
    for _ in range(20):  # least absolute deviations, so that a few lost sections do not tilt it
        fit = np.linalg.lstsq(design * weights, moved * weights)[0]
        misses = (moved - fit[2]) @ np.linalg.inv(fit[:2]) - true
        weights = np.linalg.norm(misses, axis=1, keepdims=True).clip(0.1) ** -0.5
    by_section = np.split(misses, np.cumsum([len(points) for points in found.values()])[:-1])
    steps = []
    for (a, first), (b, second) in pairwise(zip(found, by_section, strict=True)):
        _, i, j = np.intersect1d(truth[a] @ (1, 1j), truth[b] @ (1, 1j), return_indices=True)
        steps.append(np.linalg.norm(first[i] - second[j], axis=1))
    neighbour = np.quantile(np.concatenate(steps), (0.5, 0.95))
    shape = np.quantile(np.linalg.norm(misses, axis=1), (0.5, 0.95))
    return Errors(
        float(neighbour[0]),
        float(neighbour[1]),
        float(shape[0]),
        float(shape[1]),
        max(float(np.median(step)) for step in steps if len(step)),
        float(np.abs(np.linalg.svd(fit[:2], compute_uv=False) - 1).max()),
        bool(np.linalg.det(fit[:2]) < 0),
    )
