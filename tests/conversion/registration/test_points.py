import csv

import numpy as np
import pytest
import tensorstore

from atlaspress.atlas.errors import InputError
from atlaspress.conversion.registration.points import move_points
from benchmarks.mismounting import mismount, specimen
from tests.projects import run, write_sections

RECIPE = """\
title = "Mis-mounted"
display_copies = false
[sections]
pixel_size = "2 um"
spacing = "10 um"
register = "elastic"
exclude = [17]
[images.scan]
source = "scans"
"""
SPOT = {number: (60 + 3 * number, 90 - number) for number in (10, 12, 15)}


@pytest.fixture(scope="module")
def atlas(tmp_path_factory):
    folder = tmp_path_factory.mktemp("points")
    scans = mismount(specimen(8, 128) // 2, degrees=120).scans
    scans = {number + 10: scan for number, scan in scans.items() if number != 3}
    for number, (x, y) in SPOT.items():
        scans[number][y - 1 : y + 2, x - 1 : x + 2] = 255
    write_sections(folder / "scans", scans)
    (folder / "atlas.toml").write_text(RECIPE)
    built = run("build", "-o", "atlas", "--workers", 1, cwd=folder)
    assert built.returncode == 0, built.stderr
    return folder / "atlas"


def read(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def test_published_pixels_lie_where_points_says_and_the_way_back_is_exact(atlas, tmp_path):
    rows = "".join(f"é{n};{y},0;{x};{n}\n" for n, (x, y) in reversed(SPOT.items()))
    (tmp_path / "in.csv").write_text(f"Cells\n\nnote;Y;X;Section\n{rows}", encoding="utf-8")
    assert run("points", atlas, tmp_path / "in.csv", tmp_path / "out.csv").returncode == 0
    moved = read(tmp_path / "out.csv")
    assert [row["note"] for row in moved] == ["é15", "é12", "é10"]
    store = {"driver": "file", "path": str(atlas / "layers" / "scan")}
    volume = tensorstore.open({"driver": "neuroglancer_precomputed", "kvstore": store}).result()
    for row in moved:
        plane = volume[:, :, int(row["Section"]) - 10, 0].read().result()
        centre = np.argwhere(plane > 180).mean(axis=0)
        assert centre == pytest.approx((float(row["X"]), float(row["Y"])), abs=0.5)
    move_points(atlas, tmp_path / "out.csv", tmp_path / "back.csv", inverse=True)
    for row in read(tmp_path / "back.csv"):
        assert (float(row["X"]), float(row["Y"])) == pytest.approx(
            SPOT[int(row["Section"])], abs=0.01
        )


def test_points_on_an_excluded_section_are_counted_as_rough(atlas, tmp_path):
    (tmp_path / "in.csv").write_text("section,x,y\n17,1,1\n17,2,2\n16,3,3\n")
    assert move_points(atlas, tmp_path / "in.csv", tmp_path / "out.csv") == {17: 2}


@pytest.mark.parametrize(
    ("text", "target", "message"),
    [
        ("section,x,y\n3,1,1\n", "out.csv", "line 2.*from 10 to"),
        ("section,x,y\n13,1,1\n", "out.csv", "not a section of the atlas"),
        ("section,x,y\n10,1e30,1\n", "out.csv", "pixels away"),
        ("section,x (µm),y (µm)\n10,1,1\n", "out.csv", "in µm"),
        ("section,x,y\n10,1,1\n", "in.csv", "Name another file"),
    ],
)
def test_a_wrong_table_is_refused_and_nothing_is_written(atlas, tmp_path, text, target, message):
    (tmp_path / "in.csv").write_text(text, encoding="utf-8")
    with pytest.raises(InputError, match=message):
        move_points(atlas, tmp_path / "in.csv", tmp_path / target)
    assert [path.read_text(encoding="utf-8") for path in tmp_path.iterdir()] == [text]
