"""How well a model agrees with drawings, and the threshold at which it agrees best."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from atlaspress.atlas.geometry import Array
from atlaspress.conversion.models.prediction import allowance_for, for_each_prediction
from atlaspress.conversion.models.scans import Scan
from atlaspress.conversion.models.tiffs import Mapper
from atlaspress.conversion.models.tiler import Model, Prediction
from atlaspress.conversion.sections import Box, Section
from atlaspress.conversion.segmentation.examples import INSIDE, OUTSIDE, UNDRAWN, Example

_LEVELS = 200  # of probability, and so of the thresholds that are tried
LEAST_PROBABILITY = 1e-7  # as in Keras's cross-entropy


@dataclass
class Curves:
    """What was measured at intervals during training, on crops."""

    steps: list[int] = field(default_factory=list)
    training_loss: list[float] = field(default_factory=list)
    validation_loss: list[float] = field(default_factory=list)
    dice: dict[str, list[float]] = field(default_factory=dict)


@dataclass(frozen=True)
class Score:
    """One structure's agreement over all the drawn pixels of some sections."""

    threshold: float
    dice: float
    precision: float
    recall: float
    cross_entropy: float


@dataclass(frozen=True)
class Tally:
    """Drawn pixels by `[truth, level of probability]`, and the sum of their cross-entropies."""

    counts: Array = field(default_factory=lambda: np.zeros((2, _LEVELS), np.int64))
    entropy: float = 0.0

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(self.counts + other.counts, self.entropy + other.entropy)

    def best(self) -> Score | None:
        """The score at the threshold with the best Dice; None if no pixel is in the structure."""
        drawn = self.counts[INSIDE].sum()
        if not drawn:
            return None
        above = self.counts[:, ::-1].cumsum(axis=1)[:, ::-1]
        dice = 2 * above[INSIDE] / (above.sum(axis=0) + drawn)
        level = max(range(1, _LEVELS), key=lambda n: (dice[n], -abs(n - _LEVELS // 2)))
        right, found = above[INSIDE, level], above[:, level].sum()
        return Score(
            threshold=level / _LEVELS,
            dice=float(dice[level]),
            precision=float(right / max(found, 1)),
            recall=float(right / drawn),
            cross_entropy=float(self.entropy / self.counts.sum()),
        )


def tally(probabilities: Array, truth: Array) -> Tally:
    """Count the drawn pixels of one structure."""
    drawn = truth != UNDRAWN
    probabilities, truth = probabilities[drawn], truth[drawn]
    levels = np.clip(np.ceil(probabilities * _LEVELS).astype(int) - 1, 0, _LEVELS - 1)
    counts = np.bincount(levels + _LEVELS * truth.astype(int), minlength=2 * _LEVELS)
    likelihood = np.where(truth == OUTSIDE, 1 - probabilities, probabilities)
    entropy = -np.log(np.maximum(likelihood, LEAST_PROBABILITY)).sum(dtype=float)
    return Tally(counts.reshape(2, _LEVELS), float(entropy))


def validate(
    model: Model, examples: Sequence[Example], *, workers: int, quiet: bool
) -> list[Score | None]:
    """Each structure's best score on whole sections, run as `predict` would run them."""
    truths, heads = {e.name: e.truth for e in examples}, range(len(model.card.structures))

    if not examples:
        return [None for _ in heads]

    def count(prediction: Prediction, drawing: Section, tile: Box) -> list[Tally]:
        truth = drawing.read(tile)
        if (truth == UNDRAWN).all():
            return [Tally() for _ in heads]
        scores = prediction.scores.read(tile)
        return [tally(scores[..., head], truth[..., head]) for head in heads]

    def count_tiles(scan: Scan, prediction: Prediction, mapper: Mapper) -> list[list[Tally]]:
        return list(mapper(partial(count, prediction, truths[scan.name]), prediction.tiles))

    scans = [Scan(e.name, (), e.image, model.card.pixel_size_nm, ()) for e in examples]
    allowance = allowance_for(model, scans, workers)
    counted = for_each_prediction("Validating", model, scans, count_tiles, allowance, quiet=quiet)
    tiles = [tile for section in counted for tile in section]
    return [sum((tile[head] for tile in tiles), Tally()).best() for head in heads]
