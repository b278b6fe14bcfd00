"""From counts in a few sections to totals, with standard errors (Low et al. 2024)."""

import math
from collections.abc import Sequence
from statistics import NormalDist, fmean, stdev
from typing import NamedTuple


class Estimate(NamedTuple):
    """A mean and its standard error."""

    mean: float
    error: float = 0.0

    def times(self, factor: float) -> "Estimate":
        return Estimate(self.mean * factor, self.error * factor)

    def interval(self, confidence: float) -> tuple[float, float]:
        """The normal confidence interval."""
        reach = _quantile(confidence) * self.error
        return self.mean - reach, self.mean + reach


def mean_of(values: Sequence[float]) -> Estimate:
    """From two or more independent samples."""
    return Estimate(fmean(values), stdev(values) / math.sqrt(len(values)))


def abercrombie(section_thickness: float, diameter: float) -> float:
    """The share of the profiles in a section whose objects have their centres in it."""
    return section_thickness / (section_thickness + diameter)


def ratio(above: Estimate, below: Estimate) -> Estimate:
    """The quotient of two independent estimates, with its error by the delta method."""
    mean = above.mean / below.mean
    return Estimate(mean, math.hypot(above.error, mean * below.error) / below.mean)


def fieller_interval(above: Estimate, below: Estimate, confidence: float) -> tuple[float, float]:
    """The confidence interval of that quotient. It has no ends if `below` may well be zero."""
    z = _quantile(confidence)
    g = (z * below.error / below.mean) ** 2
    if g >= 1:
        return -math.inf, math.inf
    mean = above.mean / below.mean
    reach = z * math.sqrt((1 - g) * above.error**2 + (mean * below.error) ** 2) / below.mean
    return (mean - reach) / (1 - g), (mean + reach) / (1 - g)


def spheres_in(volume: float, diameter: float) -> float:
    """How many spheres together have this volume."""
    return volume / (math.pi * diameter**3 / 6)


def _quantile(confidence: float) -> float:
    return NormalDist().inv_cdf((1 + confidence) / 2)
