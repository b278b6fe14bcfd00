"""What every stage works with: a cache keyed by inputs, workers, and a memory budget."""

import shutil
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Executor, Future, wait
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TypeVar

from atlaspress.atlas.errors import AtlaspressError, InputError
from atlaspress.conversion.fingerprints import fingerprint
from atlaspress.conversion.parts import Part, seal
from atlaspress.conversion.progress import progress
from atlaspress.conversion.tasks import Task, idle_bytes, open_crew, run_beside

T = TypeVar("T")

CACHE_REVISION = 1  # raise it when a stage gives other results for the same inputs
_QUEUED_FOR_EACH_WORKER = 4


@dataclass
class Workshop:
    """The surroundings of one build, or of one command that runs a stage on its own."""

    cache: Path
    executor: Executor
    workers: int
    task_memory: int  # the bytes that one task may hold; it may change speed, never a result
    pool_memory: int | None = None  # the most for all running tasks, where they share a machine
    quiet: bool = False
    heading: str = ""  # put before each title, to show how far the whole has come
    sealed: dict[str, Part] = field(default_factory=dict)
    used: set[Path] = field(default_factory=set)

    @property
    def root(self) -> Path:
        """Where parts lie, under the addresses that they have in the atlas."""
        return self.cache / "parts"

    def folder(self, stage: str, *inputs: object) -> Path:
        """The cache folder of a stage for these inputs. It lasts while builds still ask for it."""
        path = self.cache / "stages" / f"{stage}-{fingerprint(CACHE_REVISION, *inputs)}"
        path.mkdir(parents=True, exist_ok=True)
        self.used.add(path)
        return path

    def share_out(self, tasks: int, least: int, what: str) -> tuple[int, int]:
        """How many of some tasks run at once, and the bytes for each, if each needs `least`.

        It refuses `what` if not even one fits.
        """
        if self.pool_memory is None:
            return self.workers, max(least, self.task_memory)
        if least > self.pool_memory:
            enough = -(-(least + idle_bytes(self.workers)) // 100_000_000) * 100
            raise InputError(
                f"{what} needs more memory. Give --memory {enough}MB or more, with "
                f"--workers {self.workers}."
            )
        at_once = max(1, min(self.workers, tasks, self.pool_memory // least))
        return at_once, max(least, self.workers * self.task_memory // at_once)

    def run(self, title: str, tasks: Iterable[Task[T]], *, memory: int = 0) -> list[T]:
        """Run the tasks that are not yet done, with progress; give all their results in order.

        `memory` is what one task holds whatever the budget, so that fewer may run at once.
        """
        most = _QUEUED_FOR_EACH_WORKER * self.workers
        if self.pool_memory and memory * self.workers > self.pool_memory:
            most = max(1, self.pool_memory // memory)
        self.cache.mkdir(parents=True, exist_ok=True)
        numbered = list(enumerate(tasks))
        results = {index: task() for index, task in numbered if task.done}
        waiting = ((index, task) for index, task in numbered if index not in results)
        running: dict[Future[T], int] = {}
        due = len(numbered) - len(results)
        with progress(self.heading + title, due, quiet=self.quiet) as advance:
            try:
                while len(results) < len(numbered):
                    room = most - len(running)
                    for index, task in islice(waiting, room):
                        running[self.executor.submit(partial(run_beside, self.cache, task))] = index
                    for future in wait(running, return_when=FIRST_COMPLETED).done:
                        results[running.pop(future)] = future.result()
                        advance()
            except BrokenExecutor as error:
                raise AtlaspressError(
                    f"A worker was stopped during '{title}', most likely for lack of memory. "
                    "Run the command again with a lower --memory; finished work is kept."
                ) from error
            finally:
                for future in running:
                    future.cancel()
        return [results[index] for index, _ in numbered]

    def part(self, parent: str, inputs: object, make: Callable[[Path, Path], T]) -> tuple[str, T]:
        """The address of the part under `parent` for these inputs, and what its maker returned.

        Unless the part is there already, `make(out, scratch)` fills the folder `out`. Both folders
        outlive a killed build, so that it can resume; `scratch` is deleted afterwards.
        """
        addresses, result = self.parts(
            {"part": parent}, inputs, lambda outs, scratch: make(outs["part"], scratch)
        )
        return addresses["part"], result

    def parts(
        self,
        parents: Mapping[str, str],
        inputs: object,
        make: Callable[[Mapping[str, Path], Path], T],
    ) -> tuple[dict[str, str], T]:
        """As `part`, for several named parts that one pass makes together."""
        stage = self.folder("part", parents, inputs)
        work, closing = stage / "work", stage / "closing"

        def make_and_seal() -> tuple[dict[str, Part], T]:
            outs = {name: work / "out" / str(index) for index, name in enumerate(parents)}
            for folder in (*outs.values(), work / "scratch"):
                folder.mkdir(parents=True, exist_ok=True)
            result = make(outs, work / "scratch")
            # Sealing takes the outputs away, so the records of their tasks must go first.
            shutil.rmtree(closing, ignore_errors=True)
            work.rename(closing)
            shutil.rmtree(closing / "scratch")
            moved = {name: closing / out.relative_to(work) for name, out in outs.items()}
            return {name: seal(moved[name], self.root, parents[name]) for name in parents}, result

        record = stage / "record"
        task = Task(make_and_seal, record)
        if task.done and any(part.changed_files(self.root) for part in task()[0].values()):
            record.unlink()
        made, result = task()
        shutil.rmtree(closing, ignore_errors=True)
        self.sealed |= {part.address: part for part in made.values()}
        return {name: part.address for name, part in made.items()}, result

    def say(self, message: str) -> None:
        """Tell the user something that they should know but need not act on."""
        if not self.quiet:
            print(message, file=sys.stderr)


@contextmanager
def open_workshop(
    cache: Path,
    *,
    workers: int | None = None,
    memory: int | None = None,
    quiet: bool = False,
) -> Iterator[Workshop]:
    """A workshop with workers of its own, as `open_crew` gives them."""
    with open_crew(workers, memory) as crew:
        yield Workshop(cache.absolute(), *crew, quiet=quiet)
