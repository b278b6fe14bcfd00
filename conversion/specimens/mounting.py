"""How a section came to lie on its slide: turned, shifted and slightly stretched."""

import math
from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np
from numpy.typing import ArrayLike

from atlaspress.conversion.specimens.noise import Plane


@dataclass(frozen=True)
class Mounting:
    """The map from a scan back to the uncut specimen. Lengths are shares of the scan's height."""

    shape_yx: tuple[int, int]
    angle_deg: float
    shift_xy: tuple[float, float]
    warp_xy: tuple[float, float]
    phases: tuple[float, ...]

    @classmethod
    def draw(cls, rng: np.random.Generator, shape_yx: tuple[int, int], half_turned: bool) -> Self:
        """A mounting within 12° and 2.5% of its place, with a warp of up to 0.5%."""
        shift, warp = rng.uniform(-0.025, 0.025, 2).tolist(), rng.uniform(0.002, 0.005, 2).tolist()
        return cls(
            shape_yx,
            angle_deg=rng.uniform(-12, 12) + 180 * half_turned,
            shift_xy=(shift[0], shift[1]),
            warp_xy=(warp[0], warp[1]),
            phases=tuple(rng.uniform(0, math.tau, 4).tolist()),
        )

    @property
    def half_turned(self) -> bool:
        """Whether the section lies upside down."""
        return abs(self.angle_deg) > 90

    def to_specimen(self, x: ArrayLike, y: ArrayLike) -> tuple[Plane, Plane]:
        """Where pixels of the scan lay before cutting. (0, 0) is the first pixel's centre."""
        height, width = self.shape_yx
        centre_x, centre_y = (width - 1) / 2, (height - 1) / 2
        u = (np.asarray(x, np.float32) - centre_x) / height - self.shift_xy[0]
        v = (np.asarray(y, np.float32) - centre_y) / height - self.shift_xy[1]
        a, b, c, d = self.phases
        u, v = (
            u + self.warp_xy[0] * np.sin(6 * u + a) * np.sin(8 * v + b),
            v + self.warp_xy[1] * np.sin(8 * u + c) * np.sin(6 * v + d),
        )
        angle = math.radians(self.angle_deg)
        cos, sin = height * math.cos(angle), height * math.sin(angle)
        x, y = cos * u + sin * v + centre_x, cos * v - sin * u + centre_y
        return np.asarray(x, np.float32), np.asarray(y, np.float32)

    def mount(self, planes: list[Plane]) -> list[Plane]:
        """Planes of the uncut specimen, as they lie on the slide."""
        height, width = self.shape_yx
        x, y = self.to_specimen(np.arange(width), np.arange(height)[:, None])
        return [np.asarray(cv2.remap(p, x, y, cv2.INTER_LINEAR), np.float32) for p in planes]
