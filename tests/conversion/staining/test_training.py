import subprocess
import sys
from dataclasses import replace

import cv2
import numpy as np
import pytest
import tifffile
from click.testing import CliRunner

from atlaspress.atlas.errors import InputError
from atlaspress.cli import main
from atlaspress.conversion.models.card import read_card
from atlaspress.conversion.models.prediction import predict
from atlaspress.conversion.scattering.export import write_tiff
from atlaspress.conversion.sections import Box
from atlaspress.conversion.specimens.cortex_anatomy import Cortex
from atlaspress.conversion.specimens.cortex_imaging import gallyas, scattering, weak_slide
from atlaspress.conversion.staining.evaluation import evaluate_stain
from atlaspress.conversion.staining.pairs import prepare_pairs
from atlaspress.conversion.staining.presets import PARTS, PRESETS
from atlaspress.conversion.staining.training import train_stain
from atlaspress.conversion.staining.weak import open_pairs
from tests.series import section_of

torch = pytest.importorskip("torch")

from atlaspress.conversion.staining.trainer import Trainer  # noqa: E402

SIZE = (80_000.0, 80_000.0)


def halved(pixels):
    return cv2.resize(pixels, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)


@pytest.fixture(scope="module", autouse=True)
def one_thread():
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(before)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Speckled maps, with slides of the next section that have pixels half as large."""
    folder, cortex, rng = tmp_path_factory.mktemp("pairs"), Cortex(5), np.random.default_rng(0)
    for number in (5, 20, 35):
        tissue = cortex.section(number)
        speckled = halved(scattering(tissue)) * rng.gamma(50, 0.02, (144, 192)).astype(np.float32)
        write_tiff(folder / "inputs" / f"s{number}.tif", speckled, SIZE)
        write_tiff(folder / "truth" / f"s{number}.tif", halved(gallyas(tissue)), SIZE)
        slide = weak_slide(cortex.section(number + 1), rng)
        write_tiff(folder / "targets" / f"s{number}.tif", slide, (40_000, 40_000))
    return folder


@pytest.fixture(scope="module")
def data(folder):
    pairs, _ = open_pairs(folder / "inputs", folder / "targets", None, None, quiet=True)
    return prepare_pairs(pairs, PRESETS["light"])


def train(folder, model, **options):
    return train_stain(folder / "inputs", folder / "targets", model, quiet=True, **options)


def test_the_command_learns_a_stain_that_runs_without_torch(folder, tmp_path):
    errors = []
    for steps in (1, 100):
        model, out = tmp_path / f"{steps}.onnx", tmp_path / str(steps)
        words = ["--inputs", folder / "inputs", "--targets", folder / "targets", "-o", model]
        result = CliRunner().invoke(main, ["train", "stain", *map(str, words), f"--steps={steps}"])
        assert result.exit_code == 0, result.output
        predict(model, folder / "inputs", out, quiet=True)
        errors.append(evaluate_stain(out, folder / "truth", aligned=True).mean.colour_difference)
    assert errors[1] < 0.6 * errors[0]
    assert read_card(model).pixel_size_nm == pytest.approx(SIZE)
    assert "Slide, prepared and registered" in model.with_suffix(".report.html").read_text()
    script = (
        "import sys; sys.modules['torch'] = sys.modules['onnx'] = None\n"
        "from atlaspress.conversion.models.prediction import predict; predict(*sys.argv[1:])"
    )
    subprocess.run([sys.executable, "-c", script, model, folder / "inputs", out], check=True)


def test_a_resumed_run_equals_an_unbroken_one_which_is_kept_when_another_replaces_it(
    folder, tmp_path, monkeypatch
):
    monkeypatch.setattr("atlaspress.conversion.models.steps.SECONDS_BETWEEN_CHECKPOINTS", 0)
    step, taken = Trainer.step, []

    def interrupted(trainer):
        taken.append(len(trainer.losses))
        if len(taken) == 10:
            raise KeyboardInterrupt
        return step(trainer)

    monkeypatch.setattr(Trainer, "step", interrupted)
    with pytest.raises(KeyboardInterrupt):
        train(folder, tmp_path / "resumed.onnx", steps=12)
    train(folder, tmp_path / "resumed.onnx", steps=12)
    assert taken[10] == 9
    train(folder, tmp_path / "whole.onnx", steps=12)
    train(folder, tmp_path / "whole.onnx", steps=12, seed=1)
    resumed, whole, other = (
        (tmp_path / f"{n}.onnx").read_bytes() for n in ("resumed", "whole.previous", "whole")
    )
    assert resumed == whole != other
    assert not list(tmp_path.glob("*.checkpoint"))


@pytest.mark.parametrize("absent", PARTS)
def test_each_part_can_be_left_out(data, absent):
    parts = [part for part in PARTS if part != absent]
    trainer = Trainer(data, replace(PRESETS["light"], steps=1), parts, 0)
    for _ in range(trainer.total):
        trainer.step()
    assert list(trainer.losses[-1]) == parts


def test_the_registration_network_undoes_a_known_warp(data):
    def bent(picture):
        y, x = np.indices(picture.shape[:2], np.float32)
        across, down = x + 3 * np.sin(y / 25), y + 3 * np.cos(x / 30)
        return cv2.remap(picture, across, down, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)

    pair = data.pairs[0]
    straight = data.colours[cv2.GaussianBlur(pair.levels, (0, 0), 1)]
    warped = replace(
        pair, slide=replace(pair.slide, pixels=bent(straight)), pseudo=bent(pair.levels)
    )
    trainer = Trainer(replace(data, pairs=[warped]), replace(PRESETS["light"], steps=400), PARTS, 0)
    whole, box = Box(0, 0, 144, 192), Box(30, 41, 77, 100)
    before = cv2.absdiff(trainer.alignment.registered(0, whole), straight).mean()
    for _ in range(trainer.pretraining):
        trainer.step()
    registered = trainer.alignment.registered(0, whole)
    assert cv2.absdiff(registered, straight).mean() < 0.35 * before
    assert cv2.absdiff(trainer.alignment.registered(0, box), registered[box.slices]).mean() < 0.5


def test_the_published_preset_trains_networks_of_the_published_sizes(folder):
    preset = replace(PRESETS["published"], steps=1, crop=48)
    pairs, _ = open_pairs(folder / "inputs", folder / "targets", None, None, quiet=True)
    trainer = Trainer(prepare_pairs(pairs[:1], preset), preset, PARTS, 0)
    for _ in range(trainer.total):
        trainer.step()
    networks = trainer.generator, trainer.discriminator, trainer.alignment.network
    millions = [sum(p.numel() for p in network.parameters()) / 1e6 for network in networks]
    assert millions == pytest.approx([11.4, 2.76, 2.0], abs=0.06)
    assert np.isfinite([trainer.losses[-1][part] for part in PARTS]).all()


def test_dark_tissue_on_a_light_ground_is_recognised(folder, tmp_path, data):
    for path in (folder / "inputs").iterdir():
        write_tiff(tmp_path / path.name, 25 - tifffile.imread(path), SIZE)
    pairs, _ = open_pairs(tmp_path, folder / "targets", None, None, quiet=True)
    inverted = prepare_pairs(pairs, PRESETS["light"])
    assert data.preparation.bright_tissue
    assert not inverted.preparation.bright_tissue
    assert cv2.absdiff(inverted.pairs[0].levels, data.pairs[0].levels).max() <= 1


def test_a_detectors_offset_changes_no_level(folder, tmp_path, data):
    for path in (folder / "inputs").iterdir():
        write_tiff(tmp_path / path.name, 500 + tifffile.imread(path), SIZE)
    pairs, _ = open_pairs(tmp_path, folder / "targets", None, None, quiet=True)
    raised = prepare_pairs(pairs, PRESETS["light"])
    assert np.abs(raised.pairs[0].levels - data.pairs[0].levels.astype(int)).mean() < 2


@pytest.mark.parametrize("glass", [0, 240])
def test_a_pair_with_a_blank_slide_is_left_out(folder, glass):
    pairs, _ = open_pairs(folder / "inputs", folder / "truth", None, None, quiet=True)
    pairs[1] = replace(pairs[1], slide=section_of(np.full((144, 192, 3), glass, np.uint8)))
    assert [pair.name for pair in prepare_pairs(pairs, PRESETS["light"]).pairs] == ["s5", "s35"]
    with pytest.raises(InputError, match="No pair shows tissue"):
        prepare_pairs(pairs[1:2], PRESETS["light"])


@pytest.mark.parametrize("finer", [True, False])
def test_finer_slides_of_no_stated_size_are_told_from_ones_with_a_margin(folder, tmp_path, finer):
    for path in (folder / "truth").iterdir():
        slide = tifffile.imread(path)
        framed = np.pad(slide, ((24, 24), (32, 32), (0, 0)), "edge")
        tifffile.imwrite(tmp_path / path.name, cv2.resize(slide, (256, 192)) if finer else framed)
    pairs, _ = open_pairs(folder / "inputs", tmp_path, None, None, quiet=True)
    assert pairs[0].slide.shape[:2] == ((144, 192) if finer else (192, 256))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"without": ["adversarial", "pseudo", "registration"]}, "nothing learns from the slides"),
        ({"without": ["psuedo"]}, "Did you mean 'pseudo'"),
        ({"target_pixel_size": "80 um"}, "2 times as wide"),
        ({"target_pixel_size": "40 mm"}, "Check the pixel sizes"),
    ],
)
def test_senseless_options_are_refused_before_training(folder, tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        train(folder, tmp_path / "model.onnx", **options)


def test_exchanged_folders_and_an_output_that_is_no_model_are_refused(folder, tmp_path):
    with pytest.raises(InputError, match="Exchange --inputs"):
        train_stain(folder / "targets", folder / "inputs", tmp_path / "model.onnx")
    with pytest.raises(InputError, match=r"ends in \.onnx"):
        train(folder, folder / "inputs" / "s5.tif")
