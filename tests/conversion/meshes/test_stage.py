import json
from collections import Counter

import numpy as np
import pytest
import trimesh
from cloudvolume import CloudVolume
from scipy import ndimage

from atlaspress.atlas.meshes import Octree
from atlaspress.atlas.shards import read_entry
from atlaspress.conversion.meshes import octrees, plans
from tests.labels import ball, centres, meshed, solid


@pytest.fixture
def small_blocks(monkeypatch):
    """Makes a modest shape count as a large one, without making its cells larger."""
    monkeypatch.setattr(plans, "_CELLS_PER_BLOCK", 20**3)
    monkeypatch.setattr(octrees, "_SMALL_TRIANGLES", 500)


def octree(meshes, mesh_id):
    return Octree.from_bytes(read_entry(meshes.path, meshes.sharding, mesh_id))


@pytest.mark.parametrize("voxel", [(1, 1, 1), (1, 1.5, 3), (1, 1, 10), (6, 1, 1)])
def test_a_ball_is_smooth_and_true_to_size_on_any_voxels(workshop, voxel):
    shape = tuple(int(120 / side) for side in voxel[::-1])
    labels = ball(shape, (58, 61, 60.5), 50, voxel)
    body = solid(meshed(labels, workshop, voxel)[0].read(1))
    assert body.volume == pytest.approx(labels.sum() * np.prod(voxel), rel=0.002)
    assert body.area == pytest.approx(4 * np.pi * 50**2, rel=0.015)  # terraces add 8% to 30%
    outward = trimesh.util.unitize(body.triangles_center - (58, 61, 60.5))
    tilt = np.degrees(np.arccos((outward * body.face_normals).sum(axis=1).clip(max=1)))
    assert np.average(tilt, weights=body.area_faces) < 8
    assert len(body.faces) < 0.2 * 2 * (labels[1:] != labels[:-1]).sum() * 3


@pytest.mark.parametrize("scale", [1, 14])
def test_meshes_lie_on_their_labels_and_are_closed_at_the_border(workshop, scale):
    voxel = np.array([300.0, 200.0, 1100.0])
    labels = np.zeros((12, 20 * scale, 31 * scale), np.uint8)
    labels[:5, : 9 * scale, : 7 * scale] = 1
    labels[3:, 11 * scale :, 9 * scale + 1 :] = 2
    labels[-1, 0, -1] = 3
    meshes, structures = meshed(labels, workshop, tuple(voxel))
    for label, box in enumerate(ndimage.find_objects(labels), 1):
        bounds = np.array([(side.start, side.stop) for side in box[::-1]]).T
        body = solid(meshes.read(label))
        assert np.abs(body.bounds / voxel - bounds).max() < 0.6
        assert body.volume / voxel.prod() == pytest.approx((labels == label).sum(), rel=0.02)
        assert structures[label].bounds_nm == pytest.approx(bounds * voxel)


def test_thin_and_tiny_parts_survive_beside_a_bulk_that_gets_larger_cells(workshop, monkeypatch):
    monkeypatch.setattr(plans, "_ENOUGH_PER_MESH", 16_000)
    monkeypatch.setattr(plans, "_KEEP_RESOLUTION", 16_000)
    labels = ball((100, 100, 200), (50, 50, 50), 45)
    labels[50, 50, 90:190] = labels[5, 5, 150] = True
    parts = solid(meshed(labels, workshop)[0].read(1)).split()
    speck, bulk = sorted(parts, key=lambda part: part.volume)
    assert speck.centroid == pytest.approx((150.5, 5.5, 5.5), abs=1.5)
    assert bulk.bounds[1, 0] == pytest.approx(190, abs=1)


@pytest.mark.parametrize("voxel", [(1, 1, 1), (1, 1, 5)])
@pytest.mark.parametrize("blur", [0, 1.5])
def test_noise_is_closed_across_blocks_at_every_level(workshop, small_blocks, voxel, blur):
    labels = ndimage.gaussian_filter(np.random.default_rng(1).normal(size=(21, 30, 37)), blur) > 0
    meshes, _ = meshed(labels, workshop, voxel)
    tree = octree(meshes, 1)
    assert len(tree.fragments[0]) > 1
    for lod in range(len(tree.fragments)):
        volume = solid(meshes.read(1, lod)).volume / np.prod(voxel)
        assert volume == pytest.approx(labels.sum(), rel=0.05)


def test_any_mix_of_levels_of_detail_has_no_cracks(workshop, small_blocks):
    x, y, z = centres((70, 70, 70))
    meshes, _ = meshed(np.sin(x / 6) + np.sin(y / 7) + np.sin(z / 5) > 0.6, workshop)
    tree, chance, used, drawn = octree(meshes, 1), np.random.default_rng(0), set(), []
    assert len(tree.fragments) >= 3
    levels = [
        dict(zip(map(tuple, rows[:, :3]), meshes.fragments(1, lod), strict=True))
        for lod, rows in enumerate(tree.fragments)
    ]

    def draw(lod, position):
        """As Neuroglancer does: each octant comes either from this node or from its child."""
        mesh = levels[lod][position]
        within = (mesh.vertices - tree.origin_nm) / (tree.node_nm * 2**lod) - position
        corners = np.rint(within * 65535)[mesh.faces]
        upper, lower = (corners > 32768).any(axis=1), (corners < 32768).any(axis=1)
        assert not (lod and (upper & lower).any())
        for octant in np.unique(upper, axis=0):
            if lod > 2 or (lod and chance.random() < 0.6):
                draw(lod - 1, tuple(2 * np.array(position) + octant))
            else:
                used.add(lod)
                drawn.append(mesh.vertices[mesh.faces[(upper == octant).all(axis=1)]])

    for position in levels[-1]:
        draw(len(levels) - 1, position)
    assert len(used) >= 3
    assert open_edges(np.concatenate(drawn), weld=0.004) == 0


def open_edges(triangles, weld):
    from scipy.spatial import KDTree

    points = triangles.reshape(-1, 3)
    faces = np.reshape(
        [min(near) for near in KDTree(points).query_ball_point(points, weld)], (-1, 3)
    )
    edges = Counter(zip(faces.ravel().tolist(), np.roll(faces, 1, 1).ravel().tolist(), strict=True))
    return sum(count != edges[b, a] for (a, b), count in edges.items())


def test_a_small_mesh_is_one_fragment_however_many_blocks_it_crosses(workshop, monkeypatch):
    monkeypatch.setattr(plans, "_CELLS_PER_BLOCK", 20**3)
    meshes, _ = meshed(ball((50, 50, 50), (25, 25, 25), 22), workshop)
    assert [len(rows) for rows in octree(meshes, 1).fragments] == [1]
    assert solid(meshes.read(1)).euler_number == 2


def test_parents_get_one_merged_surface_and_keep_their_own(workshop):
    labels = np.zeros((10, 10, 32), np.uint32)
    labels[2:8, 2:8, 1:11], labels[2:8, 2:8, 11:21], labels[2:8, 2:8, 21:31] = 5, 614454277, 8
    parents = {5: 40, 614454277: 40, 40: 8, 77: 8}
    meshes, structures = meshed(labels, workshop, parents=parents)
    assert structures[77].mesh_id is None
    assert structures[8].mesh_id not in structures
    for mesh_id, voxels in [(614454277, 360), (8, 360), (40, 720), (structures[8].mesh_id, 1080)]:
        body = solid(meshes.read(mesh_id))
        assert (body.body_count, body.volume) == (1, pytest.approx(voxels, rel=0.01))


def test_the_inner_point_of_a_hollow_structure_is_in_its_wall(workshop):
    shape = (60, 60, 60)
    labels = ball(shape, (30, 30, 30), 28) & ~ball(shape, (30, 30, 30), 18)
    inside = meshed(labels, workshop)[1][1].inside_nm
    assert np.linalg.norm(np.subtract(inside, 30)) == pytest.approx(23, abs=3)


def test_cloud_volume_reads_every_level_of_detail(workshop, small_blocks):
    meshes, _ = meshed(ball((50, 50, 50), (26, 25, 24), 22), workshop, (40, 40, 40))
    info = CloudVolume.create_new_info(
        1, "segmentation", "uint8", "raw", (40,) * 3, (0,) * 3, (50,) * 3, mesh=meshes.path.name
    )
    (meshes.path.parent / "info").write_text(json.dumps(info, default=np.ndarray.tolist))
    source = CloudVolume(f"file://{meshes.path.parent}", progress=False).mesh
    assert source.get_manifest(1).num_lods > 1
    for lod in range(source.get_manifest(1).num_lods):
        body = solid(source.get(1, lod=lod)[1])
        assert body.center_mass == pytest.approx((1040, 1000, 960), abs=4)
        assert body.volume == pytest.approx(4 / 3 * np.pi * 880**3, rel=0.01)
