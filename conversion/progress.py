"""Progress with time left: a bar on a terminal, and an occasional line in a log."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_SECONDS_BETWEEN_LINES = 15
_WORTH_A_LINE_SECONDS = 1  # a shorter step leaves no trace


@contextmanager
def progress(title: str, total: int, *, quiet: bool = False) -> Iterator[Callable[[], None]]:
    """Shows `title` on standard error, and gives a function to call after each of `total` steps."""
    if quiet or not total:
        yield lambda: None
        return
    started = time.monotonic()
    with (_bar if sys.stderr.isatty() else _lines)(title, total) as advance:
        yield advance
    if (seconds := time.monotonic() - started) >= _WORTH_A_LINE_SECONDS:
        print(f"{title}: done in {format_duration(seconds)}", file=sys.stderr)


def format_duration(seconds: float) -> str:
    """A rough time, such as "40 s" or "2.5 h"."""
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


@contextmanager
def _bar(title: str, total: int) -> Iterator[Callable[[], None]]:
    from rich import progress as bars
    from rich.console import Console

    columns = (
        bars.TextColumn("{task.description:<44}", markup=False),
        bars.BarColumn(24),
        bars.TaskProgressColumn(),
        bars.TimeRemainingColumn(),
    )
    console = Console(stderr=True)
    with bars.Progress(*columns, console=console, refresh_per_second=4, transient=True) as bar:
        task = bar.add_task(title, total=total)
        yield lambda: bar.advance(task)


@contextmanager
def _lines(title: str, total: int) -> Iterator[Callable[[], None]]:
    started = said = time.monotonic()
    done = 0

    def advance() -> None:
        nonlocal done, said
        done, now = done + 1, time.monotonic()
        if now - said > _SECONDS_BETWEEN_LINES and done < total:
            said, left = now, format_duration((now - started) * (total - done) / done)
            print(f"{title}: {100 * done // total}%, about {left} left", file=sys.stderr)

    yield advance
