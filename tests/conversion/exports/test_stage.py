"""A chiral phantom on mirrored, permuted, anisotropic axes, read back by other people's readers."""

import csv
import json
import tracemalloc
from types import SimpleNamespace

import nibabel
import numpy as np
import pytest
import tensorstore
import trimesh
from click.testing import CliRunner

from atlaspress.atlas.errors import InputError
from atlaspress.atlas.meshes import Mesh
from atlaspress.atlas.reader import open_atlas
from atlaspress.cli import main
from atlaspress.conversion.blocks import cut_blocks
from atlaspress.conversion.build import build
from atlaspress.conversion.exports import streams
from atlaspress.conversion.exports.stage import export
from atlaspress.conversion.exports.surfaces import shaded

AFFINE = np.array([[0, -0.2, 0, 11], [0, 0, -0.5, -40], [-0.1, 0, 0, -7], [0, 0, 0, 1.0]])
SHAPE = (150, 71, 37)
BOXES = {1: np.s_[4:30, 6:20, 2:12], 2: np.s_[90:150, 8:24, 4:10], 700: np.s_[10:40, 40:66, 22:34]}
NAMES = {1: "=1+1", 2: 'Nerve <"II">/ü', 700: "CON"}
COLORS = {1: (255, 0, 0), 2: (0, 255, 0), 700: (0, 0, 255)}
LABELS = np.zeros(SHAPE, np.uint16)
for _id, _box in BOXES.items():
    LABELS[_box] = _id
SCAN = np.random.default_rng(0).integers(-900, 900, SHAPE, np.int16)
COLOUR = np.random.default_rng(1).integers(0, 255, (*SHAPE, 3), np.uint8)
RGB = np.dtype([("R", "u1"), ("G", "u1"), ("B", "u1")])
RECIPE = """title = "Chiral"
display_copies = false
images = { scan = { source = "scan.nii" }, colour = { source = "colour.nii" } }
labels = { organs = { source = "organs.nii", table = "organs.csv" } }
"""


def centre_mm(label):
    return nibabel.affines.apply_affine(AFFINE, np.argwhere(label == LABELS).mean(axis=0))


def check_surface(vertices, faces, label):
    body = trimesh.Trimesh(vertices, faces)
    assert body.is_volume
    assert body.center_mass == pytest.approx(centre_mm(label), abs=0.03)
    assert body.volume == pytest.approx((label == LABELS).sum() * 0.01, rel=0.01)


def check_labels(labels_xyz, affine, tolerance=1e-5):
    for label in BOXES:
        centre = nibabel.affines.apply_affine(affine, np.argwhere(labels_xyz == label).mean(axis=0))
        assert centre == pytest.approx(centre_mm(label), abs=tolerance)


@pytest.fixture(scope="module")
def atlas(tmp_path_factory):
    folder = tmp_path_factory.mktemp("chiral")
    for name, data in {"organs": LABELS, "scan": SCAN, "colour": COLOUR.view(RGB)[..., 0]}.items():
        nibabel.save(nibabel.Nifti1Image(data, AFFINE), folder / f"{name}.nii")
    with (folder / "organs.csv").open("w", encoding="utf-8", newline="") as file:
        rows = [(i, NAMES[i], f"#{bytes(COLORS[i]).hex()}", 5 if i < 5 else "") for i in BOXES]
        csv.writer(file).writerows([("id", "name", "color", "parent"), *rows, (5, "Both", "", "")])
    (folder / "atlas.toml").write_text(RECIPE)
    return build(folder, folder / "atlas", quiet=True).path


def test_nifti_holds_the_same_voxels_in_the_same_place(atlas, tmp_path, monkeypatch):
    monkeypatch.setattr(streams, "_SLAB_BYTES_IN_MEMORY", 1000)
    monkeypatch.setattr(streams, "_TILE_BYTES", 1000)
    export(atlas, tmp_path / "out", "nifti")
    for name, data in {"organs": LABELS, "scan": SCAN, "colour": COLOUR.view(RGB)[..., 0]}.items():
        image = nibabel.load(tmp_path / "out" / f"{name}.nii.gz")
        assert np.array_equal(image.dataobj, data)
        assert image.get_sform() == pytest.approx(AFFINE, abs=1e-5)
        assert image.get_qform() == pytest.approx(AFFINE, abs=1e-5)
    assert '700 0 0 255 1 1 1 "CON"' in (tmp_path / "out" / "organs.label").read_text("utf-8")
    assert ",'=1+1,,#ff0000,5" in (tmp_path / "out" / "structures.csv").read_text("utf-8")


def test_nifti_keeps_channels_apart_from_time(tmp_path):
    channels = np.stack([SCAN[:20, :10, :6], -SCAN[:20, :10, :6]], axis=-1)[:, :, :, None]
    nibabel.save(nibabel.Nifti1Image(channels, AFFINE), tmp_path / "two.nii")
    recipe = 'title = "Two"\ndisplay_copies = false\nimages.two.source = "two.nii"'
    (tmp_path / "atlas.toml").write_text(recipe)
    export(
        build(tmp_path, tmp_path / "atlas", workers=1, quiet=True).path, tmp_path / "a.nii", "nifti"
    )
    image = nibabel.load(tmp_path / "a.nii")
    assert np.array_equal(image.dataobj, channels)
    assert image.header.get_intent()[0] == "vector"


def test_a_slab_of_wide_sections_is_never_held_whole(tmp_path, monkeypatch):
    monkeypatch.setattr(streams, "_SLAB_BYTES_IN_MEMORY", 10**6)
    boxes = cut_blocks(0, (20_736, 256, 8), (2048, 128, 8))
    tiles = ((a, np.full((b - a)[::-1], a[0] // 2048, np.uint8)) for a, b in boxes)
    tracemalloc.start()
    sizes = [len(piece) for piece in streams.voxel_stream(tiles, (20_736, 256, 8), tmp_path)]
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert (sum(sizes), set(sizes[:-1])) == (20_736 * 256 * 8, {streams.PIECE_BYTES})
    assert peak < sum(sizes) / 2


def test_fragments_become_one_closed_surface_with_smooth_normals():
    sphere = trimesh.creation.icosphere(3)
    kept = np.eye(3), -np.eye(3)
    parts = [
        trimesh.intersections.slice_faces_plane(sphere.vertices, sphere.faces, n[0], (0, 0, 0))[:2]
        for n in kept
    ]
    halves = [trimesh.Trimesh(points.round(9), faces) for points, faces in parts]
    fragments = [Mesh(np.array(half.vertices), np.array(half.faces)) for half in halves]
    surface = SimpleNamespace(fragments=lambda: fragments, to_mm=lambda _: np.diag([-1, 1, 1, 1]))
    points, normals, faces = map(np.concatenate, shaded(surface))
    assert trimesh.Trimesh(points, faces, process=False).is_volume
    assert normals == pytest.approx(points, abs=0.03)


def test_a_coarser_level_stays_in_place_and_one_layer_may_be_one_file(atlas, tmp_path):
    export(atlas, tmp_path / "small.nii", "nifti", layers=["organs"], level=1)
    image = nibabel.load(tmp_path / "small.nii")
    assert image.shape[0] == 75
    check_labels(image.get_fdata(), image.affine)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["small.label", "small.nii"]


def read_zarr(folder, level):
    ome = json.loads((folder / "zarr.json").read_text())["attributes"]["ome"]
    dataset = ome["multiscales"][0]["datasets"][level]
    scale, shift = (move[move["type"]][:-4:-1] for move in dataset["coordinateTransformations"])
    spec = {"driver": "zarr3", "kvstore": f"file://{folder / dataset['path']}/"}
    affine = nibabel.affines.from_matvec(np.diag(scale) / 1000, np.divide(shift, 1000))
    return tensorstore.open(spec).result().read().result().T, affine, ome


def test_ome_zarr_is_valid_and_in_place_at_each_level(atlas, tmp_path):
    from yaozarrs import validate_zarr_store

    export(atlas, tmp_path / "out", "ome-zarr")
    for name in ("organs", "scan", "colour"):
        validate_zarr_store(tmp_path / "out" / f"{name}.ome.zarr")
    for level in (0, 1, 2):
        labels, affine, ome = read_zarr(tmp_path / "out" / "organs.ome.zarr", level)
        check_labels(labels, affine, 0.21 if level == 2 else 1e-5)
    assert {p["label-value"]: p["name"] for p in ome["image-label"]["properties"]} == NAMES
    colour = read_zarr(tmp_path / "out" / "colour.ome.zarr", 0)[0]
    canonical = nibabel.as_closest_canonical(nibabel.Nifti1Image(COLOUR, AFFINE))
    assert np.array_equal(colour, canonical.dataobj)


def test_vtk_reads_the_paraview_scene(atlas, tmp_path):
    from vtkmodules.util.numpy_support import vtk_to_numpy
    from vtkmodules.vtkIOXML import vtkXMLImageDataReader, vtkXMLMultiBlockDataReader

    def read(reader, name):
        reader.SetFileName(str(tmp_path / name))
        reader.Update()
        return reader.GetOutput()

    export(atlas, tmp_path, "paraview")
    for name, data in {"organs": LABELS, "scan": SCAN, "colour": COLOUR}.items():
        image = read(vtkXMLImageDataReader(), f"{name}.vti")
        values = vtk_to_numpy(image.GetPointData().GetScalars())
        assert np.array_equal(values.ravel(), data.swapaxes(0, 2).ravel())
        last = nibabel.affines.apply_affine(AFFINE, np.subtract(SHAPE, 1))
        assert image.GetPoint(LABELS.size - 1) == pytest.approx(last)
    blocks = read(vtkXMLMultiBlockDataReader(), "surfaces.vtm").GetBlock(0)
    for index, label in enumerate(BOXES):
        surface = blocks.GetBlock(index)
        assert blocks.GetMetaData(index).Get(blocks.NAME()) == NAMES[label]
        assert surface.GetPointData().GetArray("color").GetTuple(0) == COLORS[label]
        faces = vtk_to_numpy(surface.GetPolys().GetConnectivityArray()).reshape(-1, 3)
        check_surface(vtk_to_numpy(surface.GetPoints().GetData()), faces, label)


def test_glb_holds_named_coloured_surfaces_in_metres(atlas, tmp_path):
    export(atlas, tmp_path / "all.glb", "glb")
    scene = trimesh.load(tmp_path / "all.glb")
    for label, name in NAMES.items():
        mesh = scene.geometry[name]
        check_surface(mesh.vertices * 1000, mesh.faces, label)
        assert tuple(mesh.visual.material.baseColorFactor[:3]) == COLORS[label]
    right, anterior, superior = scene.graph["CON"][0][:3, :3].T
    assert np.allclose([right, superior, anterior], [(-1, 0, 0), (0, 1, 0), (0, 0, 1)])


def test_each_stl_is_watertight_under_a_legal_name(atlas, tmp_path):
    export(atlas, tmp_path / "out", "stl")
    with (tmp_path / "out" / "structures.csv").open(encoding="utf-8-sig") as file:
        files = {int(row["id"]): row["file"] for row in csv.DictReader(file)}
    assert files == {1: "_1_1.stl", 2: "Nerve __II___ü.stl", 700: "_CON.stl"}
    for label, name in files.items():
        mesh = trimesh.load(tmp_path / "out" / name)
        check_surface(mesh.vertices, mesh.faces, label)


def test_the_command_magnifies_a_parent_with_its_children(atlas, tmp_path):
    options = ["--format", "STL", "--structure", "both", "--magnify", "10"]
    result = CliRunner().invoke(main, ["export", str(atlas), str(tmp_path / "both.stl"), *options])
    assert result.exit_code == 0
    mesh = trimesh.load(tmp_path / "both.stl")
    assert mesh.volume == pytest.approx(np.isin(LABELS, (1, 2)).sum() * 10, rel=0.01)


@pytest.mark.parametrize(
    ("name", "options", "cause"),
    [
        ("kept", {}, "exists already"),
        ("kept.nii", {"layers": ["organs"]}, "kept.label exists already"),
        ("new", {"level": 9}, "no level 9"),
        ("new", {"layers": ["organ"]}, "Did you mean 'organs'"),
        ("new", {"structures": ["CON"]}, "whole layers"),
    ],
)
def test_a_wrong_export_changes_nothing(atlas, tmp_path, name, options, cause):
    (tmp_path / "kept").write_text("mine")
    (tmp_path / "kept.label").write_text("mine")
    with pytest.raises(InputError, match=cause):
        export(atlas, tmp_path / name, "nifti", **options)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine", "mine"]


def test_python_reads_structures_regions_and_meshes(atlas):
    opened = open_atlas(atlas)
    assert {s.id: s.name for s in opened.structures("organs")} == NAMES | {5: "Both"}
    assert np.array_equal(opened.read("scan", (3, 4, 5), (140, 70, 9)), SCAN[3:140, 4:70, 5:9].T)
    check_labels(opened.read("organs", level=1).T, opened.affine("organs", level=1))
    for wanted in ("CON", 700, "organs/con"):
        mesh = opened.mesh(wanted)
        check_surface(mesh.vertices, mesh.faces, 700)
    with pytest.raises(InputError, match="not within"):
        opened.read("scan", (0, 0, 0), (151, 1, 1))
