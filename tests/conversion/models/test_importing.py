import numpy as np
import pytest
import tifffile
from click.testing import CliRunner
from onnx import helper

from atlaspress.atlas.errors import InputError
from atlaspress.cli import main
from atlaspress.conversion.models.importing import import_model
from atlaspress.conversion.models.prediction import predict
from tests import models


def test_a_plain_onnx_file_gets_a_card_and_then_predicts_as_it_does_whole(tmp_path):
    plain, out = models.write_unet(tmp_path / "plain.onnx", channels=1), tmp_path / "carded.onnx"
    names = ["--structure=background", "--structure=bone", "--structure=nerve"]
    arguments = [str(plain), "-o", str(out), *names, "--subtract=100", "--divide-by=50"]
    result = CliRunner().invoke(main, ["import-model", *arguments])
    assert result.exit_code == 0, result.output

    pixels = np.random.default_rng(0).integers(0, 256, (40, 1100, 1), np.uint8)
    tifffile.imwrite(tmp_path / "s1.tif", pixels[..., 0])
    written = predict(out, tmp_path / "s1.tif", tmp_path / "out")
    assert [path.parent.name for path in written] == ["bone", "nerve"]
    whole = models.run_whole(plain, (pixels - 100.0) / 50)
    assert np.array_equal(np.dstack(list(map(tifffile.imread, written))) > 0, whole[..., 1:] > 0.5)


def test_logits_are_recognised(tmp_path):
    path = models.write_network(tmp_path / "m.onnx", [helper.make_node("Neg", ["x"], ["y"])], {}, 1)
    card = import_model(path, tmp_path / "out.onnx", structures=["dark"], divide_by=[255]).card
    assert (card.logits, card.halo, card.size_multiple) == (True, 0, 1)


@pytest.mark.parametrize(
    ("network", "options", "message"),
    [
        ({}, {"structures": ["bone"]}, "has 3 outputs, but 1 are named"),
        ({}, {}, "Say what .* makes"),
        ({}, {"stain": True, "divide_by": [0]}, "Cannot divide by"),
        ({}, {"stain": True, "subtract": [1, 2]}, "once, or for all 1 channels"),
        ({"instance_norm": True}, {"stain": True}, r"plain\.onnx would leave seams"),
    ],
)
def test_a_wrong_request_leaves_no_file(tmp_path, network, options, message):
    plain = models.write_unet(tmp_path / "plain.onnx", **network)
    with pytest.raises(InputError, match=message):
        import_model(plain, tmp_path / "out.onnx", **{"divide_by": [255]} | options)
    assert list(tmp_path.iterdir()) == [plain]
