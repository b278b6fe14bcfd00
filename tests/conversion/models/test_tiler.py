import cv2
import numpy as np
import pytest
from onnx import helper

from atlaspress.atlas.errors import InputError
from atlaspress.conversion.models import inputs
from atlaspress.conversion.models.card import Head, read_card, write_card
from atlaspress.conversion.models.resampling import resampled
from atlaspress.conversion.models.seams import measure_reach
from atlaspress.conversion.models.tiler import Model
from atlaspress.conversion.sections import Box
from tests import models
from tests.series import section_of


def unet(path, **fields):
    reach = {"halo": models.UNET_HALO, "size_multiple": models.UNET_MULTIPLE}
    return Model(models.give_card(models.write_unet(path), structures="abc", **reach | fields))


def by_tiles(section, tiles):
    whole = np.zeros(section.shape, section.dtype)
    for tile in tiles:
        whole[tile.slices] = section.read(tile)
    return whole


def noise(*shape):
    return np.random.default_rng(0).integers(0, 256, shape, np.uint8)


@pytest.mark.parametrize("shape", [(600, 520), (513, 258), (3, 700), (1, 1)])
def test_tiles_equal_the_whole_image_at_any_size(tmp_path, shape):
    model, pixels = unet(tmp_path / "m.onnx"), noise(*shape, 1)
    model.check()
    mirrored = np.pad(pixels, ((0, -shape[0] % 4), (0, -shape[1] % 4), (0, 0)), "reflect")
    whole = models.run_whole(model.path, mirrored / 255)[: shape[0], : shape[1]]
    prediction = model.predict(section_of(pixels), None)
    for tiles in (prediction.tiles, prediction.box.tiles(171, 129)):
        np.testing.assert_allclose(by_tiles(prediction.scores, tiles), whole, atol=1e-5)


@pytest.mark.parametrize("card", [{"halo": 4}, {"halo": 8}])
def test_a_card_that_understates_the_halo_is_refused(tmp_path, card):
    with pytest.raises(InputError, match="would leave seams"):
        unet(tmp_path / "m.onnx", **card).check()


def test_instance_normalisation_is_refused_whatever_the_halo(tmp_path):
    path = models.write_unet(tmp_path / "m.onnx", instance_norm=True)
    with pytest.raises(InputError, match="would leave seams"):
        measure_reach(path)
    with pytest.raises(InputError, match="would leave seams"):
        Model(models.give_card(path, halo=256, size_multiple=4)).check()


def test_the_measured_reach_covers_the_true_one(tmp_path):
    halo, multiple = measure_reach(models.write_unet(tmp_path / "m.onnx"))
    assert multiple == models.UNET_MULTIPLE
    assert 9 <= halo <= 24


def test_a_network_of_fixed_size_or_with_too_few_outputs_is_refused(tmp_path):
    path = tmp_path / "m.onnx"
    models.write_network(path, [helper.make_node("Identity", ["x"], ["y"])], {}, 1, (64, 64))
    with pytest.raises(InputError, match="only images of 64 × 64"):
        Model(models.give_card(path))
    with pytest.raises(InputError, match="gives 3 channels, but its card describes 4"):
        Model(
            models.give_card(models.write_unet(path), 1, "abcd", halo=12, size_multiple=4)
        ).check()


def test_heads_choose_their_output_and_threshold_logits(tmp_path):
    path = models.write_identity(tmp_path / "m.onnx", "ab")
    heads = [Head(name="b", output=1, threshold=1 / (1 + np.exp(-100.5 / 255)))]
    write_card(path, read_card(path).model_copy(update={"structures": (*heads,), "logits": True}))
    model = Model(path)
    pixels = noise(20, 30, 2)
    assert np.array_equal(model.predict(section_of(pixels), None).read(), pixels[..., 1:] > 100)


@pytest.mark.parametrize(("slide", "nm"), [(10, 1000), (245, 1000), (10, 1200)])
def test_only_tiles_outside_the_filled_outline_are_skipped(tmp_path, slide, nm):
    pixels = np.full((1280, 2048), slide, np.uint8) + noise(1280, 2048) % 3
    cv2.circle(pixels, (640, 640), 560, 130, 20)  # a wall around a lumen as empty as the slide
    pixels[1100:1104, 1900:1904] = 130  # a speck
    path = models.write_identity(tmp_path / "m.onnx")
    scaling = models.Scaling(offset=[0], scale=[1000])  # so that it finds nothing anywhere
    model = Model(models.give_card(path, normalisation=scaling, pixel_size_nm=(1000, 1000)))
    needed = model.predict(section_of(pixels), (nm, nm)).needed_tiles()
    assert Box(512, 512, 768, 768) in needed
    assert Box(1024, 1792, 1280, 2048) in needed
    assert Box(0, 1536, 256, 1792) not in needed


def test_nothing_is_skipped_in_even_texture_or_where_the_model_finds_the_slide(tmp_path):
    model = Model(models.write_identity(tmp_path / "m.onnx"))
    white = np.full((768, 768), 250, np.uint8)
    white[:50, :50] = 0
    for pixels in (noise(768, 768) // 2, white):
        assert len(model.predict(section_of(pixels), None).needed_tiles()) == 9


@pytest.mark.parametrize("nm", [250.0, 700.0, 2000.0])
def test_another_pixel_size_is_resampled_there_and_back(tmp_path, nm):
    # A maximum filter 9 model pixels wide grows a bright half-plane by 4 of them, which is 4 µm.
    grow = helper.make_node("MaxPool", ["x"], ["y"], kernel_shape=[9, 9], pads=[4] * 4)
    path = models.write_network(tmp_path / "m.onnx", [grow], {}, 1)
    model = Model(models.give_card(path, halo=4, pixel_size_nm=(1000, 1000)))
    pixels = np.zeros((40, round(700_000 / nm)), np.uint8)
    pixels[:, : round(280_000 / nm)] = 255
    prediction = model.predict(section_of(pixels), (nm, nm))
    widths_nm = by_tiles(prediction, prediction.tiles).sum(axis=1) * nm
    np.testing.assert_allclose(widths_nm, 284_000, atol=nm / 2)


@pytest.mark.parametrize(
    ("shape", "method"), [((37, 50), cv2.INTER_AREA), ((250, 301), cv2.INTER_LINEAR)]
)
def test_resampling_by_boxes_equals_opencv_on_the_whole(shape, method):
    pixels = noise(100, 130, 3).astype(np.float32)
    section = resampled(section_of(pixels), shape)
    expected = cv2.resize(pixels, shape[::-1], interpolation=method)
    np.testing.assert_allclose(by_tiles(section, section.box.tiles(16, 23)), expected, atol=0.02)


@pytest.mark.parametrize("memory", [1, 20_000, 10**9])
def test_reading_ahead_changes_no_pixel(memory):
    pixels = noise(100, 130, 2)
    section = inputs.buffered(section_of(pixels), memory)
    assert np.array_equal(by_tiles(section, section.box.tiles(30, 20)), pixels)
