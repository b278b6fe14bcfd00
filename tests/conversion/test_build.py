import json
import re
import shutil

import nibabel
import numpy as np
import pytest

import atlaspress
from atlaspress import InputError
from atlaspress.atlas.folder import AtlasFolder
from tests.models import write_identity
from tests.projects import contents, edit, run, write_project, write_sections
from tests.readers import read_with_cloud_volume, read_with_tensorstore
from tests.serving import serving


def build(folder, **options):
    return atlaspress.build(folder, folder / "atlas", quiet=True, **{"workers": 1} | options)


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("built")
    scans, labels = write_project(folder)
    for number in (5, 6):
        (folder / "scans" / f"s{number}.tif").unlink()
        (folder / "organs" / f"s{number}.tif").unlink()
    scans[4:6] = 0
    return build(folder), scans, labels


@pytest.mark.parametrize("read", [read_with_tensorstore, read_with_cloud_volume])
def test_stock_readers_find_the_source_with_gaps_empty_in_images_and_bridged_in_labels(built, read):
    atlas, scans, labels = built
    assert np.array_equal(read(atlas.path / "layers/scan")[..., 0], scans)
    assert np.array_equal(read(atlas.path / "layers/organs")[:6, ..., 0] == 1, labels[:6] == 1)
    assert read(atlas.path / "layers/scan", 1).shape == (20, 45, 60, 1)


def test_cloud_volume_reads_voxels_and_meshes_from_a_server(built, tmp_path):
    atlas, _, labels = built
    with serving(atlas.path, state=tmp_path) as server:
        address = f"{server.url.rstrip('/')}/data/phantom"
        organs = atlaspress.open_cloud_volume(address, "organs")
        assert np.array_equal(organs[:, :, 8][..., 0, 0].T, labels[8])
        corners = organs.mesh.get(1)[1].vertices
        assert corners.min(axis=0) == pytest.approx((20_000, 20_000, 20_000), abs=5000)
        assert corners.max(axis=0) == pytest.approx((120_000, 90_000, 100_000), abs=5000)
        with pytest.raises(InputError, match="no layer 'organ'"):
            atlaspress.open_cloud_volume(address, "organ")


def test_the_manifest_lists_gaps_names_and_colours(built):
    manifest = json.loads((built[0].path / "atlas.json").read_text())
    assert manifest["sections"]["missing"] == [5, 6]
    assert not manifest["oriented"]
    named = [(s["id"], s["name"], s["color"]) for s in manifest["layers"][1]["structures"]]
    assert named == [(1, "Heart", "#ff0000"), (2, "Lung", "#00ffff")]


def test_an_atlas_is_movable_and_legal_on_every_disk(built, tmp_path):
    atlas = built[0]
    paths = list(contents(atlas.path))
    assert len({path.lower() for path in paths}) == len(paths)
    assert not [path for path in paths if re.search(r'[:<>"|?*\\]|\.gz$|(^|/)\.', path)]
    home = str(atlas.path.parent).encode()
    assert not [path for path in paths if home in (atlas.path / path).read_bytes()]
    assert atlaspress.check(shutil.copytree(atlas.path, tmp_path / "moved"), quiet=True) == []


def test_check_names_a_damaged_and_a_missing_shard_and_a_rebuild_mends_them(tmp_path):
    write_project(tmp_path)
    atlas = build(tmp_path)
    whole = contents(atlas.path)
    damaged, missing = (f"{layer.data}/0/0.shard" for layer in atlas.manifest.layers)
    with (atlas.path / damaged).open("r+b") as file:
        file.seek(999)
        file.write(b"rot")
    (atlas.path / missing).unlink()
    result = run("check", atlas.path)
    assert result.returncode == 1
    assert f"{damaged} is damaged" in result.stdout
    assert f"{missing} is missing" in result.stdout
    assert contents(build(tmp_path).path) == whole


def test_a_new_title_or_colour_redoes_no_pixels_and_new_pixels_get_a_new_address(tmp_path):
    scans, _ = write_project(tmp_path)
    before = build(tmp_path)
    shards = {path: path.stat().st_mtime_ns for path in before.path.rglob("*.shard")}
    edit(tmp_path / "atlas.toml", "Phantom", "Renamed")
    edit(tmp_path / "organs.csv", "#ff0000", "#123456")
    result = run("build", cwd=tmp_path)
    assert not re.search("pyramid|mesh", result.stderr)
    renamed = json.loads((before.path / "atlas.json").read_text())
    assert renamed["title"] == "Renamed"
    assert renamed["layers"][1]["structures"][0]["color"] == "#123456"
    assert shards == {path: path.stat().st_mtime_ns for path in before.path.rglob("*.shard")}

    write_sections(tmp_path / "scans", {3: scans[9]})
    after = build(tmp_path)
    assert after.layer("scan").data != before.layer("scan").data
    assert after.layer("organs").data == before.layer("organs").data
    assert not (after.path / before.layer("scan").data).exists()


def test_a_removed_layer_leaves_no_trace_and_the_users_own_files_stay(tmp_path):
    write_project(tmp_path)
    atlas = build(tmp_path).path
    (atlas / "notes.txt").write_text("mine")
    edit(tmp_path / "atlas.toml", '[labels.organs]\nsource = "organs"\ntable = "organs.csv"', "")
    build(tmp_path)
    assert not list(tmp_path.glob("atlas*/**/organs"))
    assert (atlas / "notes.txt").read_text() == "mine"


def test_a_folder_that_is_not_an_atlas_is_never_overwritten(tmp_path):
    write_project(tmp_path)
    (tmp_path / "scans" / "atlas.json").write_text('{"from": "another program"}')
    before = contents(tmp_path)
    result = run("build", "-o", "scans", cwd=tmp_path)
    assert result.returncode == 2
    assert "is not an atlas" in result.stderr
    assert contents(tmp_path) == before


def test_an_atlas_is_not_built_within_another(built):
    outer = built[0].path
    with pytest.raises(InputError, match="would be served with it"):
        atlaspress.build(outer.parent, outer / "private")


def truncate(folder):
    path = folder / "scans" / "s7.tif"
    path.write_bytes(path.read_bytes()[:5000])


@pytest.mark.parametrize(
    ("spoil", "named"),
    [
        (truncate, "s7.tif"),
        (lambda folder: (folder / "organs.csv").unlink(), "organs.csv"),
        (lambda folder: write_sections(folder / "organs", {4: np.ones((50, 50), "u1")}), "s4.tif"),
        (lambda folder: edit(folder / "atlas.toml", "spacing", "spaceing"), "'spacing'"),
    ],
)
def test_bad_input_gets_one_message_before_the_long_work_and_spares_the_atlas(
    tmp_path, spoil, named
):
    write_project(tmp_path)
    whole = contents(build(tmp_path).path)
    spoil(tmp_path)
    result = run("build", cwd=tmp_path)
    assert result.returncode == 2
    assert result.stderr.startswith("Error: ")
    assert named in result.stderr
    assert "Traceback" not in result.stderr
    assert contents(tmp_path / "atlas") == whole


def test_a_preview_takes_every_nth_section_and_keeps_the_specimens_length(tmp_path):
    scans, _ = write_project(tmp_path)
    atlas = build(tmp_path, every=4)
    assert np.array_equal(read_with_tensorstore(atlas.path / "layers/scan")[..., 0], scans[3::4])
    assert atlas.layer("scan").voxel_size_nm == (2000, 2000, 40_000)
    assert (atlas.manifest.sections.first, atlas.manifest.sections.step) == (4, 4)


def test_an_orientation_turns_the_sections_into_right_anterior_superior(tmp_path):
    write_project(tmp_path, (3, 30, 40))
    edit(tmp_path / "atlas.toml", "[sections]", 'orientation = "left, ventral, caudal"\n[sections]')
    atlas = build(tmp_path)
    assert atlas.manifest.oriented
    for layer in atlas.manifest.layers:
        assert nibabel.aff2axcodes(np.array(layer.voxel_to_world_nm)) == ("L", "I", "P")


def test_a_table_names_a_lone_mask_and_colours_a_models_structure(tmp_path):
    _, labels = write_project(tmp_path)
    write_sections(tmp_path / "organs", (labels == 1) * np.uint8(255))
    write_sections(tmp_path / "scans", (labels == 2) * np.uint8(200))
    (tmp_path / "organs.csv").write_text("id,name,color\n1,Bright,#123456\n")
    write_identity(tmp_path / "model.onnx")
    found = '[labels.found]\nfrom = "scan"\nmodel = "model.onnx"\ntable = "found.csv"\n'
    edit(tmp_path / "atlas.toml", "[labels.organs]", f"{found}[labels.organs]")
    (tmp_path / "found.csv").write_text("id,name,color\n7,BRIGHT,#abcdef\n")
    layers = atlaspress.build(tmp_path, tmp_path / "atlas", quiet=True).manifest.layers[1:]
    described = [(s.id, s.name, s.color) for layer in layers for s in layer.structures]
    assert described == [(1, "BRIGHT", "#abcdef"), (255, "Bright", "#123456")]


def test_floats_that_stand_for_no_data_disturb_neither_contrast_nor_alignment(tmp_path):
    scans, labels = write_project(tmp_path, (4, 90, 120))
    scans = np.where(labels, scans, np.finfo(np.float32).min).astype(np.float32)
    scans[:, :2], scans[:, -2:] = np.inf, -np.inf
    write_sections(tmp_path / "scans", scans)
    edit(tmp_path / "atlas.toml", "[images", 'register = "rigid"\n[images')
    built = run("build", "-o", "atlas", cwd=tmp_path)
    assert (built.returncode, "Warning" in built.stderr) == (0, False), built.stderr
    low, high = AtlasFolder.open(tmp_path / "atlas").manifest.layers[0].channels[0].window
    assert 900 <= low < high <= 2100


def test_a_date_taken_for_a_section_number_is_refused_at_once(tmp_path):
    scans, _ = write_project(tmp_path, (3, 30, 40))
    write_sections(tmp_path / "scans", {20210527: scans[0]})
    with pytest.raises(InputError, match="20210527"):
        build(tmp_path)


def test_a_disk_that_is_too_small_is_refused_with_the_estimate(tmp_path, monkeypatch):
    write_project(tmp_path)
    usage = shutil.disk_usage(tmp_path)._replace(free=100_000)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    with pytest.raises(InputError, match=r"needs about .* MB, and .* has 100 kB free"):
        build(tmp_path)
    assert not (tmp_path / "atlas").exists()
