import tracemalloc

import numpy as np
import pytest
from scipy.optimize import minimize

from atlaspress.atlas.errors import InputError
from atlaspress.conversion.scattering.calibration import Optics, calibrate
from atlaspress.conversion.scattering.fit import Floor, fit_lines
from atlaspress.conversion.scattering.settings import Fit
from atlaspress.conversion.scattering.tiles import bytes_to_fit, fit_scan, profiles_of, read_scan
from benchmarks.oct_phantom import FOCUS_MM, RAYLEIGH_MM, STEP_MM, image_phantom

TRUE_OPTICS = Optics((FOCUS_MM,), RAYLEIGH_MM)
DEPTH = np.linspace(0.01, 0.16, 50)


def settings(**keys):
    return Fit.model_validate(
        {"pixel_size": "3um", "depth_step": "3um", "values": "amplitude"} | keys
    )


def amplitude(scattering, back, focus=0.05, offset=0.0):
    confocal = 1 / (1 + ((DEPTH - focus) / 0.07) ** 2)
    return offset + np.sqrt(back * np.exp(-2 * scattering * DEPTH) * confocal)


def fitted(volume, optics=TRUE_OPTICS, **keys):
    fit = settings(**keys)
    return fit_scan(read_scan(volume, fit, (0, 0), "tile"), fit, optics)


@pytest.fixture(scope="module")
def slab():
    return image_phantom(np.full((48, 64), 10, np.float32), np.random.default_rng(0))


@pytest.mark.parametrize("back", [1e-9, 1.0, 1e12])
def test_a_clean_line_gives_its_coefficients_in_any_unit(back):
    offset = 0.1 * np.sqrt(back)
    lines = np.stack([amplitude(s, back, offset=offset) for s in (1, 8, 25)], 1).astype(np.float32)
    found = fit_lines(lines, DEPTH, np.full(3, 0.05), 0.07, Floor(offset=float(offset)))
    np.testing.assert_allclose(found[:2], [[1, 8, 25], [back] * 3], rtol=2e-3)


def test_the_fit_is_the_likeliest_one_for_speckle():
    line = amplitude(9, 400) * np.random.default_rng(0).gamma(50, 1 / 50, 50)

    def unlikelihood(p):
        mean = amplitude(p[0], np.exp(p[1]))
        return np.sum(np.log(mean) + line / mean)

    best = minimize(unlikelihood, (5, 5)).x
    found = fit_lines(line[:, None].astype(np.float32), DEPTH, np.array([0.05]), 0.07, Floor())
    np.testing.assert_allclose(found[:2, 0], [best[0], np.exp(best[1])], rtol=1e-3)


def test_calibration_finds_a_curved_focus_and_scattering_within_five_percent():
    x = np.linspace(-1, 1, 256, dtype=np.float32)
    truth = np.tile(np.where(x < 0.2, 6, 15).astype(np.float32), (192, 1))
    volume = image_phantom(
        truth, np.random.default_rng(1), surface_mm=0.06 + 0.015 * x, focus_mm=0.12 + 0.02 * x**2
    )
    scan = read_scan(volume, settings(), (0, 0), "tile")
    optics = calibrate(profiles_of(scan, settings()), None, None)
    assert optics.rayleigh_mm == pytest.approx(RAYLEIGH_MM, rel=0.05)
    assert optics.focus_at(0.0, 0.0) == pytest.approx(0.12, abs=0.003)
    assert optics.focus_at(1.0, 0.0) == pytest.approx(0.14, abs=0.005)
    assert optics.doubt < 0.3
    assert np.abs(scan.surface * STEP_MM - (0.06 + 0.015 * x[2::4])).max() < 2 * STEP_MM
    error = fit_scan(scan, settings(), optics)[..., 0] / truth[::4, 2::4] - 1
    assert np.median(np.abs(error)) < 0.05


@pytest.mark.parametrize("correlated", [False, True])
def test_the_fit_knows_how_much_speckle_moves_it(correlated):
    truth = np.full((160, 160), 10, np.float32)
    volume = image_phantom(truth, np.random.default_rng(4), correlated=correlated)
    lines = read_scan(volume, settings(), (0, 0), "tile").amplitudes[24:74].reshape(50, -1)
    depth, focus = STEP_MM * np.arange(4, 54), np.full(lines.shape[1], FOCUS_MM - 0.06)
    scattering, _, variance = fit_lines(lines, depth, focus, RAYLEIGH_MM, Floor(noise=0.886))
    assert variance.mean() == pytest.approx(scattering.var(), rel=0.2)


def test_despeckling_meets_five_percent_and_keeps_a_line_one_pixel_wide():
    truth = np.full((128, 128), 8, np.float32)
    truth[:, 64:68] = 18
    volume = image_phantom(truth, np.random.default_rng(5), correlated=True)
    alone, pooled = (fitted(volume, despeckle=on) for on in (False, True))
    before, after = (np.median(np.abs(m[..., 0] / truth[::4, ::4] - 1)) for m in (alone, pooled))
    assert after < 0.05 < before
    np.testing.assert_allclose(pooled[:, 15:18, 0].mean(axis=0), [8, 18, 8], atol=0.8)
    assert np.log(pooled[..., 1]).std() < 0.8 * np.log(alone[..., 1]).std()


@pytest.mark.parametrize(("axis", "average"), [("z", 1), ("z", 4), ("y", 4), ("y", 16)])
def test_a_fit_takes_about_the_memory_that_it_asks_for(slab, axis, average):
    volume = np.tile(slab, (1, 2 * min(average, 4), 4))
    volume = volume.transpose(1, 0, 2) if axis == "y" else volume
    keys = {"depth_axis": axis, "average": average}
    tracemalloc.start()
    fitted(volume, **keys)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert 0.4 < peak / bytes_to_fit(volume.shape, settings(**keys)) <= 1


def test_noise_near_the_signal_does_not_flatten_the_slope():
    dim = image_phantom(np.full((96, 96), 12, np.float32), np.random.default_rng(2), decibels=22)
    assert np.median(fitted(dim)[..., 0]) == pytest.approx(12, rel=0.03)


def test_what_holds_no_tissue_is_zero():
    truth = np.full((64, 96), 10, np.float32)
    truth[:, :32] = truth[32:40, 64:72] = 0
    found = fitted(image_phantom(truth, np.random.default_rng(3)))[..., 0]
    np.testing.assert_array_equal(found > 0, truth[::4, ::4] > 0)


def test_every_way_of_storing_a_volume_gives_the_same_maps(slab):
    plain = fitted(slab)
    for other in (
        fitted(slab**2, values="intensity"),
        fitted(200 * np.log10(slab), values="decibels", decibels_per_count=0.1),
        fitted(slab.transpose(1, 0, 2), depth_axis="y"),
        fitted(slab.transpose(1, 2, 0), depth_axis="x"),
    ):
        np.testing.assert_allclose(other, plain, rtol=0.01)


def test_a_volume_that_is_too_shallow_or_not_in_decibels_is_refused(slab):
    with pytest.raises(InputError, match="tile reaches only"):
        fitted(slab[:50])
    with pytest.raises(InputError, match="decibels_per_count"):
        fitted(10 * slab, values="decibels")
