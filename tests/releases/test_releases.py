"""What users stored with each release still opens whole."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import tifffile

import atlaspress
from tests.lessons import table
from tests.releases.make import POSITION, planes
from tests.serving import client_of

SCANS, LABELS = planes()


@pytest.fixture(params=sorted(Path(__file__).parent.glob("[0-9]*")), ids=lambda path: path.name)
def stored(request, tmp_path):
    return shutil.copytree(request.param, tmp_path / "release")


def assert_whole(folder):
    atlas = atlaspress.open_atlas(folder)
    assert atlaspress.check(folder, quiet=True) == []
    assert np.array_equal(atlas.read("scan"), SCANS)
    assert np.array_equal(atlas.read("found/bright") > 0, LABELS == 2)
    assert [structure.name for structure in atlas.structures("organs")] == ["Heart", "Lung"]
    heart_mm3 = 4 * 10 * 12 * 0.002**2 * 0.01
    assert atlaspress.measure(folder)[0]["volume_mm3"] == pytest.approx(heart_mm3)
    assert atlas.mesh("Heart").volume == pytest.approx(heart_mm3, rel=0.05)


def test_the_atlas_opens(stored):
    assert_whole(stored / "atlas")


def test_the_recipe_builds_over_its_atlas(stored):
    assert_whole(atlaspress.build(stored, stored / "atlas", workers=1, quiet=True).path)


def test_the_model_predicts(stored):
    atlaspress.predict(stored / "bright.onnx", [stored / "scans"], stored / "out")
    assert np.array_equal(tifffile.imread(stored / "out/bright/s1.tif") > 0, LABELS[0] == 2)


def test_links_tours_and_answers_are_served(stored):
    with client_of(stored / "atlas", state=stored / "state") as client:
        page = client.get("/s/poster", follow_redirects=True)
        assert page.status_code == 200
        assert client.get("/api/links/poster").json["state"]["position"] == POSITION
        for tour in ("filed", "made"):
            (step,) = client.get(f"/api/tours/phantom/{tour}/tour.json").json["steps"]
            assert (step["view"]["position"], step["question"]["name"]) == (POSITION, "Heart")
        results = client.get("/api/tours/phantom/made/results.csv", headers=client.author)
        assert [row["Score"] for row in table(results.data)] == ["1"]
