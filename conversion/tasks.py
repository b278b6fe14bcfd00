"""Tasks, and the executors that run them. No stage knows which executor it has."""

import gc
import importlib
import os
import pickle
import platform
import signal
import threading
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, Executor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, NamedTuple, TypeVar

from atlaspress.atlas.errors import AtlaspressError, InputError, require_extra
from atlaspress.atlas.files import write_bytes

T = TypeVar("T")

_CONNECT_SECONDS = 10
_COORDINATOR_BYTES = 200_000_000
_IDLE_WORKER_BYTES = 130_000_000
_SMALLEST_TASK_BYTES = 32_000_000
_USEFUL_TASK_BYTES = 120_000_000  # a budget that leaves each task less gets fewer workers
_DEFAULT_WORKER_BYTES = 1_000_000_000
_CLUSTER_WORKERS = 256  # how many a cluster is kept supplied for, unless told

# Workers are the parallelism, so the libraries within each keep to one thread.
_WORKER_ENVIRONMENT = {
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    "OPENCV_FOR_THREADS_NUM": "1",
    "TIFFFILE_NUM_THREADS": "1",
    "ORT_DISABLE_TELEMETRY": "1",
    "MALLOC_MMAP_THRESHOLD_": str(32 << 20),
}


@dataclass(frozen=True)
class Task(Generic[T]):
    """Work that can be pickled and repeated, and that alone writes its output files.

    Its small result is kept in `record`, if it has one. A task whose record exists is done.
    """

    work: Callable[[], T]
    record: Path | None = None

    @property
    def done(self) -> bool:
        return self.record is not None and self.record.exists()

    def __call__(self) -> T:
        if self.record is not None and self.done:
            kept: T = pickle.loads(self.record.read_bytes())
            return kept
        result = self.work()
        if self.record is not None:
            write_bytes(self.record, pickle.dumps(result))
        return result


class Crew(NamedTuple):
    """Workers, and their share of the memory budget. `Workshop` describes the fields."""

    executor: Executor
    workers: int
    task_memory: int
    pool_memory: int | None


@contextmanager
def open_crew(
    workers: int | None,
    memory: int | None,
    scheduler: str | None = None,
    preload: Sequence[str] = (),
) -> Iterator[Crew]:
    """Workers that, with this process, keep within `memory` bytes.

    On a `scheduler`, whose workers come and go, `memory` is for each task.
    """
    import psutil

    if scheduler:
        each = max(_SMALLEST_TASK_BYTES, (memory or _DEFAULT_WORKER_BYTES) - _IDLE_WORKER_BYTES)
        with _cluster_executor(scheduler) as executor:
            yield Crew(executor, workers or _CLUSTER_WORKERS, each, None)
        return
    most = memory or psutil.virtual_memory().total // 2
    affordable = (most - idle_bytes(0)) // (_IDLE_WORKER_BYTES + _USEFUL_TASK_BYTES)
    workers = max(1, min(workers or available_cores(), affordable))
    pool = max(_SMALLEST_TASK_BYTES, most - idle_bytes(workers))
    each = pool // workers
    if not memory:
        each = min(each, _DEFAULT_WORKER_BYTES - _IDLE_WORKER_BYTES)
    with local_executor(workers, preload, kept_bytes=each // 4) as executor:
        yield Crew(executor, workers, each, pool)


def idle_bytes(workers: int) -> int:
    """What the processes of a local build hold besides their tasks."""
    return _COORDINATOR_BYTES + workers * _IDLE_WORKER_BYTES


def available_cores() -> int:
    """The cores that this process may use, within any limit of its container or batch job."""
    import loky

    return int(loky.cpu_count())


@contextmanager
def local_executor(
    workers: int, preload: Sequence[str] = (), kept_bytes: int = 128 << 20
) -> Iterator[Executor]:
    """Worker processes on this machine, which end with the block.

    They start with the first task or, to import the modules `preload` meanwhile, at once. Each
    keeps up to `kept_bytes` of freed memory, which glibc would hand back only to fault it in anew.
    """
    import loky

    # loky replaces a worker that has grown, between two tasks. That suits the memory budget.
    warnings.filterwarnings("ignore", "A worker (was restarted|stopped)", module="loky")
    environment = _WORKER_ENVIRONMENT | {"MALLOC_TRIM_THRESHOLD_": str(kept_bytes)}
    executor = loky.ProcessPoolExecutor(
        workers, initializer=_follow_parent, initargs=(os.getpid(),), env=environment
    )
    try:
        for _ in range(workers if preload else 0):
            executor.submit(_import, preload)
        yield executor
    finally:
        executor.shutdown(kill_workers=True)


@contextmanager
def _cluster_executor(scheduler: str) -> Iterator[Executor]:
    """The workers of a dask.distributed scheduler, which must share this machine's files."""
    require_extra("cluster", "distributed", "--scheduler")
    from distributed import Client, KilledWorker
    from distributed.client import ClosedClientError

    try:
        client = Client(scheduler, set_as_default=False, timeout=_CONNECT_SECONDS)
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answers at '{scheduler}'. Give the address that "
            "'dask scheduler' prints, such as tcp://HOST:8786."
        ) from error
    with client:
        try:
            yield client.get_executor(pure=False)
        except KilledWorker as error:
            raise AtlaspressError(
                "One task lost several workers in turn, most likely for lack of memory. Run the "
                "command again with --memory below a worker's limit; finished work is kept."
            ) from error
        except (CancelledError, ClosedClientError) as error:
            raise AtlaspressError(
                f"The scheduler at '{scheduler}' has gone. Run the command again once it is "
                "back; finished work is kept."
            ) from error


def run_beside(cache: Path, task: Task[T]) -> T:
    """Run a task, unless this machine lacks the build's cache and would write to its own disk."""
    if not cache.is_dir():
        raise InputError(
            f"The worker on {platform.node()} does not see {cache}. "
            "Give -o a folder that all workers share, under the same path."
        )
    return task()


def _import(modules: Sequence[str]) -> None:
    """Modules last as long as the worker, so no search for garbage need ever visit them."""
    gc.disable()
    for module in modules:
        importlib.import_module(module)
    gc.freeze()
    gc.enable()


def _follow_parent(parent: int) -> None:
    """End this worker when its build is killed, so that it cannot write under the next one."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent, which ends its workers

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.1)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
