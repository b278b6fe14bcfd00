from dataclasses import replace

import numpy as np
import pytest

from atlaspress.atlas.errors import InputError
from atlaspress.conversion.models import stage, tiffs
from atlaspress.conversion.models.stage import apply_model, check_model
from tests import models
from tests.series import series_of

PIXELS = np.random.default_rng(0).integers(0, 256, (3, 300, 270, 2), np.uint8)


def channels():
    return [series_of(PIXELS[..., 0], "dapi"), series_of(PIXELS[..., 1], "omp")]


@pytest.mark.parametrize("tiled", [False, True])
def test_each_structure_becomes_a_series_of_zeros_and_ones(tmp_path, workshop, monkeypatch, tiled):
    if tiled:
        monkeypatch.setattr(tiffs, "LARGEST_IN_STRIPS", 0)
    path = models.write_identity(tmp_path / "m.onnx", ["nuclei", "nerve"])
    made = apply_model("tissue", path, channels(), workshop)
    assert [(s.name, s.structures[0].name, s.labels) for s in made] == [
        ("tissue/nuclei", "nuclei", True),
        ("tissue/nerve", "nerve", True),
    ]
    masks = np.concatenate([[s.read() for s in series.sections.values()] for series in made], -1)
    assert masks.dtype == np.uint8
    assert np.array_equal(masks, PIXELS > 127)


@pytest.mark.parametrize("tiled", [False, True])
def test_a_stain_becomes_one_rgb_series(tmp_path, workshop, monkeypatch, tiled):
    if tiled:
        monkeypatch.setattr(tiffs, "LARGEST_IN_STRIPS", 0)
    path = models.give_card(models.write_unet(tmp_path / "m.onnx"), 1, (), halo=12, size_multiple=4)
    pixels = PIXELS[:1, :, :268, :1]
    [made] = apply_model("gallyas", path, [series_of(pixels)], workshop)
    assert (made.name, made.rgb, made.labels) == ("gallyas", True, False)
    whole = 255 * models.run_whole(path, pixels[0] / 255)
    np.testing.assert_allclose(made.first.read(), whole, atol=0.501)


def test_only_a_changed_section_is_run_again(tmp_path, workshop, monkeypatch):
    path = models.write_identity(tmp_path / "m.onnx")
    pixels = PIXELS[..., 0].copy()
    [before] = apply_model("a", path, [series_of(pixels)], workshop)
    runs, write = [], stage.write_prediction
    monkeypatch.setattr(stage, "write_prediction", lambda *given: runs.append(write(*given)))
    pixels[1] = 255
    [after] = apply_model("renamed", path, [series_of(pixels)], workshop)
    assert len(runs) == 1
    assert [after.sections[n].stamp == before.sections[n].stamp for n in range(3)] == [1, 0, 1]
    assert after.sections[1].read().all()
    assert len(list(workshop.cache.rglob("*.tif"))) == 3


def test_sections_that_lack_a_channel_are_left_out_and_a_coarser_channel_is_enlarged(
    tmp_path, workshop
):
    coarse = series_of({0: np.full((150, 135), 200, np.uint8)}, "omp", (2000.0, 2000.0))
    path = models.write_identity(tmp_path / "m.onnx", "ab")
    _, second = apply_model("tissue", path, [channels()[0], coarse], workshop)
    assert list(second.sections) == [0]
    assert second.first.read().sum() == 300 * 270


def test_a_model_that_does_not_suit_its_layer_is_refused_early(tmp_path):
    fields = {"channel_names": ("dapi", "omp"), "pixel_size_nm": (1000, 1000)}
    path = models.write_identity(tmp_path / "m.onnx", "ab", **fields)
    check_model(path, channels(), labels=True)
    in_mm = [replace(series, pixel_size_nm=(1e6, 1e6)) for series in channels()]
    for inputs, labels, message in [
        (channels(), False, r"Move its layer under \[labels\]"),
        (channels()[:1], True, r"takes 2 channels \(dapi, omp\), but got 1 from 'dapi'"),
        (channels()[::-1], True, "List them in the model's order"),
        (in_mm, True, "trained on pixels of 1 um, and those of 'dapi' and 'omp' are 1 mm"),
    ]:
        with pytest.raises(InputError, match=message):
            check_model(path, inputs, labels=labels)
