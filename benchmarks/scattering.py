"""The scattering fit: its error on a phantom, and its speed beside `scipy.optimize.curve_fit`."""

import time
from functools import partial

import numpy as np
from scipy.optimize import curve_fit

from atlaspress.atlas.geometry import Array
from atlaspress.conversion.scattering.calibration import calibrate
from atlaspress.conversion.scattering.fit import fit_lines
from atlaspress.conversion.scattering.settings import Fit
from atlaspress.conversion.scattering.surface import gather_lines
from atlaspress.conversion.scattering.tiles import fit_scan, profiles_of, read_scan
from atlaspress.conversion.specimens.cortex_anatomy import Cortex
from atlaspress.conversion.specimens.cortex_imaging import scattering
from benchmarks.oct_phantom import FOCUS_MM, RAYLEIGH_MM, STEP_MM, image_phantom
from benchmarks.timing import print_table

_SIDE, _AVERAGE, _SQUARES = 384, 4, 8
_BY_CURVE_FIT = 1000


def _settings(despeckle: bool = True) -> Fit:
    table = {"pixel_size": "3 um", "depth_step": "3 um", "values": "amplitude"}
    return Fit.model_validate(table | {"despeckle": despeckle})


def _truths() -> dict[str, Array]:
    """Scattering per millimetre in each pixel of a map: even, layered, and with no order at all."""
    rng, side = np.random.default_rng(0), _SIDE // _AVERAGE
    squares = rng.permutation(np.linspace(4, 20, _SQUARES**2)).reshape(_SQUARES, -1)
    return {
        "Squares": np.kron(squares, np.ones((side // _SQUARES,) * 2)),
        "Generated cortex": scattering(Cortex(0).section(20))[90:, 140:][:side, :side],
        "Random pixels": rng.uniform(4, 20, (side, side)),
    }


def _errors(truth: Array, correlated: bool) -> list[str]:
    """Under a tilted surface and a curved focus, which is calibrated."""
    x = np.linspace(-1, 1, _SIDE, dtype=np.float32)
    volume = image_phantom(
        np.kron(truth, np.ones((_AVERAGE, _AVERAGE))).astype(np.float32),
        np.random.default_rng(1),
        surface_mm=0.06 + 0.01 * x,
        focus_mm=FOCUS_MM + 0.01 * (x**2 + x[:, None] ** 2),
        correlated=correlated,
    )
    scan, tissue = read_scan(volume, _settings(), (0, 0), "the phantom"), truth > 2
    optics = calibrate(profiles_of(scan, _settings()), None, None)
    maps = (fit_scan(scan, _settings(despeckle), optics)[..., 0] for despeckle in (True, False))
    errors = [fitted[tissue] / truth[tissue] - 1 for fitted in maps]
    return [*(f"{np.median(np.abs(e)):.1%}" for e in errors), f"{np.median(errors[0]):+.1%}"]


def _accuracy() -> None:
    print_table(
        ["Tissue", "Speckle", "Median error", "Without despeckling", "Bias"],
        (
            [name, speckle, *_errors(truth, speckle == "correlated")]
            for name, truth in _truths().items()
            for speckle in ("correlated", "independent")
        ),
    )


def _model(z: Array, mu: float, back: float, focus: float) -> Array:
    power = back * np.exp(-2 * mu * z) / (1 + ((z - focus) / RAYLEIGH_MM) ** 2)
    return np.asarray(np.sqrt(1 + power))


def _speed() -> None:
    """Both fit the same averaged samples, with the true optics, on one core."""
    rng = np.random.default_rng(1)
    truth = np.kron(rng.uniform(4, 20, (64, 64)), np.ones((4, 4))).astype(np.float32)
    scan = read_scan(image_phantom(truth, rng), _settings(), (0, 0), "the phantom")
    lines, known = np.arange(scan.surface.size), truth[::4, ::4].ravel()
    samples = gather_lines(scan.amplitudes, lines, np.full(lines.size, 24), 50)
    depth, focus = STEP_MM * np.arange(4, 54), FOCUS_MM - 0.06

    many = np.tile(samples, 60)
    started = time.process_time()
    ours = fit_lines(many, depth, np.full(many.shape[1], focus), RAYLEIGH_MM, scan.floor)[0]
    each = (time.process_time() - started) / many.shape[1]
    started = time.process_time()
    theirs = [
        curve_fit(partial(_model, focus=focus), depth, line, (10, 2 * line[0] ** 2))[0][0]
        for line in samples.T[:_BY_CURVE_FIT].astype(float)
    ]
    peer = (time.process_time() - started) / _BY_CURVE_FIT
    errors = (
        np.array(fitted[:_BY_CURVE_FIT]) / known[:_BY_CURVE_FIT] - 1 for fitted in (theirs, ours)
    )
    rows = zip(("curve_fit, unbounded", "Atlaspress"), (peer, each), errors, strict=True)
    print_table(
        ["Fit", "µs a pixel", "Times faster", "Median error"],
        (
            [n, f"{1e6 * s:.2f}", f"{peer / s:.0f}", f"{np.median(np.abs(e)):.1%}"]
            for n, s, e in rows
        ),
    )


if __name__ == "__main__":
    _accuracy()
    _speed()
