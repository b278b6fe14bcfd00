"""The tables and plots of volumes, areas, sides and interleaved sampling."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np

from atlaspress.atlas.geometry import Array, Floats
from atlaspress.conversion.measurements.results import Plot, Result, Table, rounded
from atlaspress.conversion.measurements.volumes import Sizes
from atlaspress.conversion.reports import plots

_PLOTTED_VOLUMES, _PLOTTED_LINES = 20, 8
_EXACT_DIGITS = 12
_SAMPLING_AXES = "One section in", "Error of the volume (%)"


def size_reports(layers: Sequence[Sizes], sampling: Sequence[int]) -> Iterator[Result]:
    """The table of volumes comes first, even if it is empty."""
    yield _volume_table(layers)
    if any(len(sizes.sides) > 1 for sizes in layers):
        yield _side_table(layers)
    leaves = _largest(layers)
    if len(leaves) > 1:
        yield _volume_plot(leaves[:_PLOTTED_VOLUMES], len(leaves))
    rates = [n for n in sorted(set(sampling)) if any(2 * n <= len(s.planes) for s in layers)]
    if rates:
        yield _sampling_table(layers, rates)
        yield _sampling_plot(leaves[:_PLOTTED_LINES], rates)


def _sampling_errors(sizes: Sizes, measure: Callable[[Array], Floats], rate: int) -> Floats:
    """The RMS and the worst error in percent, `(2, structures)`, over every first section.

    They are NaN where there are too few sections.
    """
    whole = measure(sizes.planes)
    if 2 * rate > len(sizes.planes):
        return np.full((2, len(whole)), np.nan)
    estimates = np.array([measure(sizes.planes[first::rate]) for first in range(rate)])
    errors = 100 * np.abs(estimates - whole) / np.where(whole > 0, whole, np.nan)
    return np.array([np.sqrt(np.mean(errors**2, axis=0)), errors.max(axis=0)])


def _volume_table(layers: Sequence[Sizes]) -> Table:
    rows = [
        (
            sizes.layer.name,
            structure.id,
            structure.name,
            rounded(volume, _EXACT_DIGITS),
            rounded(area),
            "" if structure.parent is None else structure.parent,
            rounded(voxels * sizes.voxel_mm3, _EXACT_DIGITS),
            int(voxels) if voxels.is_integer() else float(voxels),
        )
        for sizes in layers
        for structure, volume, area, voxels in zip(
            sizes.layer.structures,
            sizes.volumes_mm3(),
            sizes.areas_mm2(),
            sizes.own_voxels(),
            strict=True,
        )
    ]
    header = "layer id name volume_mm3 area_mm2 parent own_volume_mm3 own_voxels"
    note = (
        "Volumes are counted on the labels as scanned, with missing sections interpolated. "
        "Areas are those of the smooth surfaces. Both include a structure's children."
    )
    return Table("volumes.csv", "Volumes and areas", note, header.split(), rows)


def _side_table(layers: Sequence[Sizes]) -> Table:
    rows: list[tuple[object, ...]] = []
    for sizes in layers:
        measures = [(s, sizes.volumes_mm3(s), sizes.areas_mm2(s)) for s in sizes.sides[1:]]
        rows += [
            (sizes.layer.name, s.id, s.name, side, rounded(v[i], _EXACT_DIGITS), rounded(a[i]))
            for i, s in enumerate(sizes.layer.structures)
            for side, v, a in measures
        ]
    header = ("layer", "id", "name", "side", "volume_mm3", "area_mm2")
    return Table("sides.csv", "Sides", "Areas leave out the face of the cut.", header, rows)


def _sampling_table(layers: Sequence[Sizes], rates: Sequence[int]) -> Table:
    rows: list[tuple[object, ...]] = []
    for sizes in layers:
        measures: dict[str, Callable[[Array], Floats]] = {
            f"volume {side}".strip(): partial(sizes.volumes_mm3, side) for side in sizes.sides
        }
        errors = {
            name: np.vstack([_sampling_errors(sizes, measure, rate) for rate in rates]).T.round(2)
            for name, measure in (measures | {"area": sizes.outlines}).items()
        }
        rows += [
            (sizes.layer.name, s.id, s.name, name, *map(_blank_if_nan, table[i].tolist()))
            for i, s in enumerate(sizes.layer.structures)
            for name, table in errors.items()
        ]
    columns = [f"{kind}_percent_1_in_{rate}" for rate in rates for kind in ("error", "worst")]
    note = (
        "How far each measure moves if only every nth section is used: the root mean square and "
        "the worst case, over every choice of the first section. Totals of cells and spheres "
        "move as their volumes do."
    )
    header = ("layer", "id", "name", "measure", *columns)
    return Table("sampling.csv", "Interleaved sampling", note, header, rows)


def _blank_if_nan(value: float) -> float | str:
    return "" if math.isnan(value) else value


def _largest(layers: Sequence[Sizes]) -> list[tuple[float, Sizes, int]]:
    """The volume, layer and place of each structure that has no children, the largest first."""
    found = []
    for sizes in layers:
        parents = {structure.parent for structure in sizes.layer.structures}
        pairs = enumerate(zip(sizes.layer.structures, sizes.volumes_mm3().tolist(), strict=True))
        found += [(volume, sizes, i) for i, (s, volume) in pairs if s.id not in parents]
    return sorted(found, key=lambda item: -item[0])


def _volume_plot(largest: Sequence[tuple[float, Sizes, int]], among: int) -> Plot:
    unit, factor = ("mm³", 1.0) if largest[0][0] >= 1e-3 else ("µm³", 1e9)
    bars = [
        plots.Marks.of(sizes.layer.structures[i], [volume * factor]) for volume, sizes, i in largest
    ]
    note = f"The largest {len(bars)} of {among:,} structures." if among > len(bars) else ""
    return Plot("volumes.svg", "Volumes", note, plots.bars(bars, f"Volume ({unit})").encode())


def _sampling_plot(largest: Sequence[tuple[float, Sizes, int]], rates: Sequence[int]) -> Plot:
    layers = {sizes.layer.name: sizes for _, sizes, _ in largest}
    errors = {
        name: np.array([_sampling_errors(s, partial(s.volumes_mm3, ""), n)[0] for n in rates])
        for name, s in layers.items()
    }
    lines = [
        plots.Marks.of(sizes.layer.structures[i], [0, *errors[sizes.layer.name][:, i]])
        for _, sizes, i in largest
    ]
    content = plots.lines([([1, *rates], line) for line in lines], *_SAMPLING_AXES).encode()
    note = "The root mean square error, for the largest structures."
    return Plot("sampling.svg", "Interleaved sampling", note, content)
