"""The stage that makes layers from other layers by a model."""

import math
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from atlaspress.atlas.checksums import checksum
from atlaspress.atlas.errors import InputError
from atlaspress.atlas.geometry import Array
from atlaspress.atlas.manifest import Structure
from atlaspress.conversion.fingerprints import fingerprint
from atlaspress.conversion.models.card import Card, read_card
from atlaspress.conversion.models.inputs import stacked
from atlaspress.conversion.models.memory import Allowance, Demand, demand_of
from atlaspress.conversion.models.resampling import resampled, scaled_shape
from atlaspress.conversion.models.seams import round_up
from atlaspress.conversion.models.suitability import (
    PixelSize,
    check_channels,
    check_values,
    same_size,
    shrink_for,
)
from atlaspress.conversion.models.tiffs import write_prediction
from atlaspress.conversion.models.tiler import Model
from atlaspress.conversion.sections import Box, Section, Series
from atlaspress.conversion.series.files import open_image
from atlaspress.conversion.tasks import Task
from atlaspress.conversion.workshop import Workshop

_PIXELS_A_TASK = 25_000_000  # enough to pay for loading the model, which no worker keeps

_Job = tuple[Section, Path]  # with the stem of its files


def check_model(path: Path, inputs: Sequence[Series], *, labels: bool) -> None:
    """Stop if a model is of the wrong kind for its layer or does not suit these inputs."""
    card = read_card(path)
    if labels != (card.kind == "segmenter"):
        table = "images" if labels else "labels"
        raise InputError(f"{path} is a {card.kind}. Move its layer under [{table}] in the recipe.")
    _check_inputs(path, card, inputs)


def apply_model(
    name: str, path: Path, inputs: Sequence[Series], workshop: Workshop
) -> list[Series]:
    """A stain's one series, or a segmenter's series of 0 and 1 for each structure.

    They lie on the pixels of the first input, on those sections that every input has.
    """
    card = read_card(path)
    sections = _check_inputs(path, card, inputs)
    if lacking := sorted({n for series in inputs for n in series.sections} - set(sections)):
        listed = ", ".join(map(str, lacking[:10])) + ", …" * (len(lacking) > 10)
        workshop.say(f"{name}: left out sections that lack a channel: {listed}")
    stamp, size = fingerprint(checksum(path)), inputs[0].pixel_size_nm
    folder = workshop.folder("model", stamp, size, [series.name for series in inputs])
    keys = {number: fingerprint(stamp, size, section) for number, section in sections.items()}
    # One key serves all sections that are alike, and only one task may own its files.
    unique = {keys[number]: section for number, section in sections.items()}
    _forget_others(folder, set(unique))

    trial = partial(_try_model, path.absolute(), list(sections.values()), size)
    record = folder / f"{fingerprint(keys)}.trial"
    [(warning, demand)] = workshop.run(f"Trying the model for {name}", [Task(trial, record)])
    if warning:
        workshop.say(f"{name}: {warning}")
    jobs = [(section, folder / key) for key, section in unique.items()]
    if waiting := [job for job in jobs if not job[1].with_suffix(".done").exists()]:
        _run_all(name, path.absolute(), size, waiting, demand, workshop)
    return _series(name, card, inputs[0], {n: folder / key for n, key in keys.items()})


@dataclass(frozen=True, kw_only=True)
class _StoredSection(Section):
    """A prediction in the cache, which is opened only when it is read."""

    path: Path
    mask: bool

    def read_inside(self, box: Box) -> Array:
        pixels = open_image(self.path).read(box)
        return (pixels > 0).view(np.uint8) if self.mask else pixels


def _check_inputs(path: Path, card: Card, inputs: Sequence[Series]) -> dict[int, Section]:
    """The sections that all inputs have, with their channels stacked on the first one's pixels."""
    first, what = inputs[0], " and ".join(f"'{series.name}'" for series in inputs)
    names = [n for s in inputs for n in (s.channel_names if s.channels > 1 else (s.name,))]
    check_channels(path, card, names, sum(series.channels for series in inputs), what)
    shrink_for(path, card, first.pixel_size_nm, what)
    numbers = [n for n in first.sections if all(n in series.sections for series in inputs)]
    if not numbers or not all(first.lies_with(series) for series in inputs):
        raise InputError(f"{what} do not lie on the same sections, so {path} cannot combine them.")
    return {n: stacked([_on_pixels_of(first, series, n) for series in inputs]) for n in numbers}


def _on_pixels_of(first: Series, series: Series, number: int) -> Section:
    section, shape = series.sections[number], first.sections[number].shape[:2]
    if series.pixel_size_nm == first.pixel_size_nm:
        return section
    across, down = np.divide(first.pixel_size_nm, series.pixel_size_nm).tolist()
    fits = same_size(scaled_shape(section, (across, down)), shape)
    return resampled(section, shape) if fits else section


def _forget_others(folder: Path, keys: set[str]) -> None:
    """Delete the predictions of sections that have since changed, each record before its files."""
    stale = [
        p for p in folder.iterdir() if p.suffix != ".trial" and p.name.split(".")[0] not in keys
    ]
    for path in sorted(stale, key=lambda path: path.suffix != ".done"):
        path.unlink(missing_ok=True)


def _try_model(
    path: Path, sections: Sequence[Section], size: PixelSize
) -> tuple[str | None, Demand]:
    model = Model(path)
    model.check()
    warning = check_values(path, model.card, sections)
    return warning, demand_of(model, ((section, size) for section in sections))


def _files(card: Card, stem: Path) -> list[Path]:
    return [stem.with_suffix(f".{index}.tif") for index in range(len(card.structures) or 1)]


def _run_all(
    name: str, path: Path, size: PixelSize, jobs: Sequence[_Job], demand: Demand, workshop: Workshop
) -> None:
    at_once, memory = workshop.share_out(len(jobs), demand.least, f"The model of '{name}'")
    run = partial(_run, path, size, demand.within(memory, workshop.workers // at_once))
    pixels = sum(math.prod(section.shape[:2]) for section, _ in jobs)
    count = min(len(jobs), round_up(math.ceil(pixels / _PIXELS_A_TASK), at_once))
    tasks = (Task(partial(run, jobs[first::count])) for first in range(count))
    workshop.run(f"Running the model for {name}", tasks, memory=memory)


def _run(path: Path, size: PixelSize, allowance: Allowance, jobs: Sequence[_Job]) -> None:
    model = Model(path)
    with ThreadPoolExecutor(allowance.threads) as pool:
        for section, stem in jobs:
            prediction = model.predict(section, size, read_ahead=allowance.read_ahead, black=True)
            write = partial(write_prediction, prediction, _files(model.card, stem), size, pool.map)
            Task(write, stem.with_suffix(".done"))()
            del prediction, write  # with what was read ahead, before the next section is surveyed


def _series(name: str, card: Card, like: Series, stems: dict[int, Path]) -> list[Series]:
    masks = card.kind == "segmenter"
    channels = 1 if masks else len(card.background)
    files = {number: _files(card, stem) for number, stem in stems.items()}

    def stored(index: int) -> Series:
        sections = {
            number: _StoredSection(
                path=paths[index],
                mask=masks,
                shape=(*like.sections[number].shape[:2], channels),
                dtype=np.dtype(np.uint8),
                stamp=paths[index].stem,
                origin=f"{name}, section {number}",
            )
            for number, paths in files.items()
        }
        return replace(
            like,
            name=name,
            sections=sections,
            labels=masks,
            rgb=channels == 3,
            channel_names=(),
            structures=(),
        )

    return [
        replace(
            stored(index),
            name=f"{name}/{head.name}",
            structures=(
                Structure(
                    id=1,
                    name=head.title or head.name,
                    color=head.color,
                    description=head.description,
                ),
            ),
        )
        for index, head in enumerate(card.structures)
    ] or [stored(0)]
