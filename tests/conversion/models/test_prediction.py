import json
from pathlib import Path

import numpy as np
import onnx
import pytest
import tifffile
from click.testing import CliRunner
from PIL import Image

from atlaspress.atlas.errors import InputError
from atlaspress.cli import main
from atlaspress.conversion.models.card import Scaling, read_card
from atlaspress.conversion.models.exposure import measure_exposure
from atlaspress.conversion.models.pairing import pair_files
from atlaspress.conversion.models.prediction import predict
from tests import models

PIXELS = np.random.default_rng(0).integers(0, 256, (2, 2, 70, 300), np.uint8)


@pytest.fixture
def folders(tmp_path):
    for channel, name in enumerate(("dapi", "omp")):
        (tmp_path / name).mkdir()
        for index, number in enumerate((2, 10)):
            Image.fromarray(PIXELS[channel, index]).save(tmp_path / name / f"{name}_{number}.png")
    return tmp_path / "dapi", tmp_path / "omp"


def run(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)))


def test_the_command_writes_a_tiff_for_each_image_and_structure(tmp_path, folders):
    model = models.write_identity(tmp_path / "m.onnx", ["nuclei", "nerve"])
    result = run("predict", model, *folders, "-o", tmp_path / "out", "--pixel-size", "2um")
    assert result.exit_code == 0, result.output
    for channel, name in enumerate(("nuclei", "nerve")):
        for index, stem in enumerate(("dapi_2", "dapi_10")):
            with Image.open(tmp_path / "out" / name / f"{stem}.tif") as mask:
                assert np.array_equal(mask, 255 * (PIXELS[channel, index] > 127))
                assert mask.info["dpi"] == pytest.approx((25400 / 2, 25400 / 2))


def test_a_prediction_is_replaced_but_a_corrected_one_is_not(tmp_path, folders):
    model = models.write_identity(tmp_path / "m.onnx")
    first, _ = predict(model, folders[0], tmp_path / "out")
    predict(model, folders[0], tmp_path / "out")
    tifffile.imwrite(first, np.ones((70, 300), np.uint8))
    with pytest.raises(InputError, match=r"dapi_2\.tif has the name that a prediction"):
        predict(model, folders[0], tmp_path / "out")
    assert tifffile.imread(first).all()


def test_predictions_are_not_mixed_in_with_drawings_of_another_format(tmp_path, folders):
    folders[0].rename(drawings := tmp_path / "bright")
    with pytest.raises(InputError, match=r"dapi_\d+\.png has the name that a prediction"):
        predict(models.write_identity(tmp_path / "m.onnx"), drawings, tmp_path)
    assert not list(drawings.glob("*.tif"))


@pytest.mark.parametrize(
    ("slide", "tissue", "spots", "found"),
    [
        (20, 50, 100, 10),  # half the exposure
        (100, 250, 500, 10),
        (130, 190, 290, 10),  # haze
        (40, 100, 100, 0),  # no spots, which must not make the tissue pass for them
        (40, 40, 40, 0),
        (200, 200, 200, 100),
    ],
)
def test_another_exposure_is_made_up_for_but_other_content_is_not(
    tmp_path, slide, tissue, spots, found
):
    def section(*values):
        return np.tile(np.repeat(values, (40, 50, 10)).astype(np.uint16), (20, 1))

    exposure = measure_exposure([section(40, 100, 200).reshape(-1, 1)])
    scaling = Scaling(offset=[0], scale=[255], dtype="uint16", bright=[200], exposure=exposure)
    model = models.write_identity(tmp_path / "m.onnx", normalisation=scaling)
    tifffile.imwrite(tmp_path / "s1.tif", section(slide, tissue, spots))
    [mask] = predict(model, tmp_path / "s1.tif", tmp_path / "out")
    assert np.count_nonzero(tifffile.imread(mask)[0]) == found


def test_one_section_of_another_bit_depth_is_refused(tmp_path):
    scaling = Scaling(offset=[0], scale=[900], dtype="uint16", bright=[4000])
    model = models.write_identity(tmp_path / "m.onnx", normalisation=scaling)
    for number in range(9):
        pixels = PIXELS[0, 0] if number == 3 else PIXELS[0, 0] * np.uint16(16)
        tifffile.imwrite(tmp_path / f"s{number}.tif", pixels)
    with pytest.raises(InputError, match=r"s3\.tif and its series are uint8"):
        predict(model, tmp_path / "*.tif", tmp_path / "out")


def test_nameless_channels_in_another_order_are_told_by_their_values(tmp_path):
    scaling = Scaling(offset=[0, 0], scale=[50, 50], dtype="uint8", bright=[255, 63])
    model = models.write_identity(tmp_path / "m.onnx", "ab", normalisation=scaling)
    tifffile.imwrite(strong := tmp_path / "s1_ch0.tif", PIXELS[0, 0])
    tifffile.imwrite(weak := tmp_path / "s1_ch1.tif", PIXELS[1, 0] // 4)
    predict(model, [strong, weak], tmp_path / "out")
    with pytest.raises(InputError, match=r"reach 63, 255\. Give the channels in the model"):
        predict(model, [weak, strong], tmp_path / "out")


@pytest.mark.parametrize(
    ("card", "message"),
    [
        ({"structures": "ab"}, "takes 2 channels, but got 1"),
        ({"pixel_size_nm": (500, 500)}, "states no pixel size. Give it with --pixel-size"),
        (
            {"normalisation": Scaling(offset=[0], scale=[900], dtype="uint16", bright=[4000])},
            "trained on uint16 images with values up to about 4000",
        ),
        (
            {"normalisation": Scaling(offset=[0], scale=[65535], dtype="uint16")},
            "are uint8 and reach 255",
        ),
        (
            {"normalisation": Scaling(offset=[0], scale=[0.2], dtype="float32", bright=[1])},
            "are uint8 and reach 255",
        ),
    ],
)
def test_images_unlike_the_models_get_a_message_and_no_mask(tmp_path, folders, card, message):
    model = models.write_identity(tmp_path / "m.onnx", **card)
    result = run("predict", model, folders[0], "-o", tmp_path / "out")
    assert result.exit_code == 2
    assert message in result.output
    assert not (tmp_path / "out").exists()


def test_sections_that_are_named_one_by_one_are_not_taken_for_channels(tmp_path, folders):
    with pytest.raises(InputError, match="name their folder"):
        predict(models.write_identity(tmp_path / "m.onnx"), [*folders[0].iterdir()], tmp_path)


def test_a_channel_that_lacks_a_section_is_refused(tmp_path, folders):
    (folders[1] / "omp_2.png").unlink()
    with pytest.raises(InputError, match=r"omp has no image for .*dapi_2\.png"):
        predict(models.write_identity(tmp_path / "m.onnx", "ab"), folders, tmp_path / "out")


@pytest.mark.parametrize(
    ("card", "message"),
    [
        (None, "has no Atlaspress card.*import-model"),
        ("{", "is damaged"),
        (json.dumps({"version": 1, "kind": "stain"}), r"is damaged \(channels"),
        (json.dumps({"version": 2}), "newer Atlaspress"),
    ],
)
def test_a_missing_or_unreadable_card_is_explained(tmp_path, card, message):
    path = models.write_unet(tmp_path / "m.onnx")
    model = onnx.load(path)
    onnx.helper.set_model_props(model, {"atlaspress": card} if card else {})
    onnx.save(model, path)
    with pytest.raises(InputError, match=message):
        read_card(path)


def test_a_truncated_model_is_explained(tmp_path):
    path = models.write_identity(tmp_path / "m.onnx")
    path.write_bytes(path.read_bytes()[:50])
    with pytest.raises(InputError, match="not an ONNX model"):
        read_card(path)


@pytest.mark.parametrize("name", ["../up", "a/b", "a:b", "", "NUL", "dot."])
def test_a_structures_name_must_suit_a_folder(tmp_path, name):
    with pytest.raises(ValueError, match="cannot name a structure"):
        models.write_identity(tmp_path / "m.onnx", [name])


@pytest.mark.parametrize(
    ("sections", "others", "expected"),
    [
        (["s1.tif", "s2.tif", "s10.tif"], ["S010.PNG"], {"s10.tif": "S010.PNG"}),
        (["s1.tif", "s10.tif"], ["s1_mask_v2.png"], {"s1.tif": "s1_mask_v2.png"}),
        (["left.tif", "right.tif"], ["right mask.png"], {"right.tif": "right mask.png"}),
        (["frog.1", "frog.9"], ["009.png"], {"frog.9": "009.png"}),
        (
            ["s1_ch0.tif", "s2_ch0.tif"],
            ["s1_ch1.tif", "s2_ch1.tif"],
            {"s1_ch0.tif": "s1_ch1.tif", "s2_ch0.tif": "s2_ch1.tif"},
        ),
        (
            ["ch00000.tif", "ch00001.tif"],
            ["ch10000.tif", "ch10001.tif"],
            {"ch00000.tif": "ch10000.tif", "ch00001.tif": "ch10001.tif"},
        ),
    ],
)
def test_files_are_paired_by_name_or_number(sections, others, expected):
    pairs = pair_files(list(map(Path, sections)), list(map(Path, others)))
    assert {str(section): str(other) for section, other in pairs.items()} == expected


@pytest.mark.parametrize(
    ("others", "message"),
    [(["s3.png"], "belongs to none"), (["s1.png", "s1 copy.png"], "both belong to s1.tif")],
)
def test_a_file_with_no_section_of_its_own_is_refused(others, message):
    with pytest.raises(InputError, match=message):
        pair_files([Path("s1.tif"), Path("s2.tif")], list(map(Path, others)))
