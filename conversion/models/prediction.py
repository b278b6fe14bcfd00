"""Running a model on folders of images, outside any atlas."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

from atlaspress.atlas.errors import InputError
from atlaspress.atlas.units import format_length
from atlaspress.conversion.models.inputs import buffered
from atlaspress.conversion.models.scans import Folders, Scan, open_scans
from atlaspress.conversion.models.suitability import check_channels, check_values, shrink_for
from atlaspress.conversion.models.tiffs import Mapper, is_untouched_prediction, write_prediction
from atlaspress.conversion.models.tiler import Model, Prediction
from atlaspress.conversion.progress import progress
from atlaspress.conversion.tasks import available_cores

T = TypeVar("T")

_READ_AHEAD_BYTES = 700_000_000  # of all sections in progress together
_LARGE_PIXELS = 25_000_000  # such a section has enough tiles to keep every core busy


def predict(
    model: Path | str,
    images: Folders,
    out: Path | str,
    *,
    pixel_size: str | None = None,
    workers: int | None = None,
    quiet: bool = False,
) -> list[Path]:
    """Write a TIFF for each image: `out/<stem>.tif`, or `out/<structure>/<stem>.tif`.

    `images` is a folder, pattern or file, or a list with one for each channel. Earlier
    predictions are replaced, but no other file is. Gives the files that were written.
    """
    loaded, scans = Model(Path(model)), open_scans(images, pixel_size)
    check_scans(loaded, scans, quiet=quiet)
    return write_predictions(loaded, scans, Path(out), workers=workers, quiet=quiet)


def check_scans(model: Model, scans: Sequence[Scan], *, quiet: bool) -> None:
    """Stop if the model cannot give a right answer for every scan, and say what is doubtful."""
    path, card, notes = model.path, model.card, set()
    for scan in scans:
        section, size = scan.section, scan.pixel_size_nm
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
    model: Model, scans: Sequence[Scan], out: Path, *, workers: int | None, quiet: bool
) -> list[Path]:
    """The writing half of `predict`."""
    folders = [out / head.name for head in model.card.structures] or [out]
    paths = {scan.name: [folder / f"{scan.name}.tif" for folder in folders] for scan in scans}
    every = [path for group in paths.values() for path in group]
    sources = {file.resolve() for scan in scans for file in scan.files}
    for path in every:
        if path.exists() and (path.resolve() in sources or not is_untouched_prediction(path)):
            raise InputError(
                f"{path} would be overwritten, and it is an input, has been edited, or is not a "
                "prediction. Choose another output folder, or move that file."
            )

    def write(scan: Scan, prediction: Prediction, mapper: Mapper) -> None:
        write_prediction(prediction, paths[scan.name], scan.pixel_size_nm, mapper)

    for_each_prediction("Predicting", model, scans, write, workers=workers, quiet=quiet)
    return every


def for_each_prediction(
    title: str,
    model: Model,
    scans: Sequence[Scan],
    use: Callable[[Scan, Prediction, Mapper], T],
    *,
    workers: int | None,
    quiet: bool,
) -> list[T]:
    """What `use` makes of each scan's prediction, given a way to spread tiles over the cores.

    Threads serve because decoding, the network and compression all release the interpreter's lock.
    """
    workers = workers or available_cores()
    largest = max(scan.section.shape[0] * scan.section.shape[1] for scan in scans)
    at_once = min(workers, len(scans), max(1, 2 * _LARGE_PIXELS // largest))
    with (
        progress(title, 100 * len(scans), quiet=quiet) as advance,
        _pool(at_once) as sections,
        _pool(workers) as tiles,
    ):

        def run(scan: Scan) -> T:
            section = buffered(scan.section, _READ_AHEAD_BYTES // at_once)
            prediction = model.predict(section, scan.pixel_size_nm)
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
