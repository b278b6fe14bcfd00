"""The axes, lines and text that SVG plots are made of. Sizes are in CSS pixels."""

import math
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
from markupsafe import Markup
from numpy.typing import ArrayLike

from atlaspress.atlas.geometry import Floats

WIDTH, TOP, RIGHT = 560, 12, 536
BELOW = 46  # the room that the x axis takes
INK = "#333333"

_GRID = "#e2e2e2"


@dataclass(frozen=True)
class Axis:
    """Round numbers, evenly placed from `start` to `stop`."""

    ticks: Floats
    start: float
    stop: float

    @classmethod
    def spanning(cls, values: ArrayLike, start: float, stop: float) -> Self:
        """With about five steps, around the finite values."""
        known = np.asarray(values, float)[np.isfinite(values)]
        low, high = (known.min(), known.max()) if known.size else (0.0, 1.0)
        high += math.isclose(low, high)
        decade = 10.0 ** math.floor(math.log10((high - low) / 5))
        step = next(decade * n for n in (1, 2, 5, 10) if decade * n * 5.001 >= high - low)
        ticks = np.arange(math.floor(low / step + 1e-9), math.ceil(high / step - 1e-9) + 1) * step
        return cls(ticks, start, stop)

    def __call__(self, values: ArrayLike) -> Floats:
        ends = self.ticks[[0, -1]], (self.start, self.stop)
        places: Floats = np.interp(np.asarray(values, float), *ends)
        return places

    def across(self, bottom: float, title: str) -> Iterator[Markup]:
        """Drawn as the x axis."""
        yield text((self.start + self.stop) / 2, bottom + 38, title, "middle")
        for tick, x in zip(self.ticks, self(self.ticks), strict=True):
            yield path(f"M{x:.1f} {TOP}V{bottom}", _GRID)
            yield text(x, bottom + 17, f"{tick:,g}", "middle")

    def upward(self, left: float, title: str) -> Iterator[Markup]:
        """Drawn as the y axis."""
        label = text(-(self.start + self.stop) / 2, 14, title, "middle")
        yield Markup('<g transform="rotate(-90)">{}</g>').format(label)
        for tick, y in zip(self.ticks, self(self.ticks), strict=True):
            yield path(f"M{left} {y:.1f}H{RIGHT}", _GRID)
            yield text(left - 6, y + 4, f"{tick:,g}", "end")


def path(
    steps: str, color: str, width: float = 1, *, fill: str = "none", dashes: str = "none"
) -> Markup:
    return Markup(
        '<path d="{}" fill="{}" stroke="{}" stroke-width="{}" stroke-dasharray="{}"/>'
    ).format(steps, fill, color, width, dashes)


def text(x: float, y: float, words: str, anchor: str) -> Markup:
    legal = re.sub(r"[\x00-\x1f]", " ", words)  # XML has no way to write these
    return Markup('<text x="{:.1f}" y="{:.1f}" text-anchor="{}">{}</text>').format(
        x, y, anchor, legal
    )


def svg(height: float, shapes: Iterable[Markup]) -> Markup:
    """A picture that serves both as a file and within a page."""
    return Markup(
        '<svg xmlns="http://www.w3.org/2000/svg" width="{0}" height="{1}" viewBox="0 0 {0} {1}" '
        'font-family="sans-serif" font-size="13" fill="{2}" stroke-linecap="round">{3}</svg>'
    ).format(WIDTH, height, INK, Markup().join(shapes))
