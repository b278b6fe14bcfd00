"""Shapes with known answers, on voxels of 2 × 2 × 6 µm, with a third of the sections missing."""

import csv
import io
import json
from dataclasses import replace
from xml.etree import ElementTree

import nibabel
import numpy as np
import pytest
from click.testing import CliRunner

from atlaspress.atlas.errors import InputError
from atlaspress.atlas.reader import measure, open_atlas
from atlaspress.cli import main
from atlaspress.conversion.build import build
from atlaspress.conversion.measurements.settings import Split
from atlaspress.conversion.measurements.splits import sides_of
from tests import projects
from tests.labels import ball, centres
from tests.projects import edit, write_project, write_sections

SHAPE, VOXEL = (54, 160, 260), (2, 2, 6)
CENTRE, RADIUS, INNER = (160, 161, 163), 140, 104
DRUM_RADIUS, DRUM_LENGTH = 60, 324
RECIPE = """
title = "Shapes"
display_copies = false
[sections]
pixel_size = "2 um"
spacing = "6 um"
[images.ramp]
source = "ramp"
[labels.shapes]
source = "shapes"
table = "shapes.csv"
[labels.halves]
source = "halves"
[labels.rind]
from = ["shapes", "halves"]
operation = { kind = "intersection", structures = ["shell", "halves/1"] }

[measurements]
pieces = ["shapes"]
fibres = ["shapes/specks"]
pins = { foramina = "pins.json", listed = "pins.csv" }
splits.side = { sides = ["left", "right"], point_mm = [0.23, 0, 0], layers = "shapes" }
splits.floor = { sides = ["top", "bottom"], curves = "curves.csv", within = "left" }
spheres.beads = { structure = "shapes/Ball", diameter = "28 um" }
thickness.wall = { layer = "shapes/shell", regions = "halves" }
[measurements.profiles.across]
layers = "ramp"
section = 7
start = [10, 20]
end = [90, 80]
width = "20 um"
"""


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shapes")
    x, y, _ = centres(SHAPE, VOXEL)
    shapes = ball(SHAPE, CENTRE, RADIUS, VOXEL).astype(np.uint16)
    shapes += ball(SHAPE, CENTRE, INNER, VOXEL)
    shapes[np.broadcast_to(np.hypot(x - 420, y - 100) < DRUM_RADIUS, SHAPE)] = 3
    for centre in ((380, 260, 60), (450, 260, 60), (512, 256, 250)):
        shapes[ball(SHAPE, centre, 30, VOXEL)] = 4
    volumes = {
        "shapes": shapes,
        "halves": np.broadcast_to(1 + (y > CENTRE[1]), SHAPE).astype(np.uint8),
        "ramp": np.broadcast_to(3 * x + y, SHAPE).astype(np.uint16),
    }
    missing = np.random.default_rng(2).choice(np.r_[1:6, 7:53], 18, replace=False)
    for name, volume in volumes.items():
        write_sections(folder / name, {z + 1: p for z, p in enumerate(volume) if z not in missing})
    names = "id,name,parent\n1,Shell,9\n2,=1+1,9\n3,<b>Drüm,\n4,Specks,\n9,Ball,\n"
    (folder / "shapes.csv").write_text(names, encoding="utf-8")
    # The curves pass 30 µm above and below the ball's centre, and one is drawn backwards.
    curves = "section,x,y\n1,0,65\n1,100,65\n1,259,65\n54,259,95\n54,0,95\n"
    (folder / "curves.csv").write_text(curves)
    pins = [{"point": [x, 20, 3], "text": "foramen"} for x in (10, 114, 116)]
    (folder / "pins.json").write_text(json.dumps({"atlaspress": {"pins": pins}}))
    (folder / "pins.csv").write_text("X (µm),y_mm,z (mm),Text\n220,0,0,Hole\n240,0,0,hole\n")
    (folder / "atlas.toml").write_text(RECIPE)
    build(folder, folder / "atlas", quiet=True)
    return folder


def rows_of(project, table, *keys):
    return {tuple(row[key] for key in keys): row for row in measure(project / "atlas", table)}


def test_volumes_are_within_1_percent_and_areas_within_3(project):
    rows, sphere = rows_of(project, "volumes", "name"), 4 / 3 * np.pi
    drum = np.pi * DRUM_RADIUS**2
    for name, volume, area in [
        ("Ball", sphere * RADIUS**3, 4 * np.pi * RADIUS**2),
        ("=1+1", sphere * INNER**3, 4 * np.pi * INNER**2),
        ("Shell", sphere * (RADIUS**3 - INNER**3), 4 * np.pi * (RADIUS**2 + INNER**2)),
        ("<b>Drüm", drum * DRUM_LENGTH, 2 * drum + 2 * np.pi * DRUM_RADIUS * DRUM_LENGTH),
    ]:
        assert rows[name,]["volume_mm3"] == pytest.approx(volume / 1e9, rel=0.01)
        assert rows[name,]["area_mm2"] == pytest.approx(area / 1e6, rel=0.03)
    assert rows["Ball",]["own_volume_mm3"] == 0
    assert rows["rind",]["volume_mm3"] == pytest.approx(rows["Shell",]["volume_mm3"] / 2, rel=0.02)


def test_a_plane_cuts_off_a_cap_and_curves_halve_the_rest(project):
    rows, height = rows_of(project, "sides", "name", "side"), CENTRE[0] + RADIUS - 230
    cap, left = rows["Ball", "right"], rows["Ball", "left"]
    assert cap["volume_mm3"] * 1e9 == pytest.approx(np.pi * height**2 * (RADIUS - height / 3), 0.01)
    assert cap["area_mm2"] * 1e6 == pytest.approx(2 * np.pi * RADIUS * height, rel=0.03)
    for side in ("left top", "left bottom"):
        assert rows["Ball", side]["volume_mm3"] == pytest.approx(left["volume_mm3"] / 2, rel=0.01)
        assert rows["Ball", side]["area_mm2"] == pytest.approx(left["area_mm2"] / 2, rel=0.02)
    assert rows["Specks", "left"]["volume_mm3"] == 0


def test_spheres_are_counted_in_a_measured_volume_and_on_its_sides(project):
    rows = rows_of(project, "counts", "side", "quantity")
    assert rows["", "spheres"]["value"] == pytest.approx(1000, rel=0.01)
    assert rows["right", "spheres"]["value"] == pytest.approx(156, abs=2)


def test_sparser_sections_err_more_but_not_on_a_cylinder(project):
    rows = rows_of(project, "sampling", "name", "measure")
    assert rows["<b>Drüm", "volume"]["worst_percent_1_in_16"] == 0
    for quantity in ("volume", "area"):
        row = rows["Ball", quantity]
        assert 0 < row["error_percent_1_in_4"] < 5 < row["worst_percent_1_in_16"]


def test_thickness_is_within_a_pixel_in_each_region_and_in_the_map(project):
    rows = rows_of(project, "thickness", "region")
    for region in ("", "Label 1", "Label 2"):
        for column in ("p5_um", "median_um", "p95_um"):
            assert rows[region,][column] == pytest.approx(RADIUS - INNER, abs=2)
    assert rows["",]["voxels"] == rows["Label 1",]["voxels"] + rows["Label 2",]["voxels"]
    image = nibabel.load(open_atlas(project / "atlas").table().with_name("thickness-1.nii.gz"))
    points_um = np.add(CENTRE, [(122, 0, 0), (0, -122, 0), (90, 0, 0)])
    at = nibabel.affines.apply_affine(np.linalg.inv(image.affine), points_um / 1000)
    assert image.get_fdata()[*np.rint(at).astype(int).T] == pytest.approx((36, 36, 0), abs=2)


def test_pieces_are_counted_and_measured(project):
    rows = rows_of(project, "pieces", "name")
    assert [rows[name,]["pieces"] for name in ("Shell", "Specks")] == [1, 3]
    assert rows["Specks",]["largest_mm3"] * 1e9 == pytest.approx(4 / 3 * np.pi * 30**3, rel=0.1)


def test_pins_are_counted_on_each_side(project):
    rows = rows_of(project, "pins", "side", "text")
    counts = [rows[side, "foramen"]["pins"] for side in ("", "left", "right", "left top")]
    assert counts == [3, 2, 1, 2]
    assert [rows[side, "Hole"]["pins"] for side in ("", "left", "right")] == [2, 1, 1]


def test_the_profiles_of_balls_are_disks_no_wider_than_they_are(project):
    for row in measure(project / "atlas", "fibres"):
        assert (row["name"], row["p95_um"]) == ("Specks", pytest.approx(60, abs=2))


def test_the_budget_changes_no_measurement(project, tmp_path):
    small = build(project, tmp_path / "atlas", workers=1, memory="250MB", quiet=True)
    assert small.manifest.measurements == open_atlas(project / "atlas").manifest.measurements


def test_a_profile_is_the_mean_across_its_band(project):
    rows = measure(project / "atlas", "profiles")
    distances = np.array([row["distance_um"] for row in rows])
    assert distances[-1] == 200
    assert [row["intensity"] for row in rows] == pytest.approx(104 + 3 * distances, abs=0.1)
    assert [row["normalised"] for row in rows] == pytest.approx(distances / 200, abs=1e-3)


def test_the_command_prints_csv_in_which_a_formula_stays_text(project):
    printed = CliRunner().invoke(main, ["measure", str(project / "atlas")]).stdout
    assert printed.startswith("layer,id,name,volume_mm3,")
    assert {"'=1+1", "<b>Drüm"} < {row["name"] for row in csv.DictReader(io.StringIO(printed))}
    wrong = CliRunner().invoke(main, ["measure", str(project / "atlas"), "--table", "side"])
    assert (wrong.exit_code, "Did you mean 'sides'" in wrong.stderr) == (2, True)


def test_plots_keep_names_as_text(project):
    plot = ElementTree.parse(open_atlas(project / "atlas").table().with_name("volumes.svg"))
    assert "<b>Drüm" in [element.text for element in plot.iter()]


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"shapes/Ball"', '"shapes/Bal"', "Did you mean 'shapes/Ball'"),
        ('pieces = ["shapes"]', 'pieces = ["ramp"]', "no label layer"),
        ('within = "left"', 'within = "lft"', "Did you mean 'left'"),
        ("end = [90, 80]", "end = [900, 80]", "leaves 'ramp'"),
    ],
)
def test_a_wrong_measurement_is_refused_by_name(project, old, new, cause):
    (project / "wrong.toml").write_text(RECIPE.replace(old, new))
    with pytest.raises(InputError, match=cause):
        build(project / "wrong.toml", project / "atlas", quiet=True)


def test_colin27s_volumes_equal_a_plain_count(real_data, tmp_path):
    source = real_data / "colin27" / "aal.nii.gz"
    recipe = f"title = 'AAL'\ndisplay_copies = false\n[labels.aal]\nsource = '{source.resolve()}'"
    (tmp_path / "atlas.toml").write_text(recipe)
    rows = measure(build(tmp_path, tmp_path / "atlas", quiet=True).path)
    counts = np.bincount(np.asarray(nibabel.load(source).dataobj).ravel())
    assert {row["id"]: row["volume_mm3"] for row in rows} == dict(enumerate(counts[1:], 1))


def test_a_new_name_is_measured_without_counting_pixels_again(tmp_path):
    write_project(tmp_path)
    split = '[measurements]\nsplits.side = { sides = ["a", "b"], point_mm = [0.1, 0, 0] }\n'
    edit(tmp_path / "atlas.toml", "[sections]", split + "[sections]")
    records = []
    for old, new in (("Heart", "Heart"), ("Heart", "Heart"), ("Heart", "Cor")):
        edit(tmp_path / "organs.csv", old, new)
        build(tmp_path, tmp_path / "atlas", quiet=True)
        counted = (tmp_path / "atlas.cache").glob("stages/tallies-*/*")
        records.append({path: path.stat().st_mtime_ns for path in counted})
    assert records[0]
    assert records[0] == records[2]
    assert measure(tmp_path / "atlas")[0]["name"] == "Cor"


def test_parents_empty_layers_and_holes_in_an_image_are_measured(tmp_path):
    organs, ramp = np.zeros((3, 20, 30), np.uint8), np.tile(np.arange(30.0), (3, 20, 1))
    organs[:, 4:8, 2:28], organs[:, 8:12, 2:28], ramp[..., 5] = 1, 2, np.nan
    volumes = {"organs": organs, "none": 0 * organs, "scans": ramp.astype(np.float32)}
    for name, volume in volumes.items():
        write_sections(tmp_path / name, volume)
    (tmp_path / "organs.csv").write_text("id,name,parent\n1,Upper,9\n2,Lower,9\n9,Lung,\n")
    (tmp_path / "atlas.toml").write_text(f"""{projects.RECIPE}
        [labels.none]
        source = "none"
        [measurements]
        pieces = ["organs/Lung", "none"]
        fibres = "organs/Lung"
        spheres.beads = {{ structure = "none", diameter = "9 um" }}
        thickness.none = {{ layer = "none" }}
        thickness.top = {{ layer = "organs/Upper", regions = "organs/Lung" }}
        profiles.across = {{ layers = "scan", section = 2, start = [0, 3], end = [10, 3] }}
    """)
    build(tmp_path, tmp_path / "atlas", workers=1, quiet=True)

    def column(table, name):
        return [row[name] for row in measure(tmp_path / "atlas", table)]

    assert rows_of(tmp_path, "volumes", "name")["none",]["volume_mm3"] == 0
    assert (column("pieces", "pieces"), column("counts", "value")) == ([1, 0], [0, 0])
    assert column("fibres", "profiles") == [3, 3]
    assert column("thickness", "region") == ["", "Lung"]
    assert column("profiles", "normalised")[::5] == [0, None, 1]


def test_a_curve_on_a_section_that_was_not_registered_is_not_used(project):
    atlas = open_atlas(project / "atlas")
    sections = atlas.manifest.sections.model_copy(
        update={"registration": "rigid", "excluded": (1,)}
    )
    atlas = replace(atlas, manifest=atlas.manifest.model_copy(update={"sections": sections}))
    split = Split.model_construct(sides=("top", "bottom"), curves=project / "curves.csv")
    [(curves, _)] = sides_of(atlas, atlas.layer("shapes"), {"floor": split})["top"]
    # The one curve left runs along the centres of row 95.
    assert curves.distances(np.array([(9000.0, 191_000.0, 0.0)])) == pytest.approx(0, abs=1)
