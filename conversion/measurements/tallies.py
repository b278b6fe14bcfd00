"""Each id's pixels in each section as it was scanned, in the whole and on each side."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from atlaspress.atlas.folder import AtlasFolder
from atlaspress.atlas.geometry import Array, FloatXYZ, index_to_nm
from atlaspress.atlas.manifest import Layer
from atlaspress.atlas.transforms import Transform, section_transform
from atlaspress.atlas.voxels import section_numbers_of
from atlaspress.conversion.connected import counted_out
from atlaspress.conversion.fingerprints import fingerprint
from atlaspress.conversion.measurements.dividers import Divider, Side
from atlaspress.conversion.runs import Runs, find_runs
from atlaspress.conversion.sections import Section, Series
from atlaspress.conversion.tasks import Task
from atlaspress.conversion.workshop import Workshop

_PIXELS_PER_TASK = 60_000_000
_BYTES_PER_PIXEL = 120  # held at worst, where every pixel differs from the one before
_PIXELS_PER_BAND = 4_000_000
_NODES_ACROSS = 128  # distances to a divider are computed on a grid, and interpolated


def scanned_planes(atlas: AtlasFolder, layer: Layer, series: Series) -> dict[int, int]:
    """The section number of each plane that was scanned and kept."""
    kept = set(series.sections) - set(layer.missing_sections)
    return {z: n for z, n in enumerate(section_numbers_of(atlas, layer)) if n in kept}


def tally_sections(
    atlas: AtlasFolder, layer: Layer, series: Series, sides: Sequence[Side], workshop: Workshop
) -> list[Array]:
    """For each side, uint64 rows of plane, id and pixels.

    Registration, which stretches sections, enters only to place the dividers.
    """
    planes = scanned_planes(atlas, layer, series)
    moved = layer.on_sections and any(sides)
    jobs = [
        (series.sections[n], z, section_transform(atlas, n) if moved else Transform())
        for z, n in planes.items()
    ]
    folder = workshop.folder("tallies", series, sides, layer.voxel_size_nm)
    size = max(1, _PIXELS_PER_TASK // (series.shape[0] * series.shape[1]))
    batches = (jobs[at : at + size] for at in range(0, len(jobs), size))
    band = min(_PIXELS_PER_BAND, workshop.task_memory // _BYTES_PER_PIXEL)
    work = partial(_tally, sides, layer.voxel_size_nm, band)
    tasks = (Task(partial(work, batch), folder / fingerprint(batch)) for batch in batches)
    done = workshop.run(f"Volumes of {layer.name}", tasks)
    return [np.concatenate(rows) for rows in zip(*done, strict=True)]


def _tally(
    sides: Sequence[Side],
    voxel_nm: FloatXYZ,
    band_pixels: int,
    jobs: Sequence[tuple[Section, int, Transform]],
) -> list[Array]:
    rows: list[list[Array]] = [[] for _ in sides]
    dividers = {id(divider): divider for side in sides for divider, _ in side}
    for section, z, transform in jobs:
        step, width = -(-max(section.shape[:2]) // _NODES_ACROSS), section.shape[1]
        grids = {
            key: _distance_grid(divider, section, z, transform, step, voxel_nm)
            for key, divider in dividers.items()
        }
        counts: list[list[tuple[Array, Array]]] = [[] for _ in sides]
        for band in section.box.tiles(max(1, band_pixels // width), width):
            runs = find_runs(section.read(band)[..., 0])
            runs = _between_nodes(runs, band.top, step) if grids else runs
            crossings = {key: _crossings(grid, runs, step) for key, grid in grids.items()}
            for found, side in zip(counts, sides, strict=True):
                start, stop = runs.start, runs.stop
                for divider, sign in side:
                    column, first_sign = crossings[id(divider)]
                    start = np.where(first_sign == sign, start, np.maximum(start, column))
                    stop = np.where(first_sign == sign, np.minimum(stop, column), stop)
                found.append(_summed(runs.ids, (stop - start).clip(0)))
        for own, found in zip(rows, counts, strict=True):
            labels, pixels = _summed(*map(np.concatenate, zip(*found, strict=True)))
            own.append(np.stack([np.full_like(pixels, z), labels, pixels], axis=1)[pixels > 0])
    return [np.concatenate(own) for own in rows]


def _summed(ids: Array, pixels: Array) -> tuple[Array, Array]:
    labels, places = np.unique(ids, return_inverse=True)
    return labels, np.bincount(places, pixels).astype(np.uint64)


def _distance_grid(
    divider: Divider, section: Section, z: int, transform: Transform, step: int, voxel_nm: FloatXYZ
) -> Array:
    y, x = np.mgrid[: section.shape[0] + step : step, : section.shape[1] + step : step]
    points = index_to_nm(np.stack([x, y, np.full_like(x, z)], axis=-1).reshape(-1, 3), voxel_nm)
    points[:, :2] = transform.to_atlas(points[:, :2])
    # Centres that lie on a plane all go to its second side, whatever the rounding.
    return divider.distances(points).reshape(x.shape) + 1e-3 * min(voxel_nm)


def _between_nodes(runs: Runs, top: int, step: int) -> Runs:
    """The runs of a band in the section's rows, cut at the columns of the grid's nodes."""
    first = runs.start // step
    run, place = counted_out((runs.stop - 1) // step - first + 1)
    left = (first[run] + place) * step
    start, stop = np.maximum(runs.start[run], left), np.minimum(runs.stop[run], left + step)
    return Runs(runs.ids[run], runs.row[run] + top, start, stop)


def _crossings(grid: Array, runs: Runs, step: int) -> tuple[Array, Array]:
    """Between the nodes around each run: the column where the sign changes, and the sign before."""
    (row, rest), node = np.divmod(runs.row, step), runs.start // step
    a, b = (
        grid[row, n] + rest / step * (grid[row + 1, n] - grid[row, n]) for n in (node, node + 1)
    )
    share = np.divide(a, a - b, out=np.ones_like(a), where=(a >= 0) != (b >= 0))
    return np.ceil((node + share) * step), np.where(a >= 0, 1, -1)
