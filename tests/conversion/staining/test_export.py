from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageOps

from atlaspress.atlas.errors import InputError
from atlaspress.conversion.models.tiler import Model
from atlaspress.conversion.staining.export import import_stain
from tests.series import section_of

torch = pytest.importorskip("torch")
functional = torch.nn.functional

STAGES = {1: (64, 3, 7), 4: (128, 64, 3), 8: (256, 128, 3), 22: (128, 256, 3), 26: (64, 128, 3)}


def published_weights():
    """Random weights under the names and shapes of the authors' files."""
    torch.manual_seed(0)
    weights = {}

    def add(convolution, norm, out, into, size):
        weights[f"{convolution}.weight"] = torch.randn(out, into, size, size) / (size * into**0.5)
        weights[f"{convolution}.bias"] = 0.1 * torch.randn(out)
        if norm:
            for name, mean in (("weight", 1), ("bias", 0), ("running_mean", 0), ("running_var", 1)):
                weights[f"{norm}.{name}"] = mean + 0.1 * torch.randn(out)
            weights[f"{norm}.num_batches_tracked"] = torch.tensor(9)

    for index, shape in STAGES.items():
        add(f"model.{index}", f"model.{index + 1}", *shape)
    for block in (f"model.{index}.conv_block" for index in range(12, 21)):
        for index in (1, 5):
            add(f"{block}.{index}", f"{block}.{index + 1}", 256, 256, 3)
    add("model.30", None, 3, 64, 7)
    for index, width, taps in (
        (7, 128, (1, 2, 1)),
        (11, 256, (1, 2, 1)),
        (21, 256, (1, 3, 3, 1)),
        (25, 128, (1, 3, 3, 1)),
    ):
        row = torch.tensor(taps) / 4
        weights[f"model.{index}.filt"] = torch.outer(row, row).repeat(width, 1, 1, 1)
    return weights


def run_as_published(weights, x):
    """The generator, written from its description, with the filters that its files hold."""

    def convolve(x, name, index, padding):
        kernel = weights[f"{name}.{index}.weight"]
        padded = functional.pad(x, [kernel.shape[-1] // 2] * 4, padding)
        x = functional.conv2d(padded, kernel, weights[f"{name}.{index}.bias"])
        keys = ("running_mean", "running_var", "weight", "bias")
        norm = [weights.get(f"{name}.{index + 1}.{key}") for key in keys]
        return x if norm[0] is None else functional.batch_norm(x, *norm)

    x = functional.silu(convolve(x.repeat(1, 3, 1, 1), "model", 1, "reflect"))
    for index in (4, 8):
        x = functional.pad(
            functional.silu(convolve(x, "model", index, "constant")), [1] * 4, "reflect"
        )
        x = functional.conv2d(x, weights[f"model.{index + 3}.filt"], stride=2, groups=x.shape[1])
    for block in (f"model.{index}.conv_block" for index in range(12, 21)):
        x = x + convolve(convolve(x, block, 1, "reflect").relu(), block, 5, "reflect")
    for index in (22, 26):
        x, taps = functional.pad(x, [1] * 4, "replicate"), weights[f"model.{index - 1}.filt"]
        x = functional.conv_transpose2d(x, taps, stride=2, padding=3, groups=x.shape[1])
        x = functional.silu(convolve(x, "model", index, "constant"))
    return convolve(x, "model", 30, "reflect").sigmoid()


def test_an_imported_checkpoint_gives_the_published_stain(tmp_path):
    weights = published_weights()
    torch.save({f"module.{key}": value for key, value in weights.items()}, tmp_path / "G.pth")
    model = Model(import_stain(tmp_path / "G.pth", tmp_path / "G.onnx", repair_vessels=False))
    levels = np.random.default_rng(0).binomial(254, 0.5, (48, 64)).astype(np.uint8)
    levels[:3, :3], levels[-3:, -3:] = 0, 255
    levels[-3, -3] = 100  # a lone empty corner would be repaired
    seen = np.asarray(ImageOps.equalize(Image.fromarray(levels))) / np.float32(255)
    expected = run_as_published(weights, torch.from_numpy(seen)[None, None])[0].permute(1, 2, 0)
    stained = model.predict(section_of(255 - levels), (12_000, 12_000)).read()
    assert expected.std() > 0.05
    np.testing.assert_allclose(stained[:-4], 255 * expected.numpy()[:-4], atol=0.6)
    assert (stained[-1, -1] == 255).all()  # background


class Touching:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def test_code_in_a_checkpoint_is_never_run(tmp_path):
    torch.save({"model.1.weight": Touching(tmp_path / "ran")}, tmp_path / "G.pth")
    with pytest.raises(InputError, match="more than plain weights"):
        import_stain(tmp_path / "G.pth", tmp_path / "G.onnx")
    assert [path.name for path in tmp_path.iterdir()] == ["G.pth"]


def test_other_files_and_other_networks_are_refused(tmp_path):
    torch.save({"model.1.weight": torch.zeros(64, 1, 7, 7)}, path := tmp_path / "G.pth")
    with pytest.raises(InputError, match=r"'model.1.weight' is \(64, 1, 7, 7\)"):
        import_stain(path, tmp_path / "G.onnx")
    for content in (path.read_bytes()[:5000], b"", b"version https://git-lfs.github.com/spec/v1"):
        path.write_bytes(content)
        with pytest.raises(InputError, match="damaged"):
            import_stain(path, tmp_path / "G.onnx")
