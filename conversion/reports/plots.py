"""Line plots as inline SVG."""

import math
from collections.abc import Mapping

import numpy as np
from markupsafe import Markup
from numpy.typing import ArrayLike

from atlaspress.atlas.geometry import Floats

# Okabe and Ito's colours, which colour-blind readers can tell apart; then the same with dashes.
_COLORS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
_DASHES = ("none", "6 3", "2 3")
_WIDTH, _HEIGHT = 480, 280
_LEFT, _RIGHT, _TOP, _BOTTOM = 62, 462, 10, 236


def line_plot(
    lines: Mapping[str, tuple[ArrayLike, ArrayLike]], caption: str, *, x_label: str, y_label: str
) -> Markup:
    """A figure of named `(x, y)` lines. A line breaks where a value is not finite."""
    points = {name: np.column_stack(xy).astype(float) for name, xy in lines.items()}
    every = np.concatenate([np.empty((0, 2)), *points.values()])
    x_ticks, y_ticks = map(_ticks, every[np.isfinite(every).all(axis=1)].T)
    drawn, keys = [_axes(x_ticks, y_ticks, x_label, y_label)], []
    for index, (name, xy) in enumerate(points.items()):
        lap, color = divmod(index, len(_COLORS))
        pen = Markup('fill="none" stroke="{}" stroke-dasharray="{}" stroke-width="2"').format(
            _COLORS[color], _DASHES[lap % len(_DASHES)]
        )
        steps = _path(
            np.interp(xy[:, 0], x_ticks[[0, -1]], (_LEFT, _RIGHT)),
            np.interp(xy[:, 1], y_ticks[[0, -1]], (_BOTTOM, _TOP)),
            np.isfinite(xy).all(axis=1),
        )
        drawn.append(Markup('<path d="{}" {} stroke-linecap="round"/>').format(steps, pen))
        key = '<span class="key"><svg width="22" height="9" style="display: inline">'
        keys.append(Markup(key + '<path d="M0 4H22" {}/></svg> {}</span>').format(pen, name))
    return Markup(
        '<figure><svg role="img" aria-label="{0}" viewBox="0 0 {1} {2}" width="{1}" font-size="13">'
        "{3}</svg><figcaption>{0}<br>{4}</figcaption></figure>"
    ).format(caption, _WIDTH, _HEIGHT, Markup().join(drawn), Markup(" ").join(keys))


def _ticks(values: Floats) -> Floats:
    """About five round numbers that span the values."""
    low, high = (values.min(), values.max()) if values.size else (0.0, 1.0)
    if math.isclose(low, high, abs_tol=1e-12):
        low, high = low - 0.5, high + 0.5
    decade = 10.0 ** math.floor(math.log10((high - low) / 6))
    step = next(decade * n for n in (1, 2, 5, 10) if decade * n * 6.001 >= high - low)
    return np.arange(math.floor(low / step), math.ceil(high / step) + 1, dtype=float) * step


def _path(x: Floats, y: Floats, finite: ArrayLike) -> str:
    steps, pen_down = [], False
    for at_x, at_y, known in zip(x, y, np.asarray(finite), strict=True):
        if known:  # "h0" makes a lone point show as a dot
            steps.append(f"L{at_x:.1f} {at_y:.1f}" if pen_down else f"M{at_x:.1f} {at_y:.1f}h0")
        pen_down = known
    return "".join(steps)


def _axes(x_ticks: Floats, y_ticks: Floats, x_label: str, y_label: str) -> Markup:
    text = Markup('<text transform="translate({:.1f} {:.1f}){}" text-anchor="{}">{}</text>')
    rule = Markup('<path d="{}" stroke="#e2e6eb"/>')
    marks = [
        text.format((_LEFT + _RIGHT) / 2, _HEIGHT - 6, "", "middle", x_label),
        text.format(13, (_TOP + _BOTTOM) / 2, " rotate(-90)", "middle", y_label),
    ]
    for tick, x in zip(x_ticks, np.linspace(_LEFT, _RIGHT, len(x_ticks)), strict=True):
        marks.append(rule.format(f"M{x:.1f} {_TOP}V{_BOTTOM}"))
        marks.append(text.format(x, _BOTTOM + 17, "", "middle", f"{tick:g}"))
    for tick, y in zip(y_ticks, np.linspace(_BOTTOM, _TOP, len(y_ticks)), strict=True):
        marks.append(rule.format(f"M{_LEFT} {y:.1f}H{_RIGHT}"))
        marks.append(text.format(_LEFT - 6, y + 4, "", "end", f"{tick:g}"))
    return Markup().join(marks)
