"""Each id's pixels in each section as it was scanned, in the whole and on each side."""

from collections import Counter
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
from atlaspress.conversion.pyramids.feeds import count_ids
from atlaspress.conversion.sections import Box, Section, Series
from atlaspress.conversion.tasks import Task
from atlaspress.conversion.workshop import Workshop

Tally = list[Counter[int]]  # one for each side

_PIXELS_PER_TASK = 60_000_000
_PIXELS_PER_BAND = 4_000_000
_NODES_ACROSS = 128  # distances to a divider are computed on a grid, and interpolated


def scanned_planes(atlas: AtlasFolder, layer: Layer, series: Series) -> dict[int, int]:
    """The section number of each plane that was scanned and kept."""
    kept = set(series.sections) - set(layer.missing_sections)
    return {z: n for z, n in enumerate(section_numbers_of(atlas, layer)) if n in kept}


def tally_sections(
    atlas: AtlasFolder, layer: Layer, series: Series, sides: Sequence[Side], workshop: Workshop
) -> dict[int, Tally]:
    """By plane. Registration, which stretches sections, enters only to place the dividers."""
    planes = scanned_planes(atlas, layer, series)
    moved = layer.on_sections and len(sides) > 1
    jobs = [
        (series.sections[n], z, section_transform(atlas, n) if moved else Transform())
        for z, n in planes.items()
    ]
    folder = workshop.folder("tallies", series, sides, layer.voxel_size_nm)
    size = max(1, _PIXELS_PER_TASK // (series.shape[0] * series.shape[1]))
    batches = (jobs[at : at + size] for at in range(0, len(jobs), size))
    tasks = (
        Task(partial(_tally, batch, sides, layer.voxel_size_nm), folder / fingerprint(batch))
        for batch in batches
    )
    done = workshop.run(f"Volumes of {layer.name}", tasks)
    return dict(zip(planes, (tally for batch in done for tally in batch), strict=True))


def _tally(
    jobs: Sequence[tuple[Section, int, Transform]], sides: Sequence[Side], voxel_nm: FloatXYZ
) -> list[Tally]:
    tallies = []
    for section, z, transform in jobs:
        step = -(-max(section.shape[:2]) // _NODES_ACROSS)
        dividers = {id(divider): divider for side in sides for divider, _ in side}
        grids = {
            key: _distance_grid(divider, section, z, transform, step, voxel_nm)
            for key, divider in dividers.items()
        }
        tally: Tally = [Counter() for _ in sides]
        for band in section.box.tiles(
            max(1, _PIXELS_PER_BAND // section.shape[1]), section.shape[1]
        ):
            ids = section.read(band)[..., 0]
            second = {key: _interpolated(grid, band, step) >= 0 for key, grid in grids.items()}
            for counts, side in zip(tally, sides, strict=True):
                kept = ids
                for divider, sign in side:
                    kept = kept * (second[id(divider)] == (sign > 0))
                counts.update(count_ids(kept[..., None]))
        tallies.append(tally)
    return tallies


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
