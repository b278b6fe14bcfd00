import csv

import numpy as np
import pytest
import tifffile

from atlaspress.atlas.errors import InputError
from atlaspress.conversion.segmentation.outlines import write_geojson
from atlaspress.conversion.segmentation.ranking import disagreement
from atlaspress.conversion.segmentation.suggestions import suggest_sections
from atlaspress.conversion.series.truth import open_truth
from tests import models
from tests.conversion.segmentation import drawn
from tests.series import section_of


def test_doubtful_and_discordant_sections_come_first_with_drafts(tmp_path):
    (tmp_path / "scans").mkdir()
    for number in range(1, 13):
        pixels = np.zeros((60, 80), np.uint8)
        pixels[10:40, 10:40] = 140 if number == 10 else 255  # the model's probability, of 255
        if number in (3, 6):
            pixels = pixels[::-1, ::-1]
        tifffile.imwrite(tmp_path / "scans" / f"s{number}.tif", pixels)
    drawn.save_mask(tmp_path / "masks/bone/s3.png", np.ones((60, 80)))
    model, out = models.write_identity(tmp_path / "m.onnx", ["bone"]), tmp_path / "next"

    ranked = suggest_sections(model, tmp_path / "scans", out, masks=tmp_path / "masks", count=2)

    assert [one.section for one in ranked[:2]] == ["s6", "s10"]
    assert ranked[0].disagreement > 0.8
    assert ranked[1].uncertainty > 0.2
    assert {(one.uncertainty, one.disagreement) for one in ranked[2:]} == {(0, 0)}
    with (out / "ranking.csv").open() as file:
        assert [row["section"] for row in csv.DictReader(file)] == [s.section for s in ranked]
    assert len(ranked) == 11
    assert tifffile.imread(out / "masks/bone/s10.tif").sum() == 900 * 255
    assert sorted(path.name for path in (out / "qupath").iterdir()) == ["s10.geojson", "s6.geojson"]
    with pytest.raises(InputError, match="may hold your corrections"):
        suggest_sections(model, tmp_path / "scans", out)


def test_unaligned_sections_are_compared_by_area_in_the_order_of_their_numbers():
    coverage = np.diag([100.0, 130, 110, 400, 140, 120])[:, None]
    found = disagreement(coverage, [1, 5, 2, 4, 6, 3])[:, 0]
    assert found.argmax() == 3
    assert found[[2, 5]].tolist() == [0, 0]


def test_a_drafts_outlines_enclose_exactly_its_pixels(tmp_path):
    mask = np.random.default_rng(0).random((30, 40)) < 0.6
    tifffile.imwrite(tmp_path / "s1.tif", mask.astype(np.uint8))
    write_geojson(tmp_path / "drafts/s1.geojson", {"bone": section_of(mask)})
    [read] = open_truth(tmp_path / "drafts", [tmp_path / "s1.tif"])["bone"].values()
    assert np.array_equal(read.read()[..., 0], mask)
