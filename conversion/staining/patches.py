"""Random patches of the prepared pairs, mostly on tissue, turned and mirrored."""

from typing import NamedTuple

import numpy as np

from atlaspress.atlas.geometry import Array
from atlaspress.conversion.sections import Box
from atlaspress.conversion.staining.alignment import Alignment
from atlaspress.conversion.staining.pairs import TrainingSet

_TRIES = 3  # to land on tissue; what still misses teaches the background


class Patches(NamedTuple):
    """`(n, side, side, channels)` arrays in 0–1."""

    inputs: Array
    registered: Array  # the slides on those inputs; blank without registration
    pseudo: Array
    slides: Array  # the slides on those pseudo-inputs


def draw_patches(
    data: TrainingSet, alignment: Alignment | None, side: int, count: int, rng: np.random.Generator
) -> Patches:
    """One batch. Larger sections are drawn more often."""
    areas = np.array([pair.levels.size for pair in data.pairs])
    drawn = []
    for index in rng.choice(len(areas), count, p=areas / areas.sum()):
        pair = data.pairs[index]
        box, on_slide = _place(pair.tissue, side, rng), _place(pair.slide.tissue, side, rng)
        registered = alignment.registered(index, box) if alignment else np.zeros((*box.shape, 3))
        pseudo = pair.pseudo[on_slide.slices]
        grainy = pseudo + data.noise[pseudo] * rng.standard_normal(pseudo.shape, np.float32)
        patches = (
            pair.table[pair.levels[box.slices]][..., None],
            registered.astype(np.float32) / 255,
            pair.table[np.clip(grainy + 0.5, 0, 255).astype(np.uint8)][..., None],
            pair.slide.pixels[on_slide.slices].astype(np.float32) / 255,
        )
        turns, way = int(rng.integers(4)), rng.choice((-1, 1))
        drawn.append([np.rot90(_filled(patch, side), turns)[::way] for patch in patches])
    return Patches(*(np.stack(patches) for patches in zip(*drawn, strict=True)))


def _place(tissue: Array, side: int, rng: np.random.Generator) -> Box:
    """A box around a random pixel, moved to lie within the section."""
    candidates = rng.integers(tissue.shape, size=(_TRIES, 2))
    centre = candidates[tissue[*candidates.T].argmax()]
    top, left = np.clip(centre - side // 2, 0, np.maximum(np.subtract(tissue.shape, side), 0))
    return Box(top, left, top + side, left + side).clipped(Box(0, 0, *tissue.shape))


def _filled(patch: Array, side: int) -> Array:
    if patch.shape[:2] == (side, side):
        return patch
    return np.pad(patch, ((0, side - len(patch)), (0, side - patch.shape[1]), (0, 0)), "reflect")
