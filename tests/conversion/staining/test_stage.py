import numpy as np
import pytest

from atlaspress.atlas.errors import InputError
from atlaspress.conversion.recipe import ImageSettings, LabelSettings
from atlaspress.conversion.specimens.cortex_anatomy import Cortex
from atlaspress.conversion.specimens.cortex_imaging import gallyas
from atlaspress.conversion.staining import stage
from atlaspress.conversion.staining.stage import find_layer
from tests.series import series_of


@pytest.fixture(scope="module")
def tissues():
    return [Cortex(0).section(number) for number in (8, 30)]


def find(planes, what, workshop, kind=LabelSettings):
    stain = series_of(planes, "stain", (40_000.0, 40_000.0), rgb=True)
    layer = kind.model_validate({"from": "stain", "find": what})
    [series] = find_layer("found", layer, [stain], workshop)
    return series


def dice(found, truth):
    return 2 * np.sum(found & truth) / (found.sum() + truth.sum())


@pytest.mark.parametrize("masked", [False, True])
def test_white_matter_and_its_vessels_are_found(tissues, workshop, masked):
    planes = [gallyas(t) * ((t.solid + t.vessels > 0) | (not masked))[..., None] for t in tissues]
    white, vessels = (find(planes, what, workshop) for what in ("white-matter", "vessels"))
    assert (white.labels, white.rgb, vessels.structures[0].name) == (True, False, "Vessel spaces")
    for number, tissue in enumerate(tissues):
        truth = tissue.white_matter > 0.5
        assert dice(white.sections[number].read()[..., 0] > 0, truth) > 0.95
        found = vessels.sections[number].read()[..., 0] > 0
        assert dice(found, truth & (tissue.vessels > 0.5)) > 0.8


def test_an_image_layer_is_the_picture_within_the_mask_box_by_box(tissues, workshop):
    planes = [gallyas(tissue) for tissue in tissues]
    mask = find(planes, "white-matter", workshop).first.read()
    picture = find(planes, "white-matter", workshop, ImageSettings).first
    for box in picture.box.tiles(100, 130):
        np.testing.assert_array_equal(picture.read(box), (planes[0] * mask)[box.slices])


@pytest.mark.parametrize("what", ["white-matter", "vessels"])
def test_tiles_leave_no_seams(tissues, workshop, monkeypatch, what):
    found = find([gallyas(tissue) for tissue in tissues], what, workshop).first
    whole = found.read()
    monkeypatch.setattr(stage, "_TILE", (23, 31))
    np.testing.assert_array_equal(found.read(), whole)


def test_a_picture_without_white_matter_is_refused(workshop):
    plain = np.random.default_rng(0).normal(150, 20, (1, 100, 100, 3))
    with pytest.raises(InputError, match="no white matter"):
        find(plain.astype(np.uint8), "white-matter", workshop)
    with pytest.raises(InputError, match="8-bit"):
        find(plain.astype(np.float32), "white-matter", workshop)
