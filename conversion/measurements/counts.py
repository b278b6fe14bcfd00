"""The table of totals: cells in a sheet of tissue, and volumes as numbers of spheres."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from atlaspress.atlas.errors import InputError
from atlaspress.atlas.hierarchy import find_structure
from atlaspress.atlas.spreadsheets import read_sheet
from atlaspress.atlas.voxels import NM_PER_MM
from atlaspress.conversion.measurements import stereology
from atlaspress.conversion.measurements.columns import unit_nm
from atlaspress.conversion.measurements.results import Table, rounded
from atlaspress.conversion.measurements.settings import Amount, Count, MeasurementSettings
from atlaspress.conversion.measurements.stereology import Estimate
from atlaspress.conversion.measurements.volumes import Sizes

_HEADER = ("name", "side", "quantity", "value", "standard_error", "low", "high", "interval")


def count_tables(settings: MeasurementSettings, sizes: Mapping[str, Sizes]) -> Iterator[Table]:
    """Each total, for the whole of its structure and for each side of each split."""
    rows: list[tuple[object, ...]] = []
    for name, count in settings.counts.items():
        per_mm = read_counts(count.table) if count.table else Estimate(*count.per_mm or (0, 0))
        rows += [(name, "", *row) for row in _density_rows(count, per_mm)]
        for side, volume in _volumes(count, sizes).items():
            rows += [(name, side, *row) for row in _total_rows(count, per_mm, volume)]
    for name, spheres in settings.spheres.items():
        for side, volume in _volumes(spheres, sizes).items():
            number = round(stereology.spheres_in(volume, spheres.diameter / NM_PER_MM))
            rows.append((name, side, "volume_mm3", rounded(volume, 7), "", "", "", ""))
            rows.append((name, side, "spheres", number, "", "", "", ""))
    if rows:
        note = "Errors are those of the counts and the thickness. Volumes are taken as exact."
        yield Table("counts.csv", "Counts", note, _HEADER, rows)


def read_counts(path: Path) -> Estimate:
    """The mean count per millimetre of a table with a row for each section."""
    columns = {"count": ("counts", "cells", "n"), "length_mm": ("length",)}
    sheet = read_sheet(path, columns)
    unit_mm, rates = unit_nm(sheet, "length_mm") / NM_PER_MM, []
    for row in sheet.rows:
        count, length = sheet.integer(row, "count"), sheet.number(row, "length_mm")
        if count < 0 or length <= 0:
            raise sheet.error(row, "count" if count < 0 else "length_mm", "must be positive.")
        if row.cells[0].strip().casefold() in ("total", "sum", "mean", "average"):
            raise InputError(f"{path}, line {row.line} is no section, but a summary. Delete it.")
        rates.append(count / (length * unit_mm))
    if len(rates) < 2:
        raise InputError(f"{path} needs the counts of two or more sections for an error. Add some.")
    return stereology.mean_of(rates)


def _volumes(amount: Amount, sizes: Mapping[str, Sizes]) -> dict[str, float]:
    if amount.structure is None:
        return {"": amount.volume_mm3 or 0.0}
    known = {name: layer_sizes.layer.structures for name, layer_sizes in sizes.items()}
    layer, structure = find_structure(known, amount.structure)
    index, measured = known[layer].index(structure), sizes[layer]
    return {side: float(measured.volumes_mm3(side)[index]) for side in measured.sides}


def _terms(count: Count, per_mm: Estimate) -> tuple[Estimate, Estimate]:
    """Corrected cells per square millimetre of the sheet, and its thickness in millimetres."""
    share = stereology.abercrombie(count.section_thickness, count.nucleus or 0)
    per_mm2 = per_mm.times(share * NM_PER_MM / count.section_thickness)
    return per_mm2, Estimate(*count.thickness).times(1 / NM_PER_MM)


def _density_rows(count: Count, per_mm: Estimate) -> Iterator[tuple[object, ...]]:
    per_mm2, thickness = _terms(count, per_mm)
    corrected = per_mm2.times(count.section_thickness / NM_PER_MM)
    fieller = stereology.fieller_interval(per_mm2, thickness, count.confidence)
    yield _row("per_mm", corrected, corrected.interval(count.confidence), count, "normal")
    yield _row("density_per_mm3", stereology.ratio(per_mm2, thickness), fieller, count, "Fieller")


def _total_rows(count: Count, per_mm: Estimate, volume: float) -> Iterator[tuple[object, ...]]:
    per_mm2, thickness = _terms(count, per_mm)
    total = stereology.ratio(per_mm2, thickness).times(volume)
    area = stereology.ratio(Estimate(volume), thickness)
    yield "volume_mm3", rounded(volume, 7), "", "", "", ""
    yield _row("area_mm2", area, area.interval(count.confidence), count, "delta method")
    yield _row("total", total, total.interval(count.confidence), count, "delta method")


def _row(
    quantity: str, estimate: Estimate, interval: tuple[float, float], count: Count, method: str
) -> tuple[object, ...]:
    values = (*estimate, *interval)
    shown = (round(v) if quantity == "total" else rounded(v, 6) for v in values)
    return quantity, *shown, f"{100 * count.confidence:g}%, {method}"
