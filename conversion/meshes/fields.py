"""Coverage: the filled share of each cell, from 0 to 255, in `(z, y, x)` arrays.

Everything is in whole numbers, so that two blocks compute exactly the same where they meet.
"""

import numpy as np

from atlaspress.atlas.geometry import Array
from atlaspress.conversion.meshes.plans import Plan

FULL = 255
BLURRED_FULL = FULL * 256


def sample_coverage(plan: Plan, start: Array, stop: Array) -> Array:
    """The cells `[start, stop)`. A cell that holds any voxel at all is at least 1."""
    (nx, ny, nz), (fx, fy, fz) = stop - start, plan.cell
    left, top, front = (start + plan.origin) * plan.cell
    steps = np.zeros(nz * ny * (nx + 2), np.int32)  # summed along x, these count voxels
    for span in plan.spans:
        begin, end, y, z = span.read()
        y, z = (y - top) // fy, (z - front) // fz
        within = np.flatnonzero((y >= 0) & (y < ny) & (z >= 0) & (z < nz))
        row = ((z * ny + y) * (nx + 2))[within]
        for x, add in ((begin, np.add.at), (end, np.subtract.at)):
            x = (x[within] - left).clip(0, nx * fx)
            cell = x // fx
            rest = (x - cell * fx).astype(np.int32)
            add(steps, row + cell, fx - rest)
            if fx > 1:
                add(steps, row + cell + 1, rest)
    counts = np.cumsum(steps, out=steps).reshape(nz, ny, nx + 2)[..., :nx]
    shares = np.rint(np.linspace(0, FULL, fx * fy * fz + 1)).astype(np.uint8)
    shares[1:] = shares[1:].clip(1)
    coverage: Array = shares[counts]
    return coverage


def inside_cells(coverage: Array, *, coarse: bool) -> Array:
    """The cells that are mostly filled, and those of parts too thin to fill any."""
    inside: Array = coverage > FULL // 2
    if coarse:
        touched = coverage > 0
        if (thin := touched & ~_spread(inside)).any():
            inside |= _spread(thin) & touched
    return inside


def blurred(coverage: Array, axes: list[int]) -> Array:
    """A binomial blur of one cell along two or three axes, scaled to `BLURRED_FULL`.

    The two outermost cells on each side come out wrong.
    """
    field = coverage.astype(np.uint16).reshape(-1)
    spare = np.zeros_like(field)
    for done, axis in enumerate(axes):
        if done == 2:
            field >>= 4
        step = int(np.prod(coverage.shape[axis + 1 :]))
        for _ in range(2):
            np.add(field[:-step], field[step:], out=spare[:-step])
            np.add(spare[:-step], spare[step:], out=field[step:])
    return field.reshape(coverage.shape)


def deepest_cell(inside: Array) -> tuple[int, Array]:
    """About how many cells deep the innermost cell lies, and its x, y and z."""
    scale, core = 1, inside
    while _spread(halved := _halved(core), shrink=True).any():
        scale, core = 2 * scale, halved
    depth = scale
    while (eroded := _spread(core, shrink=True)).any():
        depth, core = depth + scale, eroded
    cells = np.argwhere(core)[:, ::-1]
    central = cells[np.square(cells - cells.mean(axis=0)).sum(axis=1).argmin()]
    return depth, central * scale + (scale - 1) / 2


def _halved(mask: Array) -> Array:
    mask = mask[:-1:2] & mask[1::2]
    mask = mask[:, :-1:2] & mask[:, 1::2]
    halved: Array = mask[:, :, :-1:2] & mask[:, :, 1::2]
    return halved


def _spread(mask: Array, *, shrink: bool = False) -> Array:
    """Dilation, or erosion, by a cube of three cells."""
    combine = np.logical_and if shrink else np.logical_or
    for axis in range(3):
        source, mask = mask.swapaxes(0, axis), mask.copy()
        target = mask.swapaxes(0, axis)
        combine(target[1:], source[:-1], out=target[1:])
        combine(target[:-1], source[1:], out=target[:-1])
        if shrink:
            target[:1] = target[-1:] = False
    return mask
