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
from benchmarks.oct_phantom import FOCUS_MM, RAYLEIGH_MM, STEP_MM, image_phantom
from benchmarks.timing import print_table

_SIDE, _BLOCK = 384, 48
_BY_CURVE_FIT = 1000


def _settings(average: int, depth_um: int = 150) -> Fit:
    table = {"pixel_size": "3 um", "depth_step": "3 um", "values": "amplitude", "average": average}
    return Fit.model_validate(table | {"depth": f"{depth_um} um"})


def _phantom(correlated: bool) -> tuple[Array, Array]:
    """Squares of 4 to 20 per millimetre under a tilted surface, with a curved focus."""
    rng = np.random.default_rng(0)
    values = rng.permutation(np.linspace(4, 20, (_SIDE // _BLOCK) ** 2, dtype=np.float32))
    truth = np.kron(values.reshape(_SIDE // _BLOCK, -1), np.ones((_BLOCK, _BLOCK), np.float32))
    x = np.linspace(-1, 1, _SIDE, dtype=np.float32)
    surface, focus = 0.06 + 0.01 * x, FOCUS_MM + 0.01 * (x**2 + x[:, None] ** 2)
    volume = image_phantom(truth, rng, surface_mm=surface, focus_mm=focus, correlated=correlated)
    return truth, volume


def _accuracy() -> None:
    rows = []
    for correlated, trials in ((False, [(4, 150)]), (True, [(4, 150), (4, 200), (8, 150)])):
        truth, volume = _phantom(correlated)
        for n, depth_um in trials:
            fit = _settings(n, depth_um)
            scan = read_scan(volume, fit, (0, 0), "the phantom")
            optics = calibrate(profiles_of(scan, fit), None, None)
            known = truth[::n, ::n]
            error = fit_scan(scan, fit, optics)[..., 0] / known - 1
            groups = (known > 0, known < 8, known > 12)
            rows.append(
                [
                    "correlated" if correlated else "independent",
                    f"{n}×{n}, {depth_um} µm",
                    *(f"{np.median(np.abs(error[group])):.1%}" for group in groups),
                    f"{np.median(error):+.1%}",
                    f"{1e3 * optics.focus_mm[0]:.1f}, {1e3 * optics.rayleigh_mm:.1f}",
                ]
            )
    found = f"Focus, range (true: {1e3 * FOCUS_MM:.0f}, {1e3 * RAYLEIGH_MM:.0f} µm)"
    print_table(
        ["Speckle", "Average, depth", "Median error", "4–8 /mm", "12–20 /mm", "Bias", found], rows
    )


def _model(z: Array, scattering: float, back: float, focus: float) -> Array:
    power = back * np.exp(-2 * scattering * z) / (1 + ((z - focus) / RAYLEIGH_MM) ** 2)
    return np.asarray(np.sqrt(1 + power))


def _speed() -> None:
    """Both fit the same averaged samples, with the true optics, on one core."""
    rng = np.random.default_rng(1)
    truth = np.kron(rng.uniform(4, 20, (64, 64)), np.ones((4, 4))).astype(np.float32)
    scan = read_scan(image_phantom(truth, rng), _settings(4), (0, 0), "the phantom")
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
