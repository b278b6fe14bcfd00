import numpy as np
import pytest

from atlaspress.conversion.making import make_layers, read_layers
from atlaspress.conversion.recipe import read_recipe
from atlaspress.conversion.specimens import cortex
from atlaspress.conversion.specimens.cortex_anatomy import Cortex
from atlaspress.conversion.specimens.cortex_imaging import gallyas, scattering
from atlaspress.conversion.staining.scores import likeness


def test_a_seed_decides_the_block():
    one, again, other = (Cortex(seed).section(7).myelin for seed in (0, 0, 1))
    np.testing.assert_array_equal(one, again)
    assert np.abs(one - other).mean() > 0.02


def test_the_recipe_recovers_the_truth_through_the_shipped_stain(tmp_path, workshop, monkeypatch):
    monkeypatch.setattr(cortex, "SECTIONS", 3)
    recipe = read_recipe(cortex.write_cortex(tmp_path / "cortex"))
    made = make_layers(recipe, read_layers(recipe, workshop), workshop)
    found = {name: series.sections[2].read().squeeze() for name, series in made.items()}
    truth = Cortex(0).section(2)
    solid = truth.solid == 1

    assert cortex.MODEL.stat().st_size < 2_000_000
    ratio = found["scattering"][solid] / scattering(truth)[solid]
    assert np.median(ratio) == pytest.approx(1, abs=0.03)
    scores = likeness(np.where(found["gallyas"], found["gallyas"], 255), gallyas(truth), solid)
    assert scores.ssim > 0.85
    assert scores.colour_difference < 4
    assert np.mean(found["gallyas"].any(axis=2) != (truth.solid + truth.vessels > 0)) < 0.01
    white = truth.white_matter > 0.5
    for name, mask, least in (
        ("white-matter", white, 0.95),
        ("vessels", white & (truth.vessels > 0.5), 0.7),
    ):
        assert 2 * found[name][mask].sum() / (found[name].sum() + mask.sum()) > least
    np.testing.assert_array_equal(found["vessel-projection"] > 0, found["vessels"] > 0)
