"""Smooth random fields that can be cut at any depth, so that neighbouring sections share them."""

import math
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

Plane = NDArray[np.float32]

# Cubic interpolation between independent values keeps this share of their standard deviation.
_CUBIC_SPREAD = 0.87


@dataclass(frozen=True)
class Noise:
    """A 3D field of mean 0 and standard deviation near 1. Each `key` gives another field."""

    key: tuple[int, ...]
    grain: float
    """The distance between independent values within a section, in pixels."""
    depth: float
    """The distance between independent values across sections, in the unit of `z`."""

    def cut(self, z: float, shape_yx: tuple[int, int]) -> Plane:
        """The field at the depth `z`, which is not negative."""
        index, fraction = divmod(z / self.depth, 1)
        # Weights on a circle, unlike linear ones, keep the contrast equal at every depth.
        angle = fraction * math.pi / 2
        knots = self._knots(int(index), shape_yx) * (math.cos(angle) / _CUBIC_SPREAD)
        knots += self._knots(int(index) + 1, shape_yx) * (math.sin(angle) / _CUBIC_SPREAD)
        field = cv2.resize(knots, shape_yx[::-1], interpolation=cv2.INTER_CUBIC)
        return np.asarray(field, np.float32)

    def _knots(self, index: int, shape_yx: tuple[int, int]) -> Plane:
        size = [math.ceil(side / self.grain) for side in shape_yx]
        return np.random.default_rng([*self.key, index]).standard_normal(size, np.float32)


def ramp(values: Plane, start: float, end: float) -> Plane:
    """0 up to `start` and 1 from `end`, linear between. It falls if `end` is the smaller."""
    rising = (values - np.float32(start)) * np.float32(1 / (end - start))
    return np.clip(rising, 0, 1, out=rising)


def blurred(image: NDArray[np.generic], sigma: float) -> Plane:
    """The image under a Gaussian of `sigma` pixels."""
    return np.asarray(cv2.GaussianBlur(np.asarray(image, np.float32), (0, 0), sigma), np.float32)
