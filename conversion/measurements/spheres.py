"""Local thickness: the diameter of the largest sphere that fits in a mask and holds a voxel.

That is Hildebrand and Rüegsegger's definition, which ImageJ's Local Thickness also follows. The
edge of the array is not a surface, so that a slab cut by the volume's border keeps its thickness.
"""

import math

import edt  # type: ignore[import-not-found]
import numpy as np

from atlaspress.atlas.geometry import Array, Floats

_RIDGE_SLOPE = 0.9  # a sphere is taken to lie within a neighbour's that is larger by this much
_CENTRES_PER_RADIUS = 3  # spheres that lie closer together add nothing
_PAIRS_AT_ONCE = 2_000_000
_MOST_SUBPLANES = 16


def subplanes(spacing: Floats) -> int:
    """Into how many planes each one is divided, along the axis of the longest spacing."""
    return min(math.ceil(spacing.max() / spacing.min() - 0.2), _MOST_SUBPLANES)


def local_thickness(mask: Array, spacing: Floats) -> Array:
    """For a 2D or 3D mask, with the `spacing` of each of its axes. It is zero outside."""
    axis, unit = int(spacing.argmax()), float(spacing.min())
    count = subplanes(spacing) if mask.ndim == 3 else 1
    mask = np.ascontiguousarray(np.moveaxis(mask, axis, 0))
    steps = np.r_[spacing[axis], np.delete(spacing, axis)] / unit
    fine, fine_steps = _interpolated(mask, steps, count), np.r_[steps[0] / count, steps[1:]]
    radii = distances_inside(fine, fine_steps)
    centres, sizes = _ridge(radii, fine_steps)
    largest = radii[count // 2 :: count].copy()
    _paint(largest, (centres + 0.5) * fine_steps / steps - 0.5, sizes, steps)
    # A distance runs to the centre of an outside voxel, which lies up to half a voxel further.
    thickness = np.where(mask, np.maximum(2 * largest - 0.8, 1) * unit, 0).astype(np.float32)
    return np.moveaxis(thickness, 0, axis)


def distances_inside(mask: Array, steps: Floats) -> Array:
    """To the nearest voxel outside the mask, or to the edge if there is none."""
    distances: Array = edt.edt(
        np.ascontiguousarray(mask), tuple(steps), black_border=bool(mask.all())
    )
    return distances


def _interpolated(mask: Array, steps: Floats, count: int) -> Array:
    """The mask with `count` planes for each, whose outlines move evenly from one to the next."""
    if count == 1:
        return mask
    signed = np.array([_signed_distances(plane, steps[1:], 3 * steps[0]) for plane in mask])
    fine = np.empty((len(mask), count, *mask.shape[1:]), bool)
    for part in range(count):
        offset = (part + 0.5) / count - 0.5
        other = signed[np.clip(np.arange(len(mask)) + int(np.sign(offset)), 0, len(mask) - 1)]
        fine[:, part] = signed + np.float32(abs(offset)) * (other - signed) > 0
    return fine.reshape(-1, *mask.shape[1:])


def _signed_distances(plane: Array, steps: Floats, limit: float) -> Array:
    if plane.all() or not plane.any():
        return np.full(plane.shape, limit if plane.any() else -limit, np.float32)
    inner, outer = (distances_inside(side, steps) for side in (plane, ~plane))
    return np.where(plane, inner - 0.5, 0.5 - outer).clip(-limit, limit).astype(np.float32)


def _ridge(radii: Array, steps: Floats) -> tuple[Array, Array]:
    """The centres and radii of the spheres that matter."""
    ridge = radii > 0
    rise = np.zeros_like(radii)
    for axis, step in enumerate(steps):
        along, steepest = np.moveaxis(radii, axis, 0), np.zeros_like(radii)
        slopes, view = np.diff(along, axis=0) / np.float32(step), np.moveaxis(steepest, axis, 0)
        view[:-1] = slopes.clip(0)
        np.maximum(view[1:], -slopes, out=view[1:])
        rise += steepest**2
    ridge &= rise < _RIDGE_SLOPE**2
    centres = np.argwhere(ridge)
    sizes = _peaks(radii, centres)
    order = np.argsort(-sizes, kind="stable")
    centres, sizes = centres[order], sizes[order]
    octave = np.log2(np.maximum(sizes / _CENTRES_PER_RADIUS, 1)).astype(int)
    cells = np.ravel_multi_index((octave, *(centres >> octave[:, None]).T), (32, *radii.shape))
    kept = np.unique(cells, return_index=True)[1]
    return centres[kept], sizes[kept]


def _peaks(radii: Array, centres: Array) -> Array:
    """The radii at the true summits, which lie between voxels."""
    own, gain = radii[tuple(centres.T)], np.zeros(len(centres), np.float32)
    for step in np.eye(radii.ndim, dtype=int):
        sides = ((centres + sign * step).clip(0, np.subtract(radii.shape, 1)) for sign in (-1, 1))
        before, after = (radii[tuple(side.T)] for side in sides)
        gain += np.where(np.maximum(before, after) <= own, (before - after) / 2, 0) ** 2
    peaks: Array = own + np.sqrt(gain)
    return peaks


def _paint(largest: Array, centres: Floats, radii: Array, steps: Floats) -> None:
    """Raise each voxel to the radius of the largest sphere that reaches it."""
    nearest, reaches = np.rint(centres).astype(int), np.ceil(radii + 0.5 + steps.max() / 4)
    margin = (reaches.max(initial=0) / steps).astype(int)
    canvas = np.pad(largest, margin[:, None])
    strides = np.array(canvas.strides) // canvas.itemsize
    for reach in np.unique(reaches):
        half = (reach / steps).astype(int)
        offsets = np.argwhere(np.ones(2 * half + 1, bool)) - half
        ball = offsets[np.square(offsets * steps).sum(axis=1) <= reach**2] @ strides
        group = np.flatnonzero(reaches == reach)
        for some in np.array_split(group, -(-len(group) * len(ball) // _PAIRS_AT_ONCE)):
            places = ((nearest[some] + margin) @ strides)[:, None] + ball
            np.maximum.at(canvas.reshape(-1), places.reshape(-1), radii[some].repeat(len(ball)))
    largest[...] = canvas[tuple(map(slice, margin, margin + largest.shape))]
