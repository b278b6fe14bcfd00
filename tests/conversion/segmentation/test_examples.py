"""From drawings to batches and scores, which needs no TensorFlow."""

import json
import shutil
import tempfile
from dataclasses import replace

import numpy as np
import pytest
import tifffile

from atlaspress.atlas.errors import InputError
from atlaspress.conversion.models.card import Scaling
from atlaspress.conversion.models.scans import open_scans
from atlaspress.conversion.sections import Box
from atlaspress.conversion.segmentation import blocks, training
from atlaspress.conversion.segmentation.crops import Cropper
from atlaspress.conversion.segmentation.examples import UNDRAWN, choose_validation, survey
from atlaspress.conversion.segmentation.presets import PRESETS
from atlaspress.conversion.segmentation.report import overlay
from atlaspress.conversion.segmentation.scores import tally
from atlaspress.conversion.segmentation.truth import open_drawings, truth_of
from tests.conversion.segmentation import drawn
from tests.series import section_of


def truths(images, masks):
    scans = open_scans(images)
    drawings = open_drawings([masks], scans)
    return {
        (name, scan.name): truth_of([by_scan.get(scan.name)], scan, drawn.SHAPE).read()[..., 0]
        for name, by_scan in drawings.items()
        for scan in scans
    }


def test_what_is_not_drawn_is_neither_inside_nor_outside(tmp_path):
    images, masks = drawn.write_sections(tmp_path, numbers=(1, 2, 3), drawn=(1, 2))
    y, x = np.indices(drawn.SHAPE)
    drawn.save_mask(masks / "Drawn" / "s1.png", y < 40)
    drawn.save_mask(masks / "bar" / "ignore" / "s2.png", x < 10)
    found = truths(images, masks)
    first, second = (drawn.section(number)[1] for number in (1, 2))
    assert np.array_equal(found["disc", "s1"], np.where(y < 40, first["disc"], UNDRAWN))
    assert np.array_equal(found["disc", "s2"], second["disc"])
    assert np.array_equal(found["bar", "s2"], np.where(x < 10, UNDRAWN, second["bar"]))
    assert (found["disc", "s3"] == UNDRAWN).all()


def test_qupath_annotations_are_truth_within_their_region(tmp_path):
    def square(name, low, high):
        ring = [[low, low], [high, low], [high, high], [low, high], [low, low]]
        geometry = {"type": "Polygon", "coordinates": [ring]}
        return {
            "type": "Feature",
            "geometry": geometry,
            "properties": {"classification": {"name": name}},
        }

    images, masks = drawn.write_sections(tmp_path, numbers=(1, 2, 3), drawn=())
    masks.mkdir()
    files = {
        "s1": [square("bone", 10, 20), square("Region*", 0, 30)],
        "s2": [square("nerve", 0, 5)],
    }
    for stem, features in files.items():
        text = json.dumps({"type": "FeatureCollection", "features": features})
        (masks / f"{stem}.geojson").write_text(text)
    counts = {
        key: np.bincount(t.ravel(), minlength=2)[:2].tolist()
        for key, t in truths(images, masks).items()
    }
    assert counts == {
        ("bone", "s1"): [800, 100],
        ("bone", "s2"): [72 * 88, 0],
        ("bone", "s3"): [0, 0],
        ("nerve", "s1"): [900, 0],
        ("nerve", "s2"): [72 * 88 - 25, 25],
        ("nerve", "s3"): [0, 0],
    }


def blank_every_disc(folder):
    for path in folder.glob("masks/disc/*"):
        drawn.save_mask(path, np.zeros(drawn.SHAPE))


def save_one_section_as_bytes(folder):
    for channel in ("dapi", "omp"):
        resolution = {"resolution": (5000, 5000), "resolutionunit": "CENTIMETER"}
        tifffile.imwrite(folder / channel / "s2.tif", np.ones(drawn.SHAPE, np.uint8), **resolution)


@pytest.mark.parametrize(
    ("spoil", "options", "message"),
    [
        (blank_every_disc, {}, "Every mask of 'disc' is empty"),
        (lambda folder: (folder / "masks/bone").mkdir(), {}, "bone holds no masks"),
        (
            lambda folder: [shutil.rmtree(p) for p in folder.glob("masks/*")],
            {},
            "no folder of masks",
        ),
        (lambda f: drawn.save_mask(f / "masks/bar/s1.png", np.ones((9, 8))), {}, "is 8 × 9 pixels"),
        (
            lambda f: drawn.save_mask(f / "masks/bar/s77.png", np.ones((9, 8))),
            {},
            "belongs to none",
        ),
        (save_one_section_as_bytes, {}, "2 channels of uint8, but .* 2 of uint16"),
        (lambda folder: (folder / "m.onnx").write_text("notes"), {}, "is not an Atlaspress model"),
        (None, {"coarse": {"disk": 4}}, "Did you mean 'disc'"),
        (None, {"coarse": {"disc": 3}}, "Use 2, 4 or 8"),
        (None, {"validation": ["s8.tif"]}, "No drawn section is called 's8'"),
        (None, {"crop": 100}, "multiple of 16"),
    ],
)
def test_wrong_input_is_refused_before_any_training(tmp_path, monkeypatch, spoil, options, message):
    monkeypatch.setattr(training, "require_extra", lambda *_: None)
    images, masks = drawn.write_sections(tmp_path)
    if spoil:
        spoil(tmp_path)
    before = set(tmp_path.iterdir())
    with pytest.raises(InputError, match=message):
        training.train_segmenter(images, masks, tmp_path / "m.onnx", quiet=True, **options)
    assert set(tmp_path.iterdir()) == before


def test_blocks_give_any_crop_while_holding_only_one(monkeypatch):
    monkeypatch.setattr(blocks, "_HELD_BYTES", 4 * blocks.BLOCK**2)
    pixels = np.random.default_rng(0).integers(0, 4096, (600, 530, 2), np.uint16)
    with tempfile.TemporaryFile() as scratch:
        store = blocks.BlockStore(scratch, 4)
        copy = store.copy(section_of(pixels))
        for box in (copy.box, Box(250, 500, 520, 530)):
            assert np.array_equal(copy.read(box), pixels[box.slices])
        assert store.block.cache_info().currsize == 1


def example(name, *areas):
    truth = np.dstack([np.arange(100).reshape(10, 10) < area for area in areas]).astype(np.uint8)
    return survey(name, section_of(truth), section_of(truth))


def test_validation_shows_a_rare_structure_but_never_takes_its_only_drawing():
    examples = [example(f"s{n}", 50, 20 * (n in (1, 2, 12)), 5 * (n == 3)) for n in range(14)]
    held = choose_validation(examples, (), ())
    assert len(held) == 2
    assert len(held & {"s1", "s2", "s12"}) == 1
    assert "s3" not in held
    assert choose_validation(examples[3:4], (), ()) == set()


def test_validation_stays_apart_from_what_an_earlier_model_learnt():
    examples = [example(f"s{n}", 50) for n in range(14)]
    assert choose_validation(examples, ["s0"], [f"s{n}" for n in range(1, 13)]) == {"s0", "s13"}


@pytest.mark.parametrize("shrink", [1, 4])
def test_half_the_crops_find_a_speck_and_their_truth_turns_with_them(shrink):
    truth = np.zeros((1500, 1500), np.uint8)
    truth[700:712, 300:320] = 1
    examples = [survey("s", section_of(truth), section_of(truth))]
    preset = replace(PRESETS["default"], crop=32, gain=0, shift=0)
    cropper = Cropper(examples, [0], shrink, Scaling(offset=[0], scale=[1]), preset)
    batch = cropper.batch(np.random.default_rng(0), 16, augment=True)
    assert batch.inside[:8].any(axis=(1, 2, 3)).all()
    assert batch.images.shape == (16, 32, 32, 1)
    assert np.array_equal(batch.images, batch.inside)


def test_the_threshold_is_the_one_with_the_best_dice():
    probabilities = np.array([0.1, 0.2, 0.3, 0.3, 0.6, 0.9, 0.99])
    score = tally(probabilities, np.array([0, 0, 1, 1, 0, 1, UNDRAWN], np.uint8)).best()
    assert 0.2 <= score.threshold < 0.3
    assert (score.dice, score.precision, score.recall) == (6 / 7, 3 / 4, 1)
    assert score.cross_entropy == pytest.approx(-np.log([0.9, 0.8, 0.3, 0.3, 0.4, 0.9]).mean())


def test_overlays_have_the_colours_of_the_papers_figure():
    colors = overlay(np.zeros((1, 4, 1)), np.array([[1, 1, 0, 0]]), np.array([[1, 0, 1, 0]]) > 0)
    assert colors[0].tolist() == [[255, 255, 255], [255, 0, 255], [0, 255, 255], [0, 0, 0]]
