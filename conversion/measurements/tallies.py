"""Each id's pixels in each section as it was scanned, in the whole and on each side."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from atlaspress.atlas.folder import AtlasFolder
from atlaspress.atlas.geometry import Array, FloatXYZ, index_to_nm
from atlaspress.atlas.manifest import Layer
from atlaspress.atlas.transforms import Transform, section_transform
from atlaspress.atlas.voxels import section_numbers_of
from atlaspress.conversion.fingerprints import fingerprint
from atlaspress.conversion.measurements.dividers import Divider, Side
from atlaspress.conversion.runs import find_runs
from atlaspress.conversion.sections import Box, Section, Series
from atlaspress.conversion.tasks import Task
from atlaspress.conversion.workshop import Workshop

_PIXELS_PER_TASK = 60_000_000
_BYTES_PER_PIXEL = 60  # held at worst, where every pixel differs from the one before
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
            ids = section.read(band)[..., 0]
            second = {key: _interpolated(grid, band, step) >= 0 for key, grid in grids.items()}
            for found, side in zip(counts, sides, strict=True):
                kept = ids
                for divider, sign in side:
                    kept = kept * (second[id(divider)] == (sign > 0))
                runs = find_runs(kept)
                found.append(_summed(runs.ids, runs.stop - runs.start))
        for own, found in zip(rows, counts, strict=True):
            labels, pixels = _summed(*map(np.concatenate, zip(*found, strict=True)))
            own.append(np.stack([np.full_like(pixels, z), labels, pixels], axis=1))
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
    return divider.distances(points).reshape(x.shape).astype(np.float32)


def _interpolated(grid: Array, band: Box, step: int) -> Array:
    for span in band.slices:
        node, rest = np.divmod(np.arange(span.start, span.stop), step)
        share = (rest / step).astype(np.float32)[:, None]
        grid = (grid[node] * (1 - share) + grid[node + 1] * share).T
    return grid
