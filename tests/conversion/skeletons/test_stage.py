import json

import numpy as np
import pytest
from cloudvolume import CloudVolume
from scipy.spatial import KDTree

from atlaspress.atlas.manifest import Structure
from atlaspress.atlas.precomputed import Volume
from atlaspress.atlas.skeletons import Skeleton, read_skeleton
from atlaspress.conversion.pyramids.stage import build_labels
from atlaspress.conversion.skeletons import stage
from tests.labels import centres
from tests.series import series_of

pytest.importorskip("kimimaro", reason="needs the 'skeletons' extra")

SHAPE, VOXEL, RADIUS = (60, 130, 130), (1.0, 1.0, 3.0), 7
T = np.linspace(0, 1, 600)[:, None]
HELIX = np.hstack([65 + 40 * np.cos(9 * T), 65 + 40 * np.sin(9 * T), 15 + 150 * T])


def straight(a, b):
    return np.add(a, T * np.subtract(b, a))


def length_of(curve):
    return np.linalg.norm(np.diff(curve, axis=0), axis=1).sum()


def traced(workshop, *curves):
    """The folder of centre lines of tubes with round ends. A third of the sections are missing."""
    points = np.stack(np.broadcast_arrays(*centres(SHAPE, VOXEL)), axis=-1)
    distances = KDTree(np.vstack(curves)).query(points, distance_upper_bound=RADIUS)[0]
    planes = {z: (d < RADIUS).view(np.uint8) for z, d in enumerate(distances) if z % 3 != 1}
    series = series_of(planes, "tubes", VOXEL[:2], VOXEL[2], labels=True)
    volume = Volume.open(workshop.root / build_labels(series, workshop, display=False).data)
    structures = [Structure(id=1, name="tubes", voxels=1)]
    return workshop.root / stage.build_skeletons("tubes", volume, structures, workshop)


@pytest.mark.parametrize("blocks", [1, 8])
@pytest.mark.parametrize("curve", [HELIX, straight((15, 20, 12), (110, 100, 165))], ids="hs")
def test_a_tube_has_its_length_within_3_percent(workshop, monkeypatch, curve, blocks):
    monkeypatch.setattr(stage, "_BLOCK_VOXELS", np.prod(SHAPE) // blocks)
    skeleton = read_skeleton(traced(workshop, curve), 1)
    (path,) = skeleton.branches()
    assert length_of(skeleton.vertices[path]) == pytest.approx(length_of(curve) + 2 * RADIUS, 0.03)
    assert np.median(skeleton.radii) == pytest.approx(RADIUS, abs=1)
    assert np.median(KDTree(curve).query(skeleton.vertices)[0]) < 1


def test_branches_run_between_the_ends_and_forks_of_each_tree():
    edges = np.array([(0, 1), (2, 1), (2, 3), (3, 4), (2, 5), (8, 7), (9, 10), (11, 10)])
    found = Skeleton(np.zeros((12, 3)), edges, np.ones(12)).branches()
    paths = sorted(min(path.tolist(), path.tolist()[::-1]) for path in found)
    assert paths == [[0, 1, 2], [2, 3, 4], [2, 5], [7, 8], [9, 10, 11]]


def test_cloud_volume_reads_a_tree_with_its_branch_points(workshop):
    fork, tips = (65, 65, 90), [(65, 65, 12), (15, 40, 160), (115, 90, 160)]
    twig = straight((65, 65, 50), (15, 110, 55))
    folder = traced(workshop, twig, *(straight(fork, tip) for tip in tips))
    info = CloudVolume.create_new_info(
        1, "segmentation", "uint8", "raw", (1, 1, 3), (0, 0, 0), SHAPE[::-1], skeletons=folder.name
    )
    (folder.parent / "info").write_text(json.dumps(info, default=np.ndarray.tolist))
    skeleton = CloudVolume(f"file://{folder.parent}", progress=False).skeleton.get(1)
    assert (len(skeleton.branches()), len(skeleton.terminals())) == (2, 4)
    length = length_of(twig) + np.linalg.norm(np.subtract(tips, fork), axis=1).sum() + 4 * RADIUS
    assert skeleton.cable_length() == pytest.approx(length, rel=0.03)
