"""Runs the work on single sections and on pairs as tasks, each cached by its own inputs.

No task here depends on the series as a whole, so changing one section redoes only its pairs.
"""

import pickle
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TypeVar

import numpy as np

from atlaspress.atlas.files import write_bytes
from atlaspress.atlas.geometry import Floats
from atlaspress.conversion.fingerprints import fingerprint
from atlaspress.conversion.registration.matches import (
    MOSTLY_UPRIGHT,
    SLIGHTLY_UPRIGHT,
    Fit,
    Link,
    Match,
    Pair,
    link_pair,
)
from atlaspress.conversion.registration.pictures import Picture, angle_of
from atlaspress.conversion.registration.portraits import (
    Portrait,
    Sketch,
    take_portrait,
    working_bytes,
)
from atlaspress.conversion.registration.refinement import refine
from atlaspress.conversion.registration.shelves import Records
from atlaspress.conversion.sections import Series
from atlaspress.conversion.tasks import Task
from atlaspress.conversion.workshop import Workshop

K = TypeVar("K")
T = TypeVar("T")

_FEW = 8
_STAIN_STEPS = 16_000  # stain is kept on disk as int16


@dataclass(frozen=True)
class Stored:
    """A portrait on disk. Tasks are given this, and read the pixels themselves."""

    path: Path

    @property
    def stamp(self) -> str:
        return self.path.name

    def load(self) -> Portrait:
        portrait: Portrait = pickle.loads(self.path.with_suffix(".portrait").read_bytes())
        stain = portrait.channels.pixels * np.float32(1 / _STAIN_STEPS)
        return replace(portrait, channels=portrait.channels.showing(stain))

    def detail(self) -> Picture | None:
        path = self.path.with_suffix(".detail")
        return pickle.loads(path.read_bytes()) if path.exists() else None

    def save(self, portrait: Portrait, detail: Picture | None) -> None:
        stain = np.rint(portrait.channels.pixels * _STAIN_STEPS).astype(np.int16)
        packed = replace(portrait, channels=portrait.channels.showing(stain))
        write_bytes(self.path.with_suffix(".portrait"), pickle.dumps(packed))
        if detail:
            write_bytes(self.path.with_suffix(".detail"), pickle.dumps(detail))


@dataclass
class Matcher:
    """The portraits of a series, and the cached comparisons between them."""

    workshop: Workshop
    folder: Path
    portraits: dict[int, Stored] = field(default_factory=dict)
    sketches: dict[int, Sketch] = field(default_factory=dict)
    links: dict[Pair, Link] = field(default_factory=dict)
    _task_bytes: int = 0
    _used: set[str] = field(default_factory=set)

    def survey(
        self, images: Sequence[Series], guides: Sequence[Series], numbers: Sequence[int]
    ) -> None:
        """Read each section, once."""
        self.portraits, self.sketches = self.portray("Reading sections", images, guides, numbers)

    def portray(
        self, title: str, images: Sequence[Series], guides: Sequence[Series], numbers: Sequence[int]
    ) -> tuple[dict[int, Stored], dict[int, Sketch]]:
        """The portraits and sketches of any series."""
        self._task_bytes = max(self._task_bytes, working_bytes(images))
        portraits, tasks, channels = {}, [], [layer.channels for layer in images]
        for number in numbers:
            own = [[layer.only([number]) for layer in group] for group in (images, guides)]
            stamps = [[(s.sections.get(number), s.pixel_size_nm, s.rgb) for s in g] for g in own]
            stored = portraits[number] = Stored(self.record("portrait", stamps, channels))
            tasks.append(
                Task(partial(_portray, own[0], own[1], channels, number, stored), stored.path)
            )
        sketches = self.workshop.run(title, tasks, memory=self._task_bytes)
        return portraits, dict(zip(numbers, sketches, strict=True))

    def link(self, pairs: Iterable[Pair]) -> None:
        """Add the coarse links of those pairs that have none yet.

        Where nearly all sections lie along one axis, a link that turns one needs more evidence.
        """
        new = [pair for pair in pairs if pair not in self.links]
        self._link(new, SLIGHTLY_UPRIGHT)
        cosines = {pair: np.cos(angle_of(link.same.affine)) for pair, link in self.links.items()}
        if new and np.mean(np.abs(list(cosines.values())) > 0.5) > 0.9:
            self._link([pair for pair in new if cosines[pair] < 0.5], MOSTLY_UPRIGHT)

    def _link(self, pairs: Iterable[Pair], upright: float) -> None:
        portraits = self.portraits
        jobs = {(a, b): partial(link_stored, portraits[a], portraits[b], upright) for a, b in pairs}
        self.links.update(self.run("Matching sections", jobs))

    def run(
        self, title: str, jobs: Mapping[K, partial[T]], *, quiet: bool = False
    ) -> Mapping[K, T]:
        """Run partials of module-level functions, each cached by its function and arguments."""
        records = {key: self.record(job.func.__name__, job.args) for key, job in jobs.items()}
        tasks = (Task(job, records[key]) for key, job in jobs.items())
        waiting = [Task(partial(_only_record, task)) for task in tasks if not task.done]
        # A handful of tasks is over before its progress could be read.
        quiet = quiet or self.workshop.quiet or len(waiting) <= _FEW
        replace(self.workshop, quiet=quiet).run(title, waiting, memory=self._task_bytes)
        return Records(records)

    def forget_unused(self) -> None:
        """Delete what earlier builds cached and this one did not ask for."""
        for path in self.folder.iterdir():
            if path.stem not in self._used:
                path.unlink(missing_ok=True)

    def record(self, kind: str, *inputs: object) -> Path:
        """The cache file for these inputs. It lasts, under any suffix, while builds ask for it."""
        name = f"{kind.strip('_')}-{fingerprint(*inputs)}"
        self._used.add(name)
        return self.folder / name


def _only_record(task: Task[T]) -> None:
    task()


def _portray(
    images: Sequence[Series],
    guides: Sequence[Series],
    channels: Sequence[int],
    number: int,
    stored: Stored,
) -> Sketch:
    portrait, detail = take_portrait(images, guides, channels, number)
    stored.save(portrait, detail)
    return portrait.sketch


def link_stored(fixed: Stored, moving: Stored, upright: float = SLIGHTLY_UPRIGHT) -> Link:
    return link_pair(fixed.load(), moving.load(), upright)


def refine_stored(
    fixed: Stored,
    moving: Stored,
    start: Fit,
    torn: bool = False,
    pins: tuple[Floats, Floats] | None = None,
) -> Match:
    """The fine match of two stored portraits, through any landmarks that they share."""
    first, second = fixed.detail(), moving.detail()
    details = (first, second) if first and second else None
    match = refine(fixed.load(), moving.load(), start, details, torn=torn)
    return match.pinned(*pins) if pins else match
