"""Calibrating the focus and the Rayleigh range from the tissue itself.

The mean logarithm of many A-lines is a straight line in depth, whatever mixture of tissues they
cross, plus half the logarithm of the confocal function. The optics are what leaves every patch's
profile straightest. Lengths are in millimetres, and depths count from an A-line's first sample.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from atlaspress.atlas.geometry import Array, Floats
from atlaspress.conversion.scattering.fit import confocal_power

_TRIED_RANGES = (0.035, 0.07, 0.14, 0.4)
_FARTHEST = 0.3
_DECISIVE = 25.0  # in χ², between two answers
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
    """The optics that explain the profiles best, keeping whichever value is given.

    A focus above the tissue bends profiles much as one below it does, so the search starts from
    both sides and the middle, and every answer that fits nearly as well adds to the doubt.
    """
    from scipy.optimize import approx_fprime, least_squares

    problem = _Problem(profiles, focus_mm, rayleigh_mm)
    scales = np.array([*[0.05] * problem.terms, 1.0])
    answers = [
        least_squares(problem.misfit, start, x_scale=scales, max_nfev=40)
        for start in problem.starts()
    ]
    best = min(answers, key=lambda answer: answer.cost)
    variance = max(2 * best.cost / len(best.fun), 1e-12)
    precision = best.jac.T @ best.jac / variance + np.diag((20 * scales) ** -2.0)
    gradient = approx_fprime(best.x, problem.slope, 1e-5 * scales)
    rivals = [a.x for a in answers if 2 * (a.cost - best.cost) < _DECISIVE * variance]
    doubt = max(
        np.sqrt(gradient @ np.linalg.solve(precision, gradient)),
        np.ptp([problem.slope(values) for values in rivals]),
    )
    return replace(problem.optics(best.x), doubt=float(doubt))


class _Problem:
    """Its unknowns are the factors of the focus, unless that is given, and the log of the range."""

    def __init__(
        self, profiles: Sequence[Profile], focus_mm: float | None, rayleigh_mm: float | None
    ) -> None:
        self.focus_mm, self.rayleigh_mm = focus_mm, rayleigh_mm
        self.terms = 6 if focus_mm is None else 0
        # One row a profile, filled up with samples that have no weight.
        shape = len(profiles), max(len(profile.logs) for profile in profiles)
        self.depth_mm, self.logs, self.weights = np.zeros((3, *shape))
        self.straight = np.zeros((*shape, 2))  # an orthonormal basis of straight lines
        for row, profile in enumerate(profiles):
            used = row, slice(len(profile.logs))
            self.depth_mm[used], self.logs[used] = profile.depth_mm, profile.logs
            self.weights[used] = np.sqrt(profile.lines)
            self.straight[used] = np.linalg.qr(np.vander(profile.depth_mm, 2))[0]
        self.x, self.y = np.transpose([profile.xy for profile in profiles])[..., None]
        self.depths = self.depth_mm[self.weights > 0]

    def starts(self) -> Iterator[Floats]:
        """The best flat focus of a coarse search above, within and below the profiles."""
        top, bottom = self.depths.min(), self.depths.max()
        spans = [(top - _FARTHEST, top), (top, bottom), (bottom, bottom + _FARTHEST)]
        for span in spans if self.terms else spans[:1]:
            tried = (
                np.array([*[depth, 0, 0, 0, 0, 0][: self.terms], np.log(rayleigh)])
                for depth, rayleigh in product(np.linspace(*span, 13), _TRIED_RANGES)
            )
            yield min(tried, key=lambda values: float(np.square(self.misfit(values)).sum()))

    def optics(self, values: Floats) -> Optics:
        focus = tuple(values[:-1].tolist()) if self.focus_mm is None else (self.focus_mm,)
        rayleigh = float(np.exp(np.clip(values[-1], *np.log(_RAYLEIGH_LIMITS))))
        return Optics(focus, self.rayleigh_mm or rayleigh)

    def misfit(self, values: Floats) -> Floats:
        """What neither these optics nor a straight line explain."""
        tried = self.optics(values)
        power = confocal_power(self.depth_mm, tried.focus_at(self.x, self.y), tried.rayleigh_mm)
        rest = (self.weights * (self.logs - np.log(power) / 2))[..., None]
        left = (rest - self.straight @ (self.straight.mT @ rest))[self.weights > 0]
        # A weak pull towards a flat focus settles the corners of tiles with little tissue.
        return np.concatenate([left.ravel(), 10 * values[1:-1]])

    def slope(self, values: Floats) -> float:
        """What these optics add to every scattering coefficient."""
        tried = self.optics(values)
        power = confocal_power(self.depths, tried.focus_at(0.0, 0.0), tried.rayleigh_mm)
        return float(np.polyfit(self.depths, np.log(power) / 2, 1)[0])
