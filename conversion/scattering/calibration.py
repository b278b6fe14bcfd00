"""Calibrating the focus and the Rayleigh range from the tissue itself.

The mean logarithm of many A-lines is a straight line in depth, whatever mixture of tissues they
cross, plus half the logarithm of the confocal function. The optics are what leaves every patch's
profile straightest. Lengths are in millimetres, and depths count from an A-line's first sample.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from atlaspress.atlas.geometry import Array, Floats
from atlaspress.conversion.scattering.fit import confocal_power

_USUAL_RAYLEIGH = 0.07
_RAYLEIGH_LIMITS = (0.01, 3.0)


@dataclass(frozen=True)
class Profile:
    """The mean log amplitude of one patch of a tile, at depths that lie wholly in tissue."""

    xy: tuple[float, float]  # the patch's centre, from -1 to 1 across the tile
    lines: int
    depth_mm: Floats
    logs: Floats


@dataclass(frozen=True)
class Optics:
    """The Rayleigh range, and the depth of the focus as a quadratic surface across a tile."""

    focus_mm: tuple[float, ...]  # the factors of 1, x, y, x², y² and xy
    rayleigh_mm: float
    doubt: float = 0.0  # the standard error, per millimetre, that they add to every map

    def focus_at(self, x: Array | float, y: Array | float) -> Array:
        """The depth of the focus at places from -1 to 1 across the tile."""
        terms = (1, x, y, x * x, y * y, x * y)
        return np.asarray(sum(f * term for f, term in zip(self.focus_mm, terms, strict=False)))


def calibrate(
    profiles: Sequence[Profile], focus_mm: float | None, rayleigh_mm: float | None
) -> Optics:
    """The optics that explain the profiles best, keeping whichever value is given."""
    from scipy.optimize import approx_fprime, least_squares

    terms = 0 if focus_mm is not None else 6

    def optics(values: Floats) -> Optics:
        focus = tuple(values[:terms].tolist()) if focus_mm is None else (focus_mm,)
        return Optics(focus, rayleigh_mm or float(np.clip(np.exp(values[-1]), *_RAYLEIGH_LIMITS)))

    # What no straight line explains: the projection that removes one from a profile.
    bases = [np.linalg.qr(np.vander(profile.depth_mm, 2))[0] for profile in profiles]

    def misfit(values: Floats) -> Floats:
        tried, left = optics(values), []
        for profile, basis in zip(profiles, bases, strict=True):
            power = confocal_power(profile.depth_mm, tried.focus_at(*profile.xy), tried.rayleigh_mm)
            rest = profile.logs - np.log(power) / 2
            left.append(np.sqrt(profile.lines) * (rest - basis @ (basis.T @ rest)))
        # A weak pull towards a flat focus settles the corners of tiles with little tissue.
        return np.concatenate([*left, 10 * values[1:terms]])

    depths = np.concatenate([profile.depth_mm for profile in profiles])
    starts = (
        np.array([*[depth, 0, 0, 0, 0, 0][:terms], np.log(_USUAL_RAYLEIGH)])
        for depth in np.linspace(depths.min() - 0.1, depths.max() + 0.1, 15)
    )
    start = min(starts, key=lambda values: float(np.square(misfit(values)).sum()))
    scales = np.array([*[0.05] * terms, 1.0])
    best = least_squares(misfit, start, x_scale=scales)

    def slope(values: Floats) -> float:
        """What these optics add to every scattering coefficient."""
        tried = optics(values)
        power = confocal_power(depths, tried.focus_at(0.0, 0.0), tried.rayleigh_mm)
        return float(np.polyfit(depths, np.log(power) / 2, 1)[0])

    gradient = approx_fprime(best.x, slope, 1e-5 * scales)
    variance = max(2 * best.cost / len(best.fun), 1e-12)
    precision = best.jac.T @ best.jac / variance + np.diag((20 * scales) ** -2.0)
    doubt = float(np.sqrt(gradient @ np.linalg.solve(precision, gradient)))
    return replace(optics(best.x), doubt=doubt)
