"""Bars, box plots and lines as SVG for a white page."""

import math
from collections.abc import Callable, Mapping, Sequence
from itertools import cycle
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np
from markupsafe import Markup
from numpy.typing import ArrayLike

from atlaspress.atlas.geometry import Floats
from atlaspress.conversion.reports.axes import BELOW, INK, RIGHT, TOP, Axis, path, svg, text

if TYPE_CHECKING:
    from atlaspress.atlas.manifest import Structure

# Okabe and Ito's colours, which colour-blind readers can tell apart.
COLORS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")

_LEFT, _BOTTOM = 70, 260  # of a plot of lines
_ROW, _KEY_ROW, _KEY_COLUMN = 24, 20, 240
_LETTER, _LONGEST_NAME = 7, 32
_BRIGHTEST = 190  # colours chosen for a dark viewer are dimmed to show on white


class Marks(NamedTuple):
    """One bar, box or line."""

    name: str
    color: str
    values: Sequence[float]

    @classmethod
    def of(cls, structure: "Structure", values: Sequence[float], detail: str = "") -> Self:
        name = f"{structure.name}, {detail}" if detail else structure.name
        return cls(name, structure.color or INK, values)


def bars(rows: Sequence[Marks], axis: str) -> Markup:
    """A bar for each row's one value."""
    return _rows(rows, axis, lambda xs, y, color: _box(xs[0], xs[1], y, color))


def boxes(rows: Sequence[Marks], axis: str) -> Markup:
    """A box plot for each row's five values: whisker, quartile, median, quartile, whisker."""

    def box(xs: Floats, y: float, color: str) -> Markup:
        _, low, first, median, third, high = xs
        whiskers = f"M{low:.1f} {y}H{high:.1f}M{low:.1f} {y - 4}v8M{high:.1f} {y - 4}v8"
        middle = path(f"M{median:.1f} {y - 8}v16", "#000", 2)
        return path(whiskers, INK) + _box(first, third, y, color) + middle

    return _rows(rows, axis, box)


def lines(rows: Sequence[tuple[ArrayLike, Marks]], x_axis: str, y_axis: str) -> Markup:
    """Each row's values over its x, with a key below. A line breaks at a value that is NaN."""
    x = Axis.spanning(np.concatenate([[], *(np.ravel(xs) for xs, _ in rows)]), _LEFT, RIGHT)
    y = Axis.spanning(np.concatenate([[], *(row.values for _, row in rows)]), _BOTTOM, TOP)
    shapes = [*x.across(_BOTTOM, x_axis), *y.upward(_LEFT, y_axis)]
    for place, (xs, row) in enumerate(rows):
        key_x, key_y = _LEFT + _KEY_COLUMN * (place % 2), _BOTTOM + BELOW + _KEY_ROW * (place // 2)
        twins = sum(other.color == row.color for _, other in rows[:place])
        steps = f"{_steps(x(xs), y(row.values), row.values)}M{key_x} {key_y + 10}h18"
        shapes.append(
            path(steps, _dimmed(row.color), 2, dashes=f"{6 // twins} 5" if twins else "none")
        )
        shapes.append(text(key_x + 24, key_y + 14, _short(row.name), "start"))
    return svg(_BOTTOM + BELOW + 4 + _KEY_ROW * math.ceil(len(rows) / 2), shapes)


def line_plot(
    named: Mapping[str, tuple[ArrayLike, ArrayLike]], caption: str, *, x_label: str, y_label: str
) -> Markup:
    """A figure of `(x, y)` lines, for a report's page."""
    colored = zip(named.items(), cycle(COLORS))
    rows = [(x, Marks(name, color, np.ravel(y).tolist())) for (name, (x, y)), color in colored]
    figure = Markup("<figure>{}<figcaption>{}</figcaption></figure>")
    return figure.format(lines(rows, x_label, y_label), caption)


def _rows(rows: Sequence[Marks], axis: str, draw: Callable[[Floats, float, str], Markup]) -> Markup:
    """`draw` gets the x of zero and of each value, the row's y and its colour."""
    left, bottom = 16 + _LETTER * max(len(_short(row.name)) for row in rows), TOP + _ROW * len(rows)
    x = Axis.spanning([0, *(max(row.values) for row in rows)], left, RIGHT)
    shapes = list(x.across(bottom, axis))
    for place, row in enumerate(rows):
        y = TOP + _ROW * (place + 0.5)
        shapes.append(text(left - 8, y + 4, _short(row.name), "end"))
        shapes.append(draw(x([0, *row.values]), y, row.color))
    return svg(bottom + BELOW, shapes)


def _steps(xs: Floats, ys: Floats, values: Sequence[float]) -> str:
    steps, pen_down = [], False
    for x, y, known in zip(xs, ys, np.isfinite(values), strict=True):
        if known:  # "h0" makes a lone point show as a dot
            steps.append(f"L{x:.1f} {y:.1f}" if pen_down else f"M{x:.1f} {y:.1f}h0")
        pen_down = known
    return "".join(steps)


def _box(left: float, right: float, y: float, color: str) -> Markup:
    return path(f"M{left:.1f} {y - 8}H{right:.1f}v16H{left:.1f}z", INK, 0.6, fill=color)


def _short(name: str) -> str:
    half = _LONGEST_NAME // 2
    return name if len(name) <= _LONGEST_NAME else f"{name[:half]}…{name[1 - half :]}"


def _dimmed(color: str) -> str:
    rgb = bytes.fromhex(color[1:])
    factor = min(1, _BRIGHTEST / (0.3 * rgb[0] + 0.59 * rgb[1] + 0.11 * rgb[2] + 1))
    return f"#{bytes(int(part * factor) for part in rgb).hex()}"
