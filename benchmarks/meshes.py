"""Labels with meshes beside igneous with cloud-volume: time, memory, closedness and error.

The error is the distance from points of the labels' surface, at full resolution, to the mesh. Each
tool's meshes are first moved by their median offset, so that no half-voxel convention counts.
"""

import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import tifffile
import trimesh
from cloudvolume import CloudVolume
from scipy.spatial import KDTree

from atlaspress.atlas.geometry import Array, index_to_nm
from benchmarks.stack import REGIONS, VOXEL_SIZE_NM, write_labels
from benchmarks.timing import print_table, run_in_turn

RECIPE = """\
title = "Generated stack"
display_copies = false
[sections]
pixel_size = "1 um"
spacing = "10 um"
[labels.regions]
source = "sections"
"""
_SAMPLED_SHARE = 0.001  # of the faces between sections
_CANDIDATES = 32  # nearest triangles, by centre, among which the nearest point is sought


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        sections = write_labels(folder / "sections")
        (folder / "atlas.toml").write_text(RECIPE)
        peer = [sys.executable, "-m", "benchmarks.igneous_meshes", sections]
        ours = [sys.executable, "-m", "atlaspress", "build", folder, "-o", folder / "ours"]
        jobs = {
            "igneous, sharded Draco": ([*peer, folder / "draco", "draco"], folder / "draco"),
            "igneous, legacy format": ([*peer, folder / "legacy", "legacy"], folder / "legacy"),
            "Atlaspress": (ours, folder / "ours"),
        }
        timings = run_in_turn(jobs, 5)
        layers = {name: out for name, (_, out) in jobs.items()}
        layers["Atlaspress"] /= "layers/regions"
        surfaces, centres = sample_labels(sections)
        fastest_peer = min(timing.wall_s for name, timing in timings.items() if "igneous" in name)
        rows = [
            (
                name,
                f"{timing.wall_s:.1f}",
                f"{timing.cpu_s:.1f}",
                f"{fastest_peer / timing.wall_s:.1f}×",
                f"{timing.peak_bytes / 1e6:.0f} MB",
                *judge(layers[name], surfaces, centres),
            )
            for name, timing in timings.items()
        ]
    header = ("Seconds", "CPU seconds", "Speed", "Peak memory", "Closed", "Triangles")
    print_table((f"{REGIONS} regions", *header, "Mean error", "99th percentile"), rows)


def sample_labels(sections: Path) -> tuple[dict[int, Array], dict[int, Array]]:
    """For each region, random points of its surface, evenly by area, and its centre of mass."""
    chance, found, sums = np.random.default_rng(0), [], np.zeros((REGIONS + 1, 4))
    files = sorted(sections.glob("*.tif"))
    before = np.zeros_like(tifffile.imread(files[0]))
    for z, file in enumerate(files):
        plane = tifffile.imread(file)
        pairs = (np.roll(plane, 1, 1), np.roll(plane, 1, 0), before)
        for axis, other in enumerate(pairs):
            y, x = np.divmod(np.flatnonzero(plane != other), plane.shape[1])
            kept = chance.random(len(y)) < _SAMPLED_SHARE * VOXEL_SIZE_NM[2] / VOXEL_SIZE_NM[axis]
            y, x = y[kept], x[kept]
            index = np.stack([x, y, np.full(len(x), z)], axis=1) + chance.random((len(x), 3)) - 0.5
            index[:, axis] = np.array([x, y, np.full(len(x), z)])[axis] - 0.5
            found += [np.c_[side[y, x], index] for side in (plane, other)]
        y, x = np.mgrid[: plane.shape[0] : 7, : plane.shape[1] : 7].reshape(2, -1)
        np.add.at(sums, plane[y, x], np.c_[x, y, np.full(len(x), z), np.ones(len(x))])
        before = plane
    points = np.concatenate(found)
    labels = np.flatnonzero(sums[1:, 3]) + 1
    return (
        {int(i): index_to_nm(points[points[:, 0] == i, 1:], VOXEL_SIZE_NM) for i in labels},
        {int(i): index_to_nm(sums[i, :3] / sums[i, 3], VOXEL_SIZE_NM) for i in labels},
    )


def judge(layer: Path, surfaces: Mapping[int, Array], centres: Mapping[int, Array]) -> list[str]:
    """How many meshes are closed, their triangles, and their mean and 99th percentile error."""
    source = CloudVolume(f"file://{layer}", progress=False).mesh
    meshes = {}
    for label in surfaces:
        found = source.get(label)
        mesh = found[label] if isinstance(found, dict) else found
        meshes[label] = trimesh.Trimesh(mesh.vertices, mesh.faces)
    offset = np.nanmedian([mesh.center_mass - centres[i] for i, mesh in meshes.items()], axis=0)
    errors = np.concatenate([_distances(meshes[i], surfaces[i] + offset) for i in meshes]) / 1000
    return [
        f"{sum(mesh.is_volume for mesh in meshes.values())} of {len(meshes)}",
        f"{sum(len(mesh.faces) for mesh in meshes.values()):,}",
        f"{errors.mean():.2f} µm",
        f"{np.percentile(errors, 99):.1f} µm",
    ]


def _distances(mesh: trimesh.Trimesh, points: Array) -> Array:
    count = min(_CANDIDATES, len(mesh.faces))
    near = KDTree(mesh.triangles_center).query(points, count)[1].reshape(-1)
    repeated = np.repeat(points, count, axis=0)
    nearest = trimesh.triangles.closest_point(mesh.triangles[near], repeated)
    gaps: Array = np.linalg.norm(nearest - repeated, axis=1).reshape(-1, count)
    least: Array = np.nanmin(gaps, axis=1)
    return least


if __name__ == "__main__":
    main()
