"""Drawn sections, ready to learn from: where their structures lie, and which are held out."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from atlaspress.atlas.geometry import Array
from atlaspress.conversion.models.card import Scaling
from atlaspress.conversion.models.exposure import brightness, measure_exposure, sample_pixels
from atlaspress.conversion.sections import Section
from atlaspress.conversion.segmentation.blocks import BLOCK

OUTSIDE, INSIDE, UNDRAWN = 0, 1, 2  # the values of a truth section

_SPOTS_IN_BLOCK = 24
_SECTIONS_PER_HELD_OUT = 7
_MOST_HELD_OUT = 10
_MOST_OF_A_STRUCTURE = 0.35


@dataclass(frozen=True)
class Example:
    """One section with its truth, which has a channel for each structure."""

    name: str
    image: Section
    truth: Section
    # For each structure, rows of (y, x, the number of pixels that this spot stands for):
    inside: tuple[Array, ...]
    drawn: tuple[Array, ...]

    @property
    def areas(self) -> Array:
        """The pixels inside each structure."""
        return np.array([spots[:, 2].sum() for spots in self.inside])


def survey(name: str, image: Section, truth: Section) -> Example:
    """Sample the places where each structure is, and where it has been drawn at all."""
    random, structures = np.random.default_rng(0), range(truth.shape[2])
    inside, drawn = ([[np.empty((0, 3))] for _ in structures] for _ in range(2))
    for block in truth.box.tiles(BLOCK, BLOCK):
        for index, plane in enumerate(truth.read(block).transpose(2, 0, 1).copy()):
            for spots, mask in ((inside, plane == INSIDE), (drawn, plane != UNDRAWN)):
                if count := np.count_nonzero(mask):
                    chosen = np.flatnonzero(mask)[random.integers(count, size=_SPOTS_IN_BLOCK)]
                    y, x = np.divmod(chosen, plane.shape[1])
                    share = np.full(len(y), count / len(y))
                    spots[index].append(np.column_stack([y + block.top, x + block.left, share]))
    return Example(
        name, image, truth, tuple(map(np.concatenate, inside)), tuple(map(np.concatenate, drawn))
    )


def choose_validation(
    examples: Sequence[Example], held: Collection[str], learnt: Collection[str]
) -> set[str]:
    """Whole sections to hold out: about a seventh, spread evenly, showing as many structures as
    they can, but never the larger part of what was drawn of one.

    Those `held` out before stay so, and those that an earlier model has `learnt` are never chosen.
    """
    areas = np.array([example.areas for example in examples])
    chosen = [index for index, example in enumerate(examples) if example.name in held]
    if (areas[chosen].sum(axis=0) >= areas.sum(axis=0) - 0.5).any():
        chosen = []
    wanted = min(_MOST_HELD_OUT, max(1, round(len(examples) / _SECTIONS_PER_HELD_OUT)))
    ideal = (np.arange(wanted) + 0.5) * len(examples) / wanted - 0.5

    def allowed(index: int) -> bool:
        taken = areas[[*chosen, index]].sum(axis=0) / np.maximum(areas.sum(axis=0), 1)
        # Of two or three drawings of a structure, one can only be spared by taking more.
        limit = _MOST_OF_A_STRUCTURE if chosen else 2 * _MOST_OF_A_STRUCTURE
        fresh = index not in chosen and examples[index].name not in learnt
        return fresh and bool(areas[index].any() and (taken[areas[index] > 0] <= limit).all())

    def newly_shown(index: int) -> int:
        return int(np.count_nonzero((areas[index] > 0) & (areas[chosen].sum(axis=0) == 0)))

    while candidates := [index for index in range(len(examples)) if allowed(index)]:
        place = ideal[min(len(chosen), wanted - 1)]
        best = max(candidates, key=lambda index: (newly_shown(index), -abs(index - place)))
        spare = newly_shown(best) and len(chosen) < len(examples) // 5
        if len(chosen) >= wanted and not spare:
            break
        chosen.append(best)
    return {examples[index].name for index in chosen}


def measure_scaling(examples: Sequence[Example], *, z_score: bool) -> Scaling:
    """One scaling for all sections, so that a section's own content cannot shift its values."""
    samples = [sample_pixels(example.image) for example in examples]
    values = np.concatenate(samples).astype(np.float64)
    offset = values.mean(axis=0) if z_score else np.zeros(values.shape[1])
    scale = values.std(axis=0) if z_score else np.abs(values).max(axis=0)
    return Scaling(
        offset=offset.tolist(),
        scale=np.where(scale > 0, scale, 1).tolist(),
        dtype=examples[0].image.dtype.name,
        bright=np.max([brightness(sample) for sample in samples], axis=0).tolist(),
        exposure=measure_exposure(samples),
    )
