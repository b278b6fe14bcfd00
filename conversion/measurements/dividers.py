"""The planes and curves that divide structures into two sides.

A divider gives any point of a layer a signed distance, which is negative on its first side.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from atlaspress.atlas.geometry import Floats

_FAR = 1000  # times its own length: how far a curve's ends are carried on


@dataclass(frozen=True)
class Plane:
    coefficients: Floats  # of x, y, z and 1 in layer space

    def distances(self, points_nm: Floats) -> Floats:
        signed: Floats = points_nm @ self.coefficients[:3] + self.coefficients[3]
        return signed


@dataclass(frozen=True)
class Curves:
    """Between two drawn sections, distances are interpolated. Beyond, the last curve holds."""

    depths_nm: Floats  # rising
    curves_nm: tuple[Floats, ...]  # (n, 2) each, in the aligned stack

    def distances(self, points_nm: Floats) -> Floats:
        place = np.interp(points_nm[:, 2], self.depths_nm, np.arange(len(self.curves_nm)))
        signed = np.zeros(len(place))
        for index in range(int(place.min()), int(np.ceil(place.max())) + 1):
            weights = 1 - np.abs(place - index)
            near = weights > 0
            signed[near] += weights[near] * _to_curve(self.curves_nm[index], points_nm[near, :2])
        return signed


Divider = Plane | Curves
Side = tuple[tuple[Divider, int], ...]  # the sign that each of some dividers must have


def _to_curve(curve: Floats, points: Floats) -> Floats:
    """Signed distances to a line of straight pieces, whose ends go on in their last direction."""
    nodes, at = curve @ (1, 1j), points @ (1, 1j)
    outward = np.sign(nodes[[0, -1]] - nodes[[1, -2]])
    nodes[[0, -1]] += outward * _FAR * np.abs(np.diff(nodes)).sum()
    nearest, turned = np.full(len(at), np.inf), np.zeros(len(at))
    for a, b in pairwise(nodes):
        along = ((at - a) / (b - a)).real.clip(0, 1)
        nearest = np.minimum(nearest, np.abs(at - a - along * (b - a)))
        turned += np.angle((b - at) * np.conj(a - at))
    # The angle that the whole line subtends has one value on each side, a full turn apart.
    between = np.angle(outward[1] / outward[0]) % (2 * np.pi) - np.pi
    signed: Floats = np.where(turned > between, -nearest, nearest)
    return signed
