"""Label volumes of known shapes, and their meshes."""

import numpy as np
import trimesh

from atlaspress.atlas.manifest import Structure
from atlaspress.atlas.meshes import Meshes
from atlaspress.atlas.precomputed import Volume
from atlaspress.conversion.meshes.stage import build_meshes
from atlaspress.conversion.pyramids.stage import build_labels
from tests.series import series_of


def centres(shape_zyx, voxel_xyz=(1, 1, 1)):
    """x, y and z of the voxel centres, from the corner of the volume, ready to broadcast."""
    z, y, x = np.ogrid[tuple(map(slice, shape_zyx))]
    return [(index + 0.5) * size for index, size in zip((x, y, z), voxel_xyz, strict=True)]


def ball(shape_zyx, centre_xyz, radius, voxel_xyz=(1, 1, 1)):
    offsets = (a - c for a, c in zip(centres(shape_zyx, voxel_xyz), centre_xyz, strict=True))
    return sum(offset**2 for offset in offsets) <= radius**2


def meshed(labels, workshop, voxel_nm=(1, 1, 1), parents=None):
    """The stored meshes of an array of ids, and its structures by id."""
    labels = labels.astype(np.uint8) if labels.dtype == bool else labels
    series = series_of(labels, "shapes", voxel_nm[:2], voxel_nm[2], labels=True)
    volume = Volume.open(workshop.root / build_labels(series, workshop, display=False).data)
    counts = dict(zip(*(a.tolist() for a in np.unique(labels, return_counts=True)), strict=True))
    parents = parents or {}
    structures = [
        Structure(id=i, name=str(i), voxels=counts.get(i, 0), parent=parents.get(i))
        for i in {*counts, *parents, *parents.values()} - {0}
    ]
    address, placed = build_meshes("shapes", volume, structures, workshop)
    return Meshes.open(workshop.root / address), {s.id: s for s in placed}


def solid(mesh):
    """The mesh as trimesh sees it, which must be closed and face outward."""
    body = trimesh.Trimesh(mesh.vertices, mesh.faces)
    assert body.is_volume
    return body
