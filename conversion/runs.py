"""Labels as runs: stretches of one id along a row, which are far fewer than the pixels."""

from typing import NamedTuple

import numpy as np

from atlaspress.atlas.geometry import Array


class Runs(NamedTuple):
    """Run `i` covers columns `[start[i], stop[i])` of row `row[i]`."""

    ids: Array
    row: Array  # counted through all planes, if there are several
    start: Array
    stop: Array


def find_runs(labels: Array) -> Runs:
    """The runs of an array of ids along its last axis, in order and without the background."""
    width, flat = labels.shape[-1], labels.reshape(-1)
    begins = np.empty(flat.size + 1, bool)
    np.not_equal(flat[1:], flat[:-1], out=begins[1:-1])
    begins[::width] = True
    edges = np.flatnonzero(begins)
    labelled = np.flatnonzero(flat[edges[:-1]])
    first = edges[labelled]
    row, start = np.divmod(first, width)
    return Runs(flat[first], row, start, start + edges[labelled + 1] - first)
