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
_AT_ONCE = 300_000  # voxels that are looked at together, at some 100 bytes each
_SMALL_REACH = 5  # up to this, many spheres are painted with one call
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
    del fine
    centres, sizes = _ridge(radii, fine_steps)
    largest = np.ascontiguousarray(radii[count // 2 :: count])
    _paint(largest, np.rint((centres + 0.5) * fine_steps / steps - 0.5).astype(int), sizes, steps)
    # A distance runs to the centre of an outside voxel, which lies up to half a voxel further.
    largest *= 2 * unit
    largest -= 0.8 * unit
    np.maximum(largest, unit, out=largest)
    largest *= mask
    return np.moveaxis(largest, 0, axis)


def distances_inside(ids: Array, steps: Floats) -> Array:
    """To the nearest voxel of another id, or to the edge if there is none."""
    uniform = bool(ids.min() == ids.max())
    distances: Array = edt.edt(np.ascontiguousarray(ids), tuple(steps), black_border=uniform)
    return distances


def _interpolated(mask: Array, steps: Floats, count: int) -> Array:
    """The mask with `count` planes for each, whose outlines move evenly from one to the next."""
    if count == 1:
        return mask
    signed = [_signed_distances(plane, steps[1:], 3 * steps[0]) for plane in mask]
    fine = np.empty((len(mask), count, *mask.shape[1:]), bool)
    for z, part in np.ndindex(len(mask), count):
        offset = (part + 0.5) / count - 0.5
        other = signed[min(max(z + int(np.sign(offset)), 0), len(mask) - 1)]
        fine[z, part] = signed[z] + abs(offset) * (other - signed[z]) > 0
    return fine.reshape(-1, *mask.shape[1:])


def _signed_distances(plane: Array, steps: Floats, limit: float) -> Array:
    if plane.all() or not plane.any():
        return np.full(plane.shape, limit if plane.any() else -limit, np.float32)
    distances = np.minimum(distances_inside(plane.view(np.uint8) + 1, steps) - 0.5, limit)
    return np.where(plane, distances, -distances).astype(np.float32)


def _ridge(radii: Array, steps: Floats) -> tuple[Array, Array]:
    """The centres and radii of the spheres that matter."""
    flat = radii.reshape(-1)
    batches = (
        np.flatnonzero(flat[at : at + _AT_ONCE]) + at for at in range(0, flat.size, _AT_ONCE)
    )
    found = (_thinned(*_summits(radii, places, steps), radii.shape) for places in batches)
    places, sizes = map(np.concatenate, zip(*found, strict=True))
    places, sizes = _thinned(places, sizes, radii.shape)
    return np.transpose(np.unravel_index(places, radii.shape)), sizes


def _summits(radii: Array, places: Array, steps: Floats) -> tuple[Array, Array]:
    """Those places that lie on a ridge, and the radii at the true summits, between voxels."""
    own, (rise, gain) = radii.take(places), np.zeros((2, len(places)), np.float32)
    for axis, step in enumerate(steps.tolist()):
        stride = math.prod(radii.shape[axis + 1 :])
        index = places // stride % radii.shape[axis]
        before = radii.take(places - stride * (index > 0))
        after = radii.take(places + stride * (index < radii.shape[axis] - 1))
        above = np.maximum(before, after) - own
        rise += (above.clip(0) / step) ** 2
        gain += ((before - after) / 2 * (above <= 0)) ** 2
    ridge = rise < _RIDGE_SLOPE**2
    return places[ridge], own[ridge] + np.sqrt(gain[ridge])


def _thinned(places: Array, sizes: Array, shape: tuple[int, ...]) -> tuple[Array, Array]:
    """The largest sphere in each cell of a grid, which is coarser for larger spheres."""
    order = np.argsort(-sizes, kind="stable")
    octave = np.log2(np.maximum(sizes[order] / _CENTRES_PER_RADIUS, 1)).astype(int)
    cells = (index >> octave for index in np.unravel_index(places[order], shape))
    kept = order[np.unique(np.ravel_multi_index((octave, *cells), (32, *shape)), True)[1]]
    return places[kept], sizes[kept]


def _paint(largest: Array, centres: Array, radii: Array, steps: Floats) -> None:
    """Raise each voxel to the radius of the largest sphere that reaches it."""
    reaches = np.ceil(radii + 0.5 + steps.max() / 4)
    for reach in np.unique(reaches):
        half = (reach / steps).astype(int).clip(max=largest.shape)
        axes = np.ix_(*(np.arange(-n, n + 1, dtype=np.float32) for n in half))
        first, *others = (
            (axis * step) ** 2 for axis, step in zip(axes, steps.tolist(), strict=True)
        )
        paint, group = _scatter if reach <= _SMALL_REACH else _stamp, reaches == reach
        paint(largest, sum(others) <= reach**2 - first, centres[group] - half, radii[group])


def _scatter(largest: Array, ball: Array, corners: Array, radii: Array) -> None:
    """Paint many balls at once. What sticks out is moved to the edge, and so stays in its ball."""
    offsets = np.array(np.nonzero(ball))
    size = offsets.shape[1]
    for some in np.array_split(np.arange(len(radii)), -(-len(radii) * size // _AT_ONCE)):
        indices = (corners[some].T[..., None] + offsets[:, None]).reshape(ball.ndim, -1)
        places = np.ravel_multi_index(tuple(indices), largest.shape, "clip")
        np.maximum.at(largest.reshape(-1), places, radii[some].repeat(size))


def _stamp(largest: Array, ball: Array, corners: Array, radii: Array) -> None:
    """Paint balls one by one, as far as they lie within the array."""
    lows, highs = corners.clip(0), np.minimum(corners + ball.shape, largest.shape)
    bounds = np.stack([lows, highs, lows - corners, highs - corners], axis=1)
    for radius, ends in zip(radii, map(np.ndarray.tolist, bounds), strict=True):
        view = largest[tuple(map(slice, *ends[:2]))]
        np.maximum(view, radius, out=view, where=ball[tuple(map(slice, *ends[2:]))])
