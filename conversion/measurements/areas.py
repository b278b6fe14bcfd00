"""Surface areas, from the finest level of the meshes."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from atlaspress.atlas.geometry import Array, Floats
from atlaspress.atlas.meshes import Mesh, Meshes
from atlaspress.atlas.voxels import NM_TO_MM, layer_to_world
from atlaspress.conversion.fingerprints import fingerprint
from atlaspress.conversion.measurements.dividers import Side
from atlaspress.conversion.tasks import Task

if TYPE_CHECKING:  # workers are spared the import of pydantic
    from atlaspress.atlas.folder import AtlasFolder
    from atlaspress.atlas.manifest import Layer
    from atlaspress.conversion.workshop import Workshop


class Surface(NamedTuple):
    """The surface of one structure."""

    areas_mm2: list[float]  # on each side
    planes: Array  # those that it crosses
    outlines: Array  # the length of its outline in each, in proportion


def measure_surfaces(
    atlas: "AtlasFolder", layer: "Layer", sides: Sequence[Side], workshop: "Workshop"
) -> list[Surface]:
    """One for each of the layer's structures, with its children."""
    if layer.meshes is None:
        return [Surface([0.0] * len(sides), np.zeros(0, np.int32), np.zeros(0))]
    meshes = Meshes.open(atlas.path / layer.meshes)
    ids = [structure.mesh_id or structure.id for structure in layer.structures]
    to_mm = NM_TO_MM @ layer_to_world(layer)
    folder = workshop.folder("areas", layer.meshes, to_mm, sides)
    size = -(-len(ids) // (2 * workshop.workers))
    work = partial(_surfaces, meshes, to_mm, sides, layer.voxel_size_nm[2], layer.size_xyz[2])
    batches = (ids[at : at + size] for at in range(0, len(ids), size))
    tasks = (Task(partial(work, batch), folder / fingerprint(batch)) for batch in batches)
    return [surface for batch in workshop.run(f"Areas of {layer.name}", tasks) for surface in batch]


def _surfaces(
    meshes: Meshes,
    to_mm: Floats,
    sides: Sequence[Side],
    spacing_nm: float,
    depth: int,
    ids: Sequence[int],
) -> list[Surface]:
    surfaces, linear = [], to_mm[:3, :3]
    to_mm2 = np.linalg.det(linear) * np.linalg.inv(linear)  # how area vectors are transformed
    for mesh_id in ids:
        totals, outlines = np.zeros(len(sides)), np.zeros(depth)
        for fragment in meshes.fragments(mesh_id):
            vectors = fragment.area_vectors()
            areas = np.linalg.norm(vectors @ to_mm2, axis=1)
            totals += [(areas * _shares(fragment, side)).sum() for side in sides]
            heights = fragment.vertices[:, 2][np.ascontiguousarray(fragment.faces.T)] / spacing_nm
            outlines += _outlines(np.hypot(*vectors[:, :2].T), heights, depth)
        planes = np.flatnonzero(outlines > 1e-9 * outlines.max())
        surfaces.append(Surface(totals.tolist(), planes.astype(np.int32), outlines[planes]))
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


def _outlines(upright: Array, heights: Array, depth: int) -> Array:
    """Each face's upright area, spread evenly over the planes that its three corners span."""
    first = np.floor(heights.min(axis=0)).clip(0, depth - 1).astype(int)
    stop = np.ceil(heights.max(axis=0)).clip(first + 1, depth).astype(int)
    each = upright / (stop - first)
    steps = np.bincount(first, each, depth + 1) - np.bincount(stop, each, depth + 1)
    return np.cumsum(steps)[:depth]
