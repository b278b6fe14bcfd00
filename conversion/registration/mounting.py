"""Tells mounting from anatomy, which is what keeps a curved specimen from being straightened.

The step from one section to the next is the difference of their mountings, plus the change of
the anatomy. Mountings are independent of each other; anatomy changes steadily. That difference
in their statistics is estimated from the series itself, by maximum likelihood, and the mountings
are then its best linear estimate (a Wiener filter). An aligned stack has none, and is left alone.

Every covariance is banded, so the cost is linear in the number of sections.
"""

import itertools
import math
from dataclasses import dataclass

import numpy as np
from scipy.linalg import cholesky_banded, lapack

from atlaspress.atlas.geometry import Array, Floats

_RATIOS = tuple(10.0 ** np.arange(-6, 3.1, 0.5))  # anatomy's variance for each step : mounting's
_SAMPLED_SERIES = 48  # of a group, for its statistics
_JITTER = 0.15  # the share of anatomy's apparent change that does not carry on to the next step


@dataclass(frozen=True)
class _Model:
    """The covariance of the steps along a series, up to a factor."""

    ratio: float
    reach: int  # sections over which a change of the anatomy carries on

    def factor(self, depths: Array, scatter: Array) -> Floats:
        """The lower Cholesky factor, in banded storage."""
        gaps, middles = np.diff(depths), (depths[1:] + depths[:-1]) / 2
        count = len(gaps)
        bands = np.zeros((min(max(2, self.reach), count), count))
        for lag in range(len(bands)):
            apart = middles[lag:] - middles[: count - lag]
            shared = gaps[lag:] * gaps[: count - lag] * np.maximum(1 - apart / self.reach, 0)
            bands[lag, : count - lag] = self.ratio * shared
        bands[0] += self.ratio * _JITTER * gaps + scatter[1:] + scatter[:-1]
        bands[1:2, :-1] -= scatter[1:-1]
        return np.asarray(cholesky_banded(bands, lower=True, check_finite=False))


def elastic_mountings(steps: Array, groups: Array, depths: Array, scatter: Array) -> Array:
    """The `(sections, series)` mountings behind `(sections - 1, series)` steps.

    Series with one number in `groups` share their statistics. `depths` counts sections along the
    block, and `scatter` is each section's variance relative to the others'.
    """
    members = [np.flatnonzero(groups == group) for group in np.unique(groups)]
    samples = [columns[:: -(-len(columns) // _SAMPLED_SERIES)] for columns in members]
    sizes = np.array([len(columns) for columns in samples])
    sampled = steps[:, np.concatenate(samples)].astype(float)
    models = [_Model(*pair) for pair in itertools.product(_RATIOS[4:], (3, 8, 20))]
    costs = [_misfit(model.factor(depths, scatter), sampled, sizes)[0] for model in models]
    # A series too short to tell the models apart is aligned in full.
    ties = 1e-3 * np.arange(len(models))[:, None]
    mountings = np.empty((len(depths), steps.shape[1]), np.float32)
    for columns, best in zip(members, np.argmin(costs + ties, axis=0), strict=True):
        factor = models[best].factor(depths, scatter)
        for some in np.array_split(columns, -(-len(columns) // 512)):
            mountings[:, some] = _estimate(factor, steps[:, some].astype(float), scatter)
    return mountings


def rigid_mountings(places: Floats, depths: Array, usual_drift: float) -> Floats:
    """The part of each section's place along one axis that is due to mounting, about its mean.

    A single series leaves its statistics in doubt. The estimates of all models are therefore
    averaged, by their likelihood and by a belief that anatomy moves about `usual_drift` or less
    from one section to the next.
    """
    steps, scatter = np.diff(places)[:, None], np.ones(len(places))
    models = [_Model(*pair) for pair in itertools.product(_RATIOS, (16, 96))]
    for _ in range(3):
        estimates, costs = [], []
        for model in models:
            factor = model.factor(depths, scatter)
            cost, variance = _misfit(factor, steps, np.array([1]))
            drift = math.sqrt(model.ratio * variance[0]) / usual_drift
            costs.append(cost[0] + drift)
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


def _misfit(factor: Floats, steps: Floats, sizes: Array) -> tuple[Floats, Floats]:
    """For each run of `sizes` series: the negative log likelihood, and mounting's variance."""
    whitened = lapack.dtbtrs(factor, steps, uplo="L")[0]
    energies = np.add.reduceat(np.square(whitened).sum(axis=0), np.cumsum(sizes) - sizes)
    variances = energies / (sizes * len(steps)) + 1e-30
    return sizes * (len(steps) / 2 * np.log(variances) + np.log(factor[0]).sum()), variances


def _estimate(factor: Floats, steps: Floats, scatter: Array) -> Floats:
    solved = lapack.dpbtrs(factor, steps, lower=1)[0]
    estimate: Floats = -np.diff(solved, axis=0, prepend=0, append=0) * scatter[:, None]
    return estimate
