"""Times whole processes, with their workers, and prints the results."""

import os
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

QUIET_LIBRARIES = {
    "AWS_EC2_METADATA_DISABLED": "true",
    "NO_GCE_CHECK": "true",
    "ORT_DISABLE_TELEMETRY": "1",
}
_SAMPLE_SECONDS = 0.1


@dataclass(frozen=True)
class Timing:
    wall_s: float
    cpu_s: float
    peak_bytes: int  # resident, summed over the process and its descendants


def run_timed(
    command: Sequence[object],
    cwd: Path | None = None,
    heard: Callable[[str, float], None] | None = None,
) -> Timing:
    """Run a command to its end. Its output is shown only if it fails.

    While it runs, `heard` gets each line of it, with the CPU seconds spent so far.
    """
    before = os.times()
    peak = 0
    with tempfile.NamedTemporaryFile() as log, Path(log.name).open() as lines:
        started = time.perf_counter()
        process = psutil.Popen(
            [str(word) for word in command],
            cwd=cwd,
            env=os.environ | QUIET_LIBRARIES,
            stdout=log,
            stderr=subprocess.STDOUT,
        )
        while True:
            try:
                status = process.wait(_SAMPLE_SECONDS)
                break
            except psutil.TimeoutExpired:
                resident, spent = _usage(process)
                peak = max(peak, resident)
                while heard and (line := lines.readline()):
                    heard(line, spent)
        wall = time.perf_counter() - started
        if status:
            log.seek(0)
            raise SystemExit(f"{command} failed:\n{log.read().decode()[-3000:]}")
    after = os.times()
    cpu = after.children_user + after.children_system
    return Timing(wall, cpu - before.children_user - before.children_system, peak)


def run_in_turn(jobs: Mapping[str, tuple[Sequence[object], Path]], runs: int) -> dict[str, Timing]:
    """The median run of each command, whose output folder is deleted before each.

    The commands take turns, so that a slow spell of the machine falls on all of them.
    """
    timings: dict[str, list[Timing]] = {name: [] for name in jobs}
    for _ in range(runs):
        for name, (command, out) in jobs.items():
            for earlier in out.parent.glob(f"{out.name}*"):
                shutil.rmtree(earlier)
            os.sync()
            timings[name].append(run_timed(command))
    return {name: sorted(ts, key=lambda t: t.wall_s)[runs // 2] for name, ts in timings.items()}


def folder_bytes(folder: Path) -> int:
    """The size of all files below a folder."""
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """A Markdown table."""
    for row in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(map(str, row)) + " |", flush=True)
    print()


def _usage(process: psutil.Process) -> tuple[int, float]:
    """The resident bytes and CPU seconds of a process and its descendants."""
    resident, spent = 0, 0.0
    with suppress(psutil.NoSuchProcess):
        for member in (process, *process.children(recursive=True)):
            with suppress(psutil.NoSuchProcess):
                resident += member.memory_info().rss
                spent += sum(member.cpu_times()[:4])
    return resident, spent
