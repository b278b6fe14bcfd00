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
    with pytest.raises(InputError, match=r"dapi_2\.tif would be overwritten"):
        predict(model, folders[0], tmp_path / "out")
    assert tifffile.imread(first).all()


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
