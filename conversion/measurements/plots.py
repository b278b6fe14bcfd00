"""Bars, box plots and lines as small SVG files for a white page."""

import math
import re
from collections.abc import Callable, Sequence
from html import escape
from typing import NamedTuple, Self

from atlaspress.atlas.manifest import Structure

_WIDTH, _RIGHT, _TOP, _BELOW, _ROW = 560, 24, 12, 46, 24
_LETTER, _LONGEST_NAME = 7, 32
_INK, _GRID = "#333", "#e2e2e2"
_BRIGHTEST = 190  # colours chosen for a dark viewer are dimmed to show on white

Scale = Callable[[float], float]


class Marks(NamedTuple):
    """One bar, box or line."""

    name: str
    color: str
    values: Sequence[float]

    @classmethod
    def of(cls, structure: Structure, values: Sequence[float], detail: str = "") -> Self:
        name = f"{structure.name}, {detail}" if detail else structure.name
        return cls(name, structure.color or _INK, values)


def bars(rows: Sequence[Marks], axis: str) -> bytes:
    """A bar for each row's one value."""

    def bar(row: Marks, x: Scale, y: float) -> str:
        return _box(x(0), x(row.values[0]), y, row.color)

    return _rows(rows, axis, bar)


def boxes(rows: Sequence[Marks], axis: str) -> bytes:
    """A box plot for each row's five values: whisker, quartile, median, quartile, whisker."""

    def box(row: Marks, x: Scale, y: float) -> str:
        low, first, median, third, high = map(x, row.values)
        whiskers = f"M{low:.1f} {y}H{high:.1f}M{low:.1f} {y - 4}v8M{high:.1f} {y - 4}v8"
        middle = _path(f"M{median:.1f} {y - 9}v18", "#000", 2)
        return _path(whiskers, _INK) + _box(first, third, y, row.color) + middle

    return _rows(rows, axis, box)


def lines(xs: Sequence[float], rows: Sequence[Marks], x_axis: str, y_axis: str) -> bytes:
    """A line for each row's values over `xs`, with a key below. NaN values are left out."""
    left, bottom = 64, 260
    x, shapes = _x_axis(max(xs), left, bottom, x_axis)
    ticks = _ticks(max((v for row in rows for v in row.values if v == v), default=0))

    def y(value: float) -> float:
        return bottom - (bottom - _TOP) * value / ticks[-1]

    for tick in ticks:
        shapes.append(_path(f"M{left} {y(tick):.1f}H{_WIDTH - _RIGHT}", _GRID))
        shapes.append(_text(left - 6, y(tick) + 4, f"{tick:,g}", "end"))
    label = _text(-(bottom + _TOP) / 2, 16, y_axis, "middle")
    shapes.append(f'<g transform="rotate(-90)">{label}</g>')
    for place, row in enumerate(rows):
        points = (f"{x(a):.1f} {y(b):.1f}" for a, b in zip(xs, row.values, strict=True) if b == b)
        key_x, key_y = left + 240 * (place % 2), bottom + _BELOW + 10 + 20 * (place // 2)
        twins = sum(other.color == row.color for other in rows[:place])
        steps = f"M{key_x} {key_y}h18M{'L'.join(points)}"
        line = _path(steps, _dimmed(row.color), 2)
        shapes.append(f'<g stroke-dasharray="{8 // twins} 3">{line}</g>' if twins else line)
        shapes.append(_text(key_x + 24, key_y + 4, _short(row.name), "start"))
    return _svg(bottom + _BELOW + 4 + 20 * math.ceil(len(rows) / 2), shapes)


def _rows(rows: Sequence[Marks], axis: str, draw: Callable[[Marks, Scale, float], str]) -> bytes:
    left = 16 + _LETTER * max(len(_short(row.name)) for row in rows)
    bottom = _TOP + _ROW * len(rows)
    x, shapes = _x_axis(max(max(row.values) for row in rows), left, bottom, axis)
    for place, row in enumerate(rows):
        y = _TOP + _ROW * (place + 0.5)
        shapes += [_text(left - 8, y + 4, _short(row.name), "end"), draw(row, x, y)]
    return _svg(bottom + _BELOW, shapes)


def _x_axis(most: float, left: float, bottom: float, title: str) -> tuple[Scale, list[str]]:
    ticks = _ticks(most)

    def x(value: float) -> float:
        return left + (_WIDTH - _RIGHT - left) * value / ticks[-1]

    shapes = [_text((left + _WIDTH - _RIGHT) / 2, bottom + 38, title, "middle")]
    for tick in ticks:
        shapes.append(_path(f"M{x(tick):.1f} {_TOP}V{bottom}", _GRID))
        shapes.append(_text(x(tick), bottom + 17, f"{tick:,g}", "middle"))
    return x, shapes


def _ticks(most: float) -> list[float]:
    """Up to six round numbers, from zero to at least `most`."""
    most = most if most > 0 else 1
    unit = 10.0 ** math.floor(math.log10(most / 5))
    step = next(unit * factor for factor in (1, 2, 5, 10) if most / (unit * factor) <= 5 + 1e-9)
    return [step * index for index in range(math.ceil(most / step - 1e-9) + 1)]


def _short(name: str) -> str:
    half = _LONGEST_NAME // 2
    return name if len(name) <= _LONGEST_NAME else f"{name[:half]}…{name[1 - half :]}"


def _dimmed(color: str) -> str:
    rgb = bytes.fromhex(color[1:]) if len(color) == 7 else bytes(3)
    factor = min(1, _BRIGHTEST / (0.3 * rgb[0] + 0.59 * rgb[1] + 0.11 * rgb[2] + 1))
    return f"#{bytes(int(part * factor) for part in rgb).hex()}"


def _box(left: float, right: float, y: float, color: str) -> str:
    outline = f"M{left:.1f} {y - 8}H{right:.1f}v16H{left:.1f}z"
    return f'<path d="{outline}" fill="{color}" stroke="{_INK}" stroke-width="0.6"/>'


def _path(steps: str, color: str, width: float = 1) -> str:
    return f'<path d="{steps}" fill="none" stroke="{color}" stroke-width="{width}"/>'


def _text(x: float, y: float, text: str, anchor: str) -> str:
    legal = escape(re.sub(r"[\x00-\x1f]", " ", text))
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}">{legal}</text>'


def _svg(height: float, shapes: Sequence[str]) -> bytes:
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{_WIDTH}" height="{height}" '
        f'viewBox="0 0 {_WIDTH} {height}" font-family="sans-serif" font-size="13" fill="{_INK}">'
        f"{''.join(shapes)}</svg>"
    ).encode()
