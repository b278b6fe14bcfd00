"""Running a model on folders of images, outside any atlas."""

import math
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

import psutil

from atlaspress.atlas.errors import InputError
from atlaspress.atlas.units import format_bytes, format_length, parse_bytes
from atlaspress.conversion.models.memory import Allowance, demand_of
from atlaspress.conversion.models.scans import Folders, Scan, open_scans
from atlaspress.conversion.models.suitability import check_channels, check_values, shrink_for
from atlaspress.conversion.models.tiffs import Mapper, is_untouched_prediction, write_prediction
from atlaspress.conversion.models.tiler import Model, Prediction
from atlaspress.conversion.progress import progress
from atlaspress.conversion.series.files import is_image, stem_of
from atlaspress.conversion.tasks import available_cores

T = TypeVar("T")

_IDLE_BYTES = 150_000_000  # Python and the libraries
_LARGE_PIXELS = 25_000_000  # such a section has enough tiles to keep every core busy


def predict(
    model: Path | str,
    images: Folders,
    output: Path | str,
    *,
    pixel_size: str | None = None,
    workers: int | None = None,
    memory: int | str | None = None,
    quiet: bool = False,
) -> list[Path]:
    """Write a TIFF for each image: `output/<stem>.tif`, or `output/<structure>/<stem>.tif`.

    `images` is a folder, pattern or file, or a list with one for each channel. Earlier
    predictions are replaced, but no other file is. `memory` is in bytes, or as "4GB". Gives the
    files that were written.
    """
    loaded, scans = Model(Path(model)), open_scans(images, pixel_size)
    check_scans(loaded, scans, quiet=quiet)
    allowance = allowance_for(loaded, scans, workers, memory)
    return write_predictions(loaded, scans, Path(output), allowance, quiet=quiet)


def allowance_for(
    model: Model, scans: Sequence[Scan], workers: int | None, memory: int | str | None = None
) -> Allowance:
    """What this process may work on at once, by default within half of the machine's memory."""
    demand = demand_of(model, ((scan.section, scan.pixel_size_nm) for scan in scans))
    least = _IDLE_BYTES + demand.least
    given = parse_bytes(memory) if isinstance(memory, str) else memory
    budget = given or max(least, psutil.virtual_memory().total // 2)
    if budget < least:
        raise InputError(
            f"One tile of {model.path} does not fit into {format_bytes(budget)}. "
            f"Give --memory {format_bytes(1.01 * least).replace(' ', '')} or more."
        )
    largest = max(math.prod(scan.section.shape[:2]) for scan in scans)
    sections = max(1, min(len(scans), 2 * _LARGE_PIXELS // largest))
    return demand.within(budget - _IDLE_BYTES, workers or available_cores(), sections)


def check_scans(model: Model, scans: Sequence[Scan], *, quiet: bool) -> None:
    """Stop if the model cannot give a right answer for every scan, and say what is doubtful."""
    path, card, notes = model.path, model.card, set()
    for scan in scans:
        section, size = scan.section, scan.pixel_size_nm
        if len(scans) == 1 and len(scan.files) > card.channels:  # as when a shell expands *.tif
            raise InputError(
                f"{path} takes {card.channels} channel{'s' * (card.channels > 1)}, but got "
                f"{len(scan.files)}: each file named, from {scan.files[0]} on, counts as one. "
                "For many sections, name their folder, or a pattern in quotes."
            )
        what = ", ".join(map(str, scan.files))
        check_channels(path, card, scan.channel_names, section.shape[2], what)
        if shrink_for(path, card, size, section.origin) != (1, 1) and size and card.pixel_size_nm:
            sizes = (format_length(nm[0]) for nm in (size, card.pixel_size_nm))
            notes.add("Resampling pixels of {} to the model's {}.".format(*sizes))
        elif size and not card.pixel_size_nm:
            notes.add(f"{path} records no pixel size, so images are taken to have the right one.")
    model.check()
    if warning := check_values(path, card, [scan.section for scan in scans]):
        notes.add(warning)
    if notes and not quiet:
        print(*sorted(notes), sep="\n", file=sys.stderr)


def write_predictions(
    model: Model, scans: Sequence[Scan], output: Path, allowance: Allowance, *, quiet: bool
) -> list[Path]:
    """The writing half of `predict`."""
    folders = [output / head.name for head in model.card.structures] or [output]
    paths = {scan.name: [folder / f"{scan.name}.tif" for folder in folders] for scan in scans}
    _check_room(folders, scans)

    def write(scan: Scan, prediction: Prediction, mapper: Mapper) -> None:
        write_prediction(prediction, paths[scan.name], scan.pixel_size_nm, mapper)

    for_each_prediction("Predicting", model, scans, write, allowance, quiet=quiet)
    return [path for group in paths.values() for path in group]


def _check_room(folders: Sequence[Path], scans: Sequence[Scan]) -> None:
    """Stop if a prediction would replace an image, drawing or slide, or be taken for one."""
    stems = {scan.name.casefold() for scan in scans}
    sources = {file.resolve() for scan in scans for file in scan.files}
    for path in (path for folder in folders if folder.is_dir() for path in folder.iterdir()):
        namesake = stem_of(path).casefold() in stems and is_image(path)
        if namesake and (path.resolve() in sources or not is_untouched_prediction(path)):
            raise InputError(
                f"{path} has the name that a prediction would get, but it is an input, has been "
                "edited, or is no prediction. Choose another output folder, or move that file."
            )


def for_each_prediction(
    title: str,
    model: Model,
    scans: Sequence[Scan],
    use: Callable[[Scan, Prediction, Mapper], T],
    allowance: Allowance,
    *,
    quiet: bool,
) -> list[T]:
    """What `use` makes of each scan's prediction, given a way to spread tiles over the cores.

    Threads serve because decoding, the network and compression all release the interpreter's lock.
    """
    with (
        progress(title, 100 * len(scans), quiet=quiet) as advance,
        _pool(allowance.sections) as sections,
        _pool(allowance.threads) as tiles,
    ):

        def run(scan: Scan) -> T:
            size, ahead = scan.pixel_size_nm, allowance.read_ahead
            prediction = model.predict(scan.section, size, read_ahead=ahead)
            with _metered(tiles.map, len(prediction.tiles), advance) as mapper:
                return use(scan, prediction, mapper)

        return list(sections.map(run, scans))


@contextmanager
def _pool(threads: int) -> Iterator[ThreadPoolExecutor]:
    """A pool that drops its waiting work on an error or on Ctrl-C."""
    pool = ThreadPoolExecutor(threads)
    try:
        yield pool
    finally:
        pool.shutdown(cancel_futures=True)


@contextmanager
def _metered(mapper: Mapper, expected: int, advance: Callable[[], None]) -> Iterator[Mapper]:
    """A mapper that advances a hundred steps in all, as about `expected` results come in."""
    results = steps = 0

    def reach(step: int) -> None:
        nonlocal steps
        for _ in range(steps, step):
            advance()
        steps = step

    def metered(work: Callable[[object], object], items: Iterable[object]) -> Iterator[object]:
        nonlocal results
        for result in mapper(work, items):
            results += 1
            reach(min(99, 100 * results // expected))
            yield result

    yield metered
    reach(100)
