"""Surface areas, from the finest level of the meshes."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from atlaspress.atlas.folder import AtlasFolder
from atlaspress.atlas.geometry import Array, Floats
from atlaspress.atlas.manifest import Layer
from atlaspress.atlas.meshes import Mesh, Meshes
from atlaspress.atlas.voxels import NM_TO_MM, layer_to_world
from atlaspress.conversion.measurements.dividers import Side
from atlaspress.conversion.tasks import Task
from atlaspress.conversion.workshop import Workshop

_LEAST_PER_TASK = 64


class Surface(NamedTuple):
    """The surface of one structure."""

    areas_mm2: list[float]  # on each side
    planes: Array  # those that it crosses
    outlines: Array  # the length of its outline in each, in proportion


def measure_surfaces(
    atlas: AtlasFolder, layer: Layer, sides: Sequence[Side], workshop: Workshop
) -> list[Surface]:
    """One for each of the layer's structures, with its children."""
    meshes = Meshes.open(atlas.path / str(layer.meshes))
    ids = [structure.mesh_id or structure.id for structure in layer.structures]
    to_mm = NM_TO_MM @ layer_to_world(layer)
    folder = workshop.folder("areas", layer.meshes, ids, to_mm, sides)
    size = max(_LEAST_PER_TASK, len(ids) // 200)
    work = partial(_surfaces, meshes, to_mm, sides, layer.voxel_size_nm[2], layer.size_xyz[2])
    tasks = (
        Task(partial(work, ids[a : a + size]), folder / str(a)) for a in range(0, len(ids), size)
    )
    return [surface for batch in workshop.run(f"Areas of {layer.name}", tasks) for surface in batch]


def _surfaces(
    meshes: Meshes,
    to_mm: Floats,
    sides: Sequence[Side],
    spacing_nm: float,
    depth: int,
    ids: Sequence[int],
) -> list[Surface]:
    surfaces = []
    for mesh_id in ids:
        totals, outlines = np.zeros(len(sides)), np.zeros(depth)
        for fragment in meshes.fragments(mesh_id):
            areas = np.linalg.norm(fragment.moved(to_mm).area_vectors(), axis=1)
            totals += [(areas * _shares(fragment, side)).sum() for side in sides]
            outlines += _outlines(fragment, spacing_nm, depth)
        planes = np.flatnonzero(outlines > 1e-9 * outlines.max())
        surfaces.append(Surface(totals.tolist(), planes, outlines[planes]))
    return surfaces


def _shares(mesh: Mesh, side: Side) -> Array:
    """How much of each face lies on a side."""
    shares = np.ones(len(mesh.faces))
    for divider, sign in side:
        low, middle, high = np.sort(sign * divider.distances(mesh.vertices)[mesh.faces], axis=1).T
        with np.errstate(divide="ignore", invalid="ignore"):
            tip = high**2 / ((high - low) * (high - middle))
            base = 1 - low**2 / ((high - low) * (middle - low))
        shares *= np.select([high <= 0, low >= 0, middle <= 0], [0, 1, tip], base)
    return shares


def _outlines(mesh: Mesh, spacing_nm: float, depth: int) -> Array:
    """Each face's upright area, spread evenly over the planes that it spans."""
    upright = np.hypot(*mesh.area_vectors()[:, :2].T)
    heights = mesh.vertices[:, 2][mesh.faces] / spacing_nm
    first = np.floor(heights.min(axis=1)).clip(0, depth - 1).astype(int)
    stop = np.ceil(heights.max(axis=1)).clip(first + 1, depth).astype(int)
    each = upright / (stop - first)
    steps = np.bincount(first, each, depth + 1) - np.bincount(stop, each, depth + 1)
    return np.cumsum(steps)[:depth]
