"""What needs TensorFlow. Each function that is not a test runs in the process that has it."""

import tomllib
from dataclasses import replace

import numpy as np
import pytest
import tifffile
from click.testing import CliRunner

from atlaspress.atlas.errors import InputError
from atlaspress.cli import main
from atlaspress.conversion.models.card import read_card
from atlaspress.conversion.models.importing import import_model
from atlaspress.conversion.models.prediction import predict
from atlaspress.conversion.models.runtime import Network
from atlaspress.conversion.models.seams import trial_image
from atlaspress.conversion.models.tiler import Model
from atlaspress.conversion.segmentation.presets import PRESETS, Group
from atlaspress.conversion.segmentation.training import train_segmenter
from tests.conversion.segmentation import drawn
from tests.series import section_of

SMALL = {"crop": 32, "batch": 8, "workers": 1, "quiet": True}


def run_command(*arguments):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    return result.exit_code, result.output


@pytest.fixture(scope="module")
def trained(tmp_path_factory, with_tensorflow):
    """Discs are drawn on only some sections, and there only in the left half."""
    folder = tmp_path_factory.mktemp("trained")
    images, masks = drawn.write_sections(folder)
    left = np.broadcast_to(np.arange(drawn.SHAPE[1]) < 44, drawn.SHAPE)
    for number in range(1, 7):
        (masks / "disc" / f"s{number}.png").unlink()
        if number > 2:
            disc = drawn.section(number)[1]["disc"]
            drawn.save_mask(masks / "disc" / f"s{number}.png", disc & left)
            drawn.save_mask(masks / "disc" / "drawn" / f"s{number}.png", left)
    model = folder / "shapes.onnx"
    channels = [f"--images={channel}" for channel in images]
    options = ["--steps=200", "--crop=32", "--workers=1", "--masks", masks, "-o", model]
    status, output = with_tensorflow(run_command, "train", "segment", *channels, *options)
    assert status == 0, output
    recipe = output[output.index("[labels.") :].splitlines()[:3]
    assert tomllib.loads("\n".join(recipe))["labels"]["found"] == {
        "from": ["dapi", "omp"],
        "model": model.as_posix(),
    }
    return model, images, masks


def test_overlapping_structures_are_learnt_from_partial_drawings(trained, tmp_path):
    model, images, _ = trained
    predict(model, images, tmp_path, quiet=True)
    for name, truth in drawn.section(8)[1].items():
        assert drawn.dice(tifffile.imread(tmp_path / name / "s8.tif") > 0, truth) > 0.9


def test_the_card_and_the_report_tell_of_the_training(trained):
    model, *_ = trained
    card = read_card(model)
    assert card.channel_names == ("dapi", "omp")
    assert card.pixel_size_nm == pytest.approx((2000, 2000))
    [held_out] = card.training["held_out"]
    assert held_out not in card.training["learnt"]
    pixels, masks = drawn.section(int(held_out[1:]))
    found = Model(model).predict(section_of(pixels), (2000, 2000)).read()[..., 0] > 0
    dice = card.training["scores"]["bar"]["dice"]
    assert dice == pytest.approx(drawn.dice(found, masks["bar"]))
    report = model.with_suffix(".report.html").read_text("utf-8")
    assert f"{dice:.3f}" in report
    assert (report.count("<img"), report.count("<svg")) == (2, 2)
    assert not list(model.parent.glob("*checkpoint*"))


def test_training_goes_on_from_a_model_with_a_new_coarse_structure(
    trained, tmp_path, with_tensorflow
):
    model, images, masks = trained
    for number in range(1, 7):
        drawn.save_mask(tmp_path / "more/big" / f"s{number}.png", drawn.section(number)[1]["disc"])
        drawn.save_mask(tmp_path / "more/also" / f"s{number}.png", drawn.section(number)[1]["bar"])
    out, both = tmp_path / "next.onnx", [masks, tmp_path / "more"]
    options = {"start_from": model, "coarse": {"big": 2}, "steps": 4} | SMALL
    result = with_tensorflow(train_segmenter, images, both, out, **options)
    assert result.scores["bar"].dice > 0.8  # which four steps from nothing cannot reach
    card = read_card(out)
    assert [head.name for head in card.structures] == ["also", "bar", "disc", "big"]
    assert card.training["held_out"] == read_card(model).training["held_out"]
    assert (card.training["steps"], card.size_multiple) == (204, 32)


def test_one_drawn_section_gives_a_model_with_no_scores(tmp_path, with_tensorflow):
    images, masks = drawn.write_sections(tmp_path, [1], [1])
    trained = with_tensorflow(train_segmenter, images, masks, tmp_path / "m.onnx", steps=1, **SMALL)
    assert trained.scores == {"bar": None, "disc": None}
    assert len(predict(trained.model, images, tmp_path / "found", quiet=True)) == 2


def train_with_a_stop(images, masks, out, stop_at, **options):
    from atlaspress.conversion.segmentation import trainer

    steps, learn = [], trainer.Trainer._learn

    def stopping(self, step):
        if step == stop_at:
            raise KeyboardInterrupt
        steps.append(step)
        return learn(self, step)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("atlaspress.conversion.models.steps.SECONDS_BETWEEN_CHECKPOINTS", 0)
        patch.setattr(trainer.Trainer, "_learn", stopping)
        with pytest.raises(KeyboardInterrupt):
            train_segmenter(images, masks, out, **options)
        stop_at = None
        train_segmenter(images, masks, out, **options)
    return steps


def test_a_resumed_training_equals_an_unbroken_one_of_the_same_seed(tmp_path, with_tensorflow):
    """With the paper's preset, whose dropout and stages have the most state to restore."""
    images, masks = drawn.write_sections(tmp_path)
    for path in [*masks.glob("bar/*"), masks / "bar"]:
        path.rmdir() if path.is_dir() else path.unlink()
    options = {"preset": "paper", "steps": 6, "seed": 3} | SMALL
    with_tensorflow(train_segmenter, images, masks, tmp_path / "a.onnx", **options)
    steps = with_tensorflow(train_with_a_stop, images, masks, tmp_path / "b.onnx", 3, **options)
    assert steps == list(range(6))
    assert (tmp_path / "a.onnx").read_bytes() == (tmp_path / "b.onnx").read_bytes()


def export(path, preset, pixels):
    """Keras's own probabilities, from a network whose every weight is random."""
    from atlaspress.conversion.segmentation.framework import tf
    from atlaspress.conversion.segmentation.graphs import read_weights, write_graph
    from atlaspress.conversion.segmentation.networks import build_network

    network, random = build_network(preset, 2, 1), np.random.default_rng(0)
    network.set_weights(
        [w + random.uniform(0, 0.3, w.shape) * (w.ndim == 1) for w in network.get_weights()]
    )
    write_graph(path, [network], [Group(("a",), 1)])
    assert all(map(np.array_equal, read_weights(path, 0), network.get_weights()))
    return tf.sigmoid(network(pixels[None]))[0].numpy()


@pytest.mark.parametrize("preset", PRESETS.values(), ids=PRESETS)
def test_the_graph_equals_keras_and_sees_no_further_than_its_halo(
    tmp_path, with_tensorflow, preset
):
    pixels = trial_image(256, 32, 2)
    expected = with_tensorflow(export, tmp_path / "m.onnx", preset, pixels)
    network = Network(tmp_path / "m.onnx", "NCHW")
    np.testing.assert_allclose(network(pixels), expected, atol=1e-5)
    pixels[: 112 - preset.halo] = pixels[144 + preset.halo :] = 1e6
    np.testing.assert_allclose(network(pixels)[112:144], expected[112:144], atol=1e-5)


def losses_and_gradients(logits, inside, known):
    from atlaspress.conversion.segmentation.framework import tf
    from atlaspress.conversion.segmentation.learner import loss_of

    def plain(logits):
        def total(values):
            return tf.reduce_sum(values * known, axis=(0, 1, 2))

        chance = tf.sigmoid(logits)
        entropy = total(tf.nn.sigmoid_cross_entropy_with_logits(inside, logits)) / total(1.0)
        dice = (2 * total(chance * inside) + 1) / (total(chance + inside) + 1)
        return tf.reduce_mean(entropy + tf.where(total(inside) > 0, 1 - dice, 0))

    results, logits = [], tf.Variable(logits)
    for loss in (plain, lambda logits: loss_of(logits * 1, inside, known, dice=True)):
        with tf.GradientTape() as tape:
            value = loss(logits)
        results.append((float(value), tape.gradient(value, logits).numpy()))
    return results


def test_the_written_gradient_equals_the_automatic_one_and_is_zero_where_undrawn(with_tensorflow):
    logits, inside, known = np.random.default_rng(0).normal(size=(3, 2, 5, 6, 3)).astype("f4")
    inside, known = np.float32(inside > 0.5), np.float32(known > -0.5)
    inside[..., 2] = 0  # a structure that the batch lacks has no Dice
    plain, ours = with_tensorflow(losses_and_gradients, logits, inside, known)
    assert ours[0] == pytest.approx(plain[0], rel=1e-5)
    np.testing.assert_allclose(ours[1], plain[1], atol=1e-7)
    assert not ours[1][known == 0].any()


def singular_values(matrix):
    from atlaspress.conversion.segmentation.muon import orthogonal

    return np.linalg.svd(matrix.T @ orthogonal(matrix).numpy(), compute_uv=False)


def test_muon_keeps_a_gradients_directions_and_evens_their_lengths(with_tensorflow):
    basis, _ = np.linalg.qr(np.random.default_rng(0).normal(size=(72, 8)))
    lengths = np.geomspace(30, 1, 8)
    evened = with_tensorflow(singular_values, np.float32(basis * lengths)) / lengths
    np.testing.assert_allclose(evened, 1, atol=0.35)


def rates(preset):
    from atlaspress.conversion.segmentation.learner import learning_rate

    return [learning_rate(step, preset) for step in range(preset.steps)]


def test_the_papers_three_stages_and_the_defaults_one_cycle(with_tensorflow):
    staged, cycle = (
        with_tensorflow(rates, replace(PRESETS[n], steps=60)) for n in ("paper", "default")
    )
    assert staged == [1e-4] * 20 + [5e-5] * 20 + [1e-5] * 20
    assert np.argmax(cycle) == 6
    assert cycle[-1] < cycle[0] < max(cycle) / 10


def save_keras(path, pixels, *, dense=False):
    from atlaspress.conversion.segmentation.framework import keras

    layers, images = keras.layers, keras.Input((32, 32, 2))
    near = layers.Conv2D(4, 3, padding="same", activation="relu")(images)
    far = layers.UpSampling2D()(layers.Conv2D(4, 3, padding="same")(layers.MaxPooling2D()(near)))
    output = layers.Conv2D(2, 1, activation="softmax")(layers.Concatenate()([near, far]))
    model = keras.Model(images, layers.Dense(1)(layers.Flatten()(output)) if dense else output)
    model.save(path)
    return model(pixels[None] / 4095).numpy()[0]


@pytest.mark.parametrize("suffix", [".keras", ".h5"])
def test_a_keras_model_of_fixed_size_is_imported_for_any_size(tmp_path, with_tensorflow, suffix):
    source, pixels = tmp_path / f"own{suffix}", drawn.section(1)[0]
    expected = with_tensorflow(save_keras, source, pixels[:32, :32])
    options = {"structures": ["background", "disc"], "divide_by": [4095]}
    imported = with_tensorflow(import_model, source, tmp_path / "own.onnx", **options)
    assert imported.difference < 1e-5
    found = Model(tmp_path / "own.onnx").predict(section_of(pixels), None).scores.read()
    np.testing.assert_allclose(found[:24, :24, 0], expected[:24, :24, 1], atol=1e-5)


def test_a_keras_classifier_is_refused(tmp_path, with_tensorflow):
    with_tensorflow(save_keras, tmp_path / "own.keras", np.zeros((32, 32, 2)), dense=True)
    with pytest.raises(InputError, match="cannot be converted for images of any size"):
        with_tensorflow(
            import_model,
            tmp_path / "own.keras",
            tmp_path / "a.onnx",
            structures=["a"],
            divide_by=[1],
        )
