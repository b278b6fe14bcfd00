"""Dense displacements between two textures that nearly coincide, and their smooth fit on a grid.

A *field* holds, at nodes `cell` pixels apart, the x, y in pixels that must be added to a place in
the fixed picture to reach the same tissue in the moving one. Node (0, 0) is the picture's corner.
"""

import cv2
import numpy as np
from scipy import fft

from atlaspress.atlas.geometry import Array
from atlaspress.conversion.registration.pictures import dot, padded

_STEPS = 12
_SLACK = 0.02  # the cost of stretching, as a share of that of bending: it tames extrapolation


def optical_flow(fixed: Array, moving: Array, *, thorough: bool = False) -> Array:
    """The `(rows, columns, xy)` flow between two textures, by dense inverse search."""
    rows, columns = fixed.shape
    # OpenCV's pyramid needs a picture that is neither tiny nor a thin strip.
    least = max(32, max(rows, columns) // 2)
    first, second = (
        cv2.convertScaleAbs(np.maximum(padded(plane, least, least), -3), alpha=42, beta=127)
        for plane in (fixed, moving)
    )
    search = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
    search.setFinestScale(0)
    search.setPatchSize(12 if thorough else 8)
    search.setPatchStride(4 if thorough else 5)
    search.setGradientDescentIterations(12 if thorough else 8)
    flow: Array = search.calc(first, second, None)  # type: ignore[call-overload]
    return flow[:rows, :columns]


def node_shape(pixels: Array, cell: int) -> tuple[int, int]:
    """The rows and columns of the nodes that cover a picture."""
    return -(-pixels.shape[0] // cell) + 1, -(-pixels.shape[1] // cell) + 1


def pooled(values: Array, cell: int) -> Array:
    """The mean over the square of pixels around each node. `cell` must be even."""
    rows, columns = node_shape(values, cell)
    half = cell // 2
    below, beside = rows * cell - values.shape[0] - half, columns * cell - values.shape[1] - half
    framed = cv2.copyMakeBorder(values, half, below, half, beside, cv2.BORDER_CONSTANT)
    return cv2.resize(framed, (columns, rows), interpolation=cv2.INTER_AREA)


def spread(nodes: Array, cell: int, shape: tuple[int, ...]) -> Array:
    """The values at nodes, interpolated at every pixel of a picture of this shape."""
    half = cell // 2
    full = cv2.resize(nodes, None, fx=cell, fy=cell, interpolation=cv2.INTER_LINEAR)
    return full[half : half + shape[0], half : half + shape[1]]


def evidence(fixed: Array, warped: Array, weight: Array, cell: int, flow: Array | None) -> Array:
    """What two textures say of the displacement d that is left around each node.

    The five planes are Txx, Txy, Tyy, bx, by of the equations `T d = b`. Along an edge T is
    singular, so that an edge says nothing of a slide along it. Without a `flow` that was found
    already, the displacement is taken to be under a pixel.
    """
    mean = fixed + warped
    across = cv2.Sobel(mean, cv2.CV_32F, 1, 0, ksize=1, scale=0.25)
    down = cv2.Sobel(mean, cv2.CV_32F, 0, 1, ksize=1, scale=0.25)
    change = fixed - warped if flow is None else across * flow[..., 0] + down * flow[..., 1]
    wx, wy = weight * across, weight * down
    terms = ((wx, across), (wx, down), (wy, down), (wx, change), (wy, change))
    return np.stack([pooled(first * second, cell) for first, second in terms])


def fit_field(field: Array, equations: Array, stiffness: float) -> Array:
    """The field that best meets the `evidence` gathered at `field`, and bends least.

    It is solved by conjugate gradients; cosines diagonalise the bending, and precondition it.
    """
    xx, xy, yy = equations[:3]
    rows, columns = xx.shape
    waves = [2 - 2 * np.cos(np.pi * np.arange(n, dtype=np.float32) / n) for n in (rows, columns)]
    curvature = waves[0][:, None] + waves[1]
    strength = (xx + yy) / 2
    usual = dot(strength, strength) / (float(strength.sum()) + 1e-12) + 1e-9
    bending = np.float32(stiffness * usual) * curvature * (curvature + np.float32(_SLACK))
    inverse = 1 / (bending + np.float32(0.25 * usual))

    def to_waves(planes: Array) -> Array:
        return np.asarray(fft.dctn(planes, axes=(1, 2), norm="ortho"))

    def to_nodes(amplitudes: Array) -> Array:
        return np.asarray(fft.idctn(amplitudes, axes=(1, 2), norm="ortho"))

    def operator(amplitudes: Array) -> Array:
        x, y = to_nodes(amplitudes)
        pulled = to_waves(np.stack([xx * x + xy * y, xy * x + yy * y]))
        return np.asarray(pulled + bending * amplitudes)

    solution = to_waves(np.moveaxis(field, 2, 0))
    residual = to_waves(equations[3:]) - bending * solution
    direction, before = np.zeros_like(solution), 1.0
    for _ in range(_STEPS):
        eased = inverse * residual
        now = dot(residual, eased)
        if now < 1e-20:
            break
        direction, before = eased + np.float32(now / before) * direction, now
        pushed = operator(direction)
        step = np.float32(now / (dot(direction, pushed) + 1e-30))
        solution, residual = solution + step * direction, residual - step * pushed
    fitted: Array = np.moveaxis(to_nodes(solution), 0, 2).copy()
    return fitted
