"""A z-buffer in NumPy.

A pixel is one number: its depth, then its colour's number, then its brightness. So the least is
the nearest, and along a row of a triangle it changes by a constant step.
"""

import numpy as np

from atlaspress.atlas.geometry import Array
from atlaspress.conversion.connected import counted_out

_AT_ONCE = 300_000  # pixels and rows of triangles
_FARTHEST = 2**62


class Canvas:
    """Colour 0 is that of the pixels that nothing covers."""

    def __init__(self, width: int, height: int) -> None:
        self.pixels = np.full((height, width), _FARTHEST)

    def draw(self, vertices: Array, faces: Array, color: int) -> None:
        """Vertices are rows of x, y and a positive depth in pixels, and a brightness up to 255."""
        by_height = np.argsort(vertices[:, 1][faces], axis=1)
        a, b, c = (vertices[corner].T for corner in np.take_along_axis(faces, by_height, 1).T)
        sides = np.abs(b[0] - a[0]) + np.abs(c[0] - b[0])
        costs = np.cumsum((c[1] - a[1]) * (sides / 2 + 8), dtype=float)
        ends = np.flatnonzero(np.diff(costs // _AT_ONCE, prepend=-1, append=-1))
        for some in map(slice, ends, ends[1:]):
            self._fill(*_rows(a[:, some], b[:, some], c[:, some]), color)

    def colored(self, palette: Array) -> Array:
        """RGBX bytes, from a palette of RGBX bytes by colour and brightness."""
        colors: Array = palette.view(np.uint32).reshape(-1).take(self.pixels >> 8 & 0xFFFFFF)
        return colors[..., None].view(np.uint8)

    def _fill(self, y: Array, left: Array, right: Array, color: int) -> None:
        x = np.ceil(left[0]).astype(int)
        counts, width = np.ceil(right[0]).astype(int) - x, np.maximum(right[0] - left[0], 1e-3)
        slopes = (right[2:] - left[2:]) / width
        firsts = left[2:] + slopes * (x - left[0]) * (counts > 0)
        (depth, light), (sink, glow) = ((256 * v).astype(int) for v in (firsts, slopes))
        keys, steps = depth << 32 | color << 16 | light, (sink << 32) + glow
        row, place = counted_out(counts)
        at = (y * self.pixels.shape[1] + x)[row] + place
        np.minimum.at(self.pixels.reshape(-1), at, keys[row] + steps[row] * place)


def _rows(top: Array, middle: Array, bottom: Array) -> tuple[Array, Array, Array]:
    """Each row of pixels that crosses a triangle, and the values at its left and right ends."""
    first = np.ceil(top[1]).astype(int)
    face, place = counted_out(np.ceil(bottom[1]).astype(int) - first)
    y = first[face] + place
    top, middle, bottom = (corner.take(face, axis=1) for corner in (top, middle, bottom))
    upper = y < middle[1]
    long = _between(top, bottom, y)
    short = _between(np.where(upper, top, middle), np.where(upper, middle, bottom), y)
    return y, np.where(long[0] < short[0], long, short), np.where(long[0] < short[0], short, long)


def _between(a: Array, b: Array, y: Array) -> Array:
    values: Array = a + (b - a) * ((y.astype(np.float32) - a[1]) / (b[1] - a[1]))
    return values
