import csv
import io

import cv2
import numpy as np
import pytest
import tifffile
from click.testing import CliRunner
from skimage.color import deltaE_cie76, rgb2lab

from atlaspress.atlas.errors import InputError
from atlaspress.cli import main
from atlaspress.conversion.specimens.cortex_anatomy import Cortex
from atlaspress.conversion.specimens.cortex_imaging import gallyas, scattering, weak_slide
from atlaspress.conversion.staining.evaluation import evaluate_stain
from atlaspress.conversion.staining.scores import fidelity, likeness, unevenness


@pytest.fixture(scope="module")
def tissue():
    return Cortex(0).section(10)


def test_scores_agree_with_other_implementations(tissue):
    ours, theirs, mask = gallyas(tissue), np.roll(gallyas(tissue), 2, axis=1), tissue.solid > 0.5
    found, (a, b) = likeness(ours, theirs, mask), (rgb2lab(ours)[mask], rgb2lab(theirs)[mask])
    assert found.colour_difference == pytest.approx(deltaE_cie76(a, b).mean(), rel=0.01)
    assert found.pearson == pytest.approx(np.corrcoef(a[:, 0], b[:, 0])[0, 1], abs=1e-3)
    assert found.ssim < 0.7
    assert likeness(ours, ours, mask) == pytest.approx((1, 1, 0), abs=1e-4)
    assert unevenness([np.array([50, 0, 0]), np.array([56, 8, 0])]) == 5


def test_fidelity_exposes_vessels_that_the_input_lacks(tissue):
    honest, source, mask = gallyas(tissue), scattering(tissue), tissue.solid > 0.5
    invented = honest.copy()
    for x in range(100, 300, 20):
        cv2.circle(invented, (x, 235), 4, (255, 255, 255), cv2.FILLED)
    (high, _), (low, left) = fidelity(honest, source, mask), fidelity(invented, source, mask)
    assert high > 0.9
    assert low < high - 0.1
    assert abs(np.unravel_index(left.argmax(), left.shape)[0] - 235) <= 4


def test_a_slide_is_registered_before_it_is_scored(tissue, tmp_path):
    slide = weak_slide(tissue, np.random.default_rng(1))
    for name, pixels in (
        ("stained", gallyas(tissue)),
        ("slides", slide),
        ("maps", scattering(tissue)),
    ):
        (tmp_path / name).mkdir()
        tifffile.imwrite(tmp_path / name / "=1.tif", pixels)
    stained, slides, maps, report = (
        str(tmp_path / n) for n in ("stained", "slides", "maps", "r.html")
    )
    words = ["evaluate-stain", stained, slides, "--inputs", maps, "--report", report]
    result = CliRunner().invoke(main, words)
    one, mean = csv.DictReader(io.StringIO(result.stdout))
    assert (one["name"], mean["name"]) == ("'=1", "mean")
    assert float(one["pearson"]) > 0.95 > evaluate_stain(stained, slides, aligned=True).mean.pearson
    assert float(one["fidelity"]) > 0.9
    assert "Detail that the input lacks" in (tmp_path / "r.html").read_text()

    tifffile.imwrite(tmp_path / "slides" / "=1.tif", slide[:-10])
    with pytest.raises(InputError, match="differ in size"):
        evaluate_stain(stained, slides, aligned=True)
