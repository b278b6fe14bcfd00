"""Tells mounting from anatomy, which is what keeps a curved specimen from being straightened.

The step from one section to the next is the difference of their mountings, plus the change of
the anatomy. Mountings are independent of each other; anatomy changes steadily. That difference
in their statistics is estimated from the series itself, by maximum likelihood, and the mountings
are then its best linear estimate (a Wiener filter). An aligned stack has none, and is left alone.

Every covariance is banded, so the cost is linear in the number of sections.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial

import numpy as np
from scipy.linalg import cholesky_banded, lapack

from atlaspress.atlas.geometry import Array, Floats

_RATIOS = tuple(10.0 ** np.arange(-6, 3.1, 0.5))  # anatomy's variance for each step : mounting's
_JITTER = 0.05  # the share of anatomy's apparent change that does not carry on to the next step


def _factors(
    depths: Array, scatter: Array, reaches: Iterable[int], ratios: Sequence[float]
) -> Iterator[tuple[float, Floats]]:
    """Models of the steps' covariance, up to a scale: each a ratio and a banded Cholesky factor.

    A reach is the number of sections over which a change of the anatomy carries on.
    """
    gaps, middles = np.diff(depths), (depths[1:] + depths[:-1]) / 2
    count = len(gaps)
    for reach in reaches:
        anatomy = np.zeros((min(reach, count), count), order="F")
        for lag, band in enumerate(anatomy):
            carried = np.maximum(1 - (middles[lag:] - middles[: count - lag]) / reach, 0)
            band[: count - lag] = gaps[lag:] * gaps[: count - lag] * carried
        anatomy[0] += _JITTER * gaps
        for ratio in ratios:
            bands = ratio * anatomy
            bands[0] += scatter[1:] + scatter[:-1]
            bands[1:2, :-1] -= scatter[1:-1]
            yield ratio, cholesky_banded(bands, overwrite_ab=True, lower=True, check_finite=False)


def elastic_filter(sample: Array, depths: Array, scatter: Array) -> Callable[[Array], Floats]:
    """What turns `(sections - 1, series)` steps like these into `(sections, series)` mountings.

    `depths` counts sections along the block, and `scatter` is each section's variance relative to
    the others'.
    """
    sample = np.asfortranarray(sample, float)
    # A series too short to tell the models apart is aligned in full.
    _, best = min(
        _factors(depths, scatter, (3, 8, 20), _RATIOS[4:]),
        key=lambda model: _misfit(model[1], sample)[0] + 1e-3 * math.log(model[0]),
    )
    return partial(_estimate, best, scatter=scatter)


def rigid_mountings(places: Floats, depths: Array, usual: Floats) -> Floats:
    """The part of each section's place along one axis that is due to mounting, about its mean.

    A single series leaves its statistics in doubt. The estimates of all models are therefore
    averaged, by their likelihood and by a belief that anatomy's move from one section to the
    next lies in the `usual` range.
    """
    steps, scatter = np.diff(places)[:, None], np.ones(len(places))
    least, most = usual
    for _ in range(3):
        estimates, costs = [], []
        for ratio, factor in _factors(depths, scatter, (16, 64, 256), _RATIOS):
            cost, variance = _misfit(factor, steps)
            drift = ratio * variance  # squared
            costs.append(cost + math.log1p(least**2 / drift) / 2 + 2 * math.log1p(drift / most**2))
            estimates.append(_estimate(factor, steps, scatter)[:, 0])
        beliefs = np.exp(min(costs) - np.array(costs))
        mountings: Floats = np.einsum("m,mz->z", beliefs / beliefs.sum(), estimates)
        scatter, before = relative_scatter(np.square(mountings), 25), scatter
        if np.array_equal(scatter, before):
            break
    return mountings


def relative_scatter(energies: Array, usual_up_to: float) -> Floats:
    """Each section's variance: 1, but more for the few that lie far worse than the rest."""
    scatter: Floats = np.clip(energies / (usual_up_to * np.median(energies) + 1e-30), 1, 1e3) ** 2
    return scatter


def _misfit(factor: Floats, steps: Floats) -> tuple[float, float]:
    """The negative log likelihood of series that share a model, and mounting's variance."""
    variance = float(np.square(lapack.dtbtrs(factor, steps, uplo="L")[0]).mean()) + 1e-30
    spread = len(steps) / 2 * math.log(variance) + float(np.log(factor[0]).sum())
    return steps.shape[1] * spread, variance


def _estimate(factor: Floats, steps: Floats, scatter: Array) -> Floats:
    solved = lapack.dpbtrs(factor, steps, lower=1)[0]
    estimate: Floats = -np.diff(solved, axis=0, prepend=0, append=0) * scatter[:, None]
    return estimate
