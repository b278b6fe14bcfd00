"""The distribution of any number of lengths, in bounded memory, and its table and box plots."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from atlaspress.conversion.measurements.results import rounded
from atlaspress.conversion.reports import plots

_BIN = 0.001  # of the logarithm, so values are kept to 0.05%
_PERCENTILES = (5, 25, 50, 75, 95)
_MOST_BOXES = 40

Spread = Counter[int]  # they add up

WHISKERS = "Boxes span the quartiles, and whiskers the 5th to the 95th percentile."
COLUMNS = ("mean_um", "p5_um", "p25_um", "median_um", "p75_um", "p95_um")


def spread_of(lengths_nm: ArrayLike) -> Spread:
    """From positive lengths."""
    bins = np.rint(np.log(np.asarray(lengths_nm, float)) / _BIN).astype(np.int32)
    found, counts = np.unique(bins, return_counts=True)
    return Counter(dict(zip(found.tolist(), counts.tolist(), strict=True)))


def summary_um(spread: Spread) -> list[float]:
    """The values of `COLUMNS`."""
    bins, counts = np.transpose(sorted(spread.items()))
    lengths = np.exp(bins * _BIN) / 1000
    marks = np.percentile(lengths, _PERCENTILES, weights=counts, method="inverted_cdf")
    return [rounded(value, 4) for value in (np.average(lengths, weights=counts), *marks)]


def box_plots(summaries: Sequence[plots.Marks], quantity: str) -> bytes:
    """Of the first few, whose values are those of `summary_um`."""
    rows = [marks._replace(values=marks.values[1:]) for marks in summaries[:_MOST_BOXES]]
    return plots.boxes(rows, f"{quantity} (µm)").encode()
