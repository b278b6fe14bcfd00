"""The bootstrap loop: which sections to draw next, with drafts to correct."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from atlaspress.atlas.errors import InputError
from atlaspress.atlas.files import replacing
from atlaspress.atlas.geometry import Array
from atlaspress.atlas.spreadsheets import write_csv
from atlaspress.conversion.models.memory import Allowance
from atlaspress.conversion.models.prediction import (
    allowance_for,
    check_scans,
    for_each_prediction,
    write_predictions,
)
from atlaspress.conversion.models.scans import Folders, Scan, as_paths, open_scans
from atlaspress.conversion.models.tiffs import Mapper
from atlaspress.conversion.models.tiler import TILE_MULTIPLE, Model, Prediction
from atlaspress.conversion.sections import Box
from atlaspress.conversion.segmentation.outlines import write_geojson
from atlaspress.conversion.segmentation.ranking import disagreement, uncertainty
from atlaspress.conversion.segmentation.truth import open_drawings
from atlaspress.conversion.series.files import is_clutter, open_image
from atlaspress.conversion.series.numbering import number_files

_CELLS = 24  # about this many across the largest section
_DOUBTFUL = 0.05  # lower probabilities, summed over a whole slide, would drown the rest


@dataclass(frozen=True)
class Suggestion:
    """A section that is yet to be drawn. Both measures are from 0 to 1, and higher is worse."""

    section: str
    uncertainty: float
    disagreement: float
    worst_structure: str


def suggest_sections(
    model: Path | str,
    images: Folders,
    output: Path | str,
    *,
    masks: Folders = (),
    table: Path | str | None = None,
    count: int = 4,
    pixel_size: str | None = None,
    workers: int | None = None,
    quiet: bool = False,
) -> list[Suggestion]:
    """Rank the sections that `masks` leaves undrawn, worst first, and draft the first `count`.

    The new folder `output` gets `ranking.csv`, `masks/<structure>/` and `qupath/`.
    """
    output, loaded = Path(output), Model(Path(model))
    if loaded.card.kind != "segmenter":
        raise InputError(f"{model} is a stain. Give a segmenter.")
    if output.exists() and not all(map(is_clutter, output.iterdir())):
        raise InputError(
            f"{output} is not empty, and may hold your corrections. Choose a new folder."
        )
    scans, names = open_scans(images, pixel_size), [head.name for head in loaded.card.structures]
    check_scans(loaded, scans, quiet=quiet)
    drawings = open_drawings(as_paths(masks), scans, table) if masks else {}
    undrawn = np.array([[scan.name not in drawings.get(n, ()) for n in names] for scan in scans])
    if not undrawn.any():
        raise InputError("Every structure is drawn on every section. Give more images.")
    side = max(max(scan.section.shape[:2]) for scan in scans)
    allowance = allowance_for(loaded, scans, workers)
    measured = for_each_prediction(
        "Examining sections", loaded, scans, partial(_measure, side), allowance, quiet=quiet
    )
    ranked = _rank(scans, names, measured, undrawn)
    _write_ranking(output / "ranking.csv", ranked)
    for suggestion in ranked[:count]:
        index = next(i for i, scan in enumerate(scans) if scan.name == suggestion.section)
        _write_draft(loaded, scans[index], undrawn[index], output, allowance)
    return ranked


def _measure(side: int, scan: Scan, prediction: Prediction, mapper: Mapper) -> tuple[Array, Array]:
    """Each structure's pixels in each cell, and its sums of probability: all, and in its mask."""
    cell = min(TILE_MULTIPLE, 2 ** int(np.log2(max(1, side / _CELLS))))
    cells, heads = -(-side // cell), prediction.card.structures
    coverage = np.zeros((len(heads), cells, cells), np.float32)

    def measure(tile: Box) -> list[tuple[float, float]]:
        scores, sums = prediction.scores.read(tile), []
        for index, head in enumerate(heads):
            chance = scores[..., index]
            counts = mask = chance > head.threshold
            for axis in (0, 1):
                counts = np.add.reduceat(counts, range(0, tile.shape[axis], cell), axis, np.int32)
            corner = coverage[index, tile.top // cell :, tile.left // cell :]
            corner[: counts.shape[0], : counts.shape[1]] = counts
            sums.append((chance[mask | (chance > _DOUBTFUL)].sum(), chance[mask].sum()))
        return sums

    sums = sum(map(np.array, mapper(measure, prediction.needed_tiles())), np.zeros((len(heads), 2)))
    return coverage.reshape(len(heads), -1), sums


def _rank(
    scans: Sequence[Scan],
    names: Sequence[str],
    measured: Sequence[tuple[Array, Array]],
    undrawn: Array,
) -> list[Suggestion]:
    coverage, sums = (np.stack(arrays) for arrays in zip(*measured, strict=True))
    doubt = uncertainty(coverage.sum(axis=2), sums[..., 0], sums[..., 1])
    conflict = disagreement(coverage, _numbers(scans))
    worst = np.where(undrawn, doubt + conflict, -1).argmax(axis=1)
    suggestions = [
        Suggestion(
            section=scan.name,
            uncertainty=float(doubt[index, lacking].mean()),
            disagreement=float(conflict[index, lacking].mean()),
            worst_structure=names[int(worst[index])],
        )
        for index, (scan, lacking) in enumerate(zip(scans, undrawn, strict=True))
        if lacking.any()
    ]
    return sorted(suggestions, key=lambda one: -one.uncertainty - one.disagreement)


def _numbers(scans: Sequence[Scan]) -> list[int]:
    """Section numbers as a build would read them, or else the order of the names."""
    try:
        numbers = {path: n for n, path in number_files([scan.files[0] for scan in scans]).items()}
    except InputError:
        return list(range(len(scans)))
    return [numbers[scan.files[0]] for scan in scans]


def _write_ranking(path: Path, ranked: Sequence[Suggestion]) -> None:
    header = ["rank", "section", "uncertainty", "disagreement", "worst_structure"]
    rows = [
        [rank, s.section, round(s.uncertainty, 4), round(s.disagreement, 4), s.worst_structure]
        for rank, s in enumerate(ranked, 1)
    ]
    with replacing(path) as unfinished, unfinished.open("w", encoding="utf-8", newline="") as file:
        write_csv(file, header, rows)


def _write_draft(
    model: Model, scan: Scan, wanted: Array, output: Path, allowance: Allowance
) -> None:
    """Drafts of only the `wanted` structures, so that none competes with a drawing."""
    paths = write_predictions(model, [scan], output / "masks", allowance, quiet=True)
    masks = {}
    for head, path, keep in zip(model.card.structures, paths, wanted, strict=True):
        if keep:
            masks[head.name] = open_image(path)
        else:
            path.unlink()
    write_geojson(output / "qupath" / f"{scan.name}.geojson", masks)
