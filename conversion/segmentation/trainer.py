"""The training loop, with its checkpoint."""

import json
import math
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from atlaspress.atlas.files import replacing
from atlaspress.atlas.geometry import Array
from atlaspress.conversion.models.steps import take_steps
from atlaspress.conversion.segmentation.crops import Batch, Cropper
from atlaspress.conversion.segmentation.learner import Learner, stage_of
from atlaspress.conversion.segmentation.presets import Preset
from atlaspress.conversion.segmentation.scores import Curves

_EXAMINATIONS = 15  # a multiple of the paper's three stages, so that each ends with one
_EXAMINED_CROPS = 40


@dataclass
class Course:
    """One network with what it learns from, and the best weights of its present stage."""

    learner: Learner
    structures: tuple[str, ...]
    training: Cropper
    validation: Cropper
    best: list[Array] = field(default_factory=list)


@dataclass
class _Standing:
    """How far the training has come."""

    key: str  # of all that decides the result
    lowest: list[float]  # each network's validation loss with its best weights
    step: int = 0
    recent: list[float] = field(default_factory=list)  # losses since the last examination
    curves: Curves = field(default_factory=Curves)


class Trainer:
    """Trains all networks step by step. A resumed run equals one that was never stopped."""

    def __init__(
        self, courses: Sequence[Course], preset: Preset, seed: int, checkpoint: Path, key: str
    ) -> None:
        self._courses, self._preset = courses, preset
        self._seed, self._checkpoint = seed, checkpoint
        self._standing = _Standing(key, [math.inf] * len(courses))
        self._held_out = [self._validation_batches(course) for course in courses]

    def resume(self, say: Callable[[str], None]) -> None:
        """Take up the checkpoint, if it is of this very training."""
        if not self._checkpoint.exists():
            return
        try:
            with np.load(self._checkpoint) as file:
                saved = dict(file)
            fields = json.loads(saved["standing"].item())
        except (BadZipFile, EOFError, ValueError, KeyError):
            say(f"{self._checkpoint} is damaged, so training starts afresh.")
            return
        if fields["key"] != self._standing.key:
            say(f"{self._checkpoint} is of other images or settings, so training starts afresh.")
            return
        self._standing = _Standing(**fields | {"curves": Curves(**fields["curves"])})
        for index, course in enumerate(self._courses):
            course.learner.state = [a for k, a in saved.items() if k.startswith(f"state.{index}.")]
            course.best = [a for k, a in saved.items() if k.startswith(f"best.{index}.")]

    def run(self, *, quiet: bool) -> Curves:
        left = range(self._standing.step, self._preset.steps)
        take_steps("Training", left, self._learn, self._save, quiet=quiet)
        return self._standing.curves

    def _learn(self, step: int) -> float:
        random, size = np.random.default_rng([self._seed, step]), self._preset.batch
        losses = [
            course.learner.learn(course.training.batch(random, size, augment=True), step)
            for course in self._courses
        ]
        loss, steps = float(np.mean(losses)), self._preset.steps
        self._standing.recent.append(loss)
        self._standing.step = step + 1
        if (step + 1) * _EXAMINATIONS // steps > step * _EXAMINATIONS // steps:
            self._examine(step)
        return loss

    def _examine(self, step: int) -> None:
        standing, losses = self._standing, []
        staged = len(self._preset.rates) > 1
        stage_ends = stage_of(step + 1, self._preset) > stage_of(step, self._preset)
        for index, (course, batches) in enumerate(zip(self._courses, self._held_out, strict=True)):
            if not batches:
                continue
            loss, dice = course.learner.examine(batches)
            losses.append(loss)
            for name, value in zip(course.structures, dice.tolist(), strict=True):
                standing.curves.dice.setdefault(name, []).append(value)
            if staged and loss < standing.lowest[index]:
                standing.lowest[index], course.best = loss, course.learner.network.get_weights()
            if stage_ends and course.best:
                course.learner.network.set_weights(course.best)
        standing.curves.steps.append(step + 1)
        standing.curves.training_loss.append(float(np.mean(standing.recent)))
        standing.curves.validation_loss.append(float(np.mean(losses)) if losses else math.nan)
        standing.recent.clear()

    def _validation_batches(self, course: Course) -> list[Batch]:
        if course.validation.empty:
            return []
        random, size = np.random.default_rng(0), self._preset.batch
        count = -(-_EXAMINED_CROPS // size)
        return [course.validation.batch(random, size, augment=False) for _ in range(count)]

    def _save(self) -> None:
        arrays = {"standing": np.array(json.dumps(asdict(self._standing)))}
        for index, course in enumerate(self._courses):
            for kind, group in (("state", course.learner.state), ("best", course.best)):
                arrays |= {f"{kind}.{index}.{n}": array for n, array in enumerate(group)}
        with replacing(self._checkpoint) as partial:
            np.savez(partial, allow_pickle=False, **arrays)
