"""Chooses the atlas's plane around a registered stack, and refuses an implausible one."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from atlaspress.atlas.errors import InputError
from atlaspress.atlas.geometry import Floats, apply_affine
from atlaspress.atlas.transforms import Transform
from atlaspress.conversion.registration.grids import Stack
from atlaspress.conversion.registration.pictures import shift
from atlaspress.conversion.registration.portraits import Sketch

_MARGIN = 0.04  # of the tissue's size
_LARGEST_PLANE = 3.0  # times the diagonal of the largest scan
_NEGLIGIBLE_PX = 0.2


def frame(
    stack: Stack, sketches: Mapping[int, Sketch], pixel_size_nm: tuple[float, float]
) -> tuple[Stack, tuple[float, float]]:
    """The stack with its origin at the corner of a plane, and the plane's size.

    The plane holds a usual scan and the tissue of all `sketches`, in whole pixels.
    """
    pixel = np.array(pixel_size_nm)
    stack = stack | {n: _snapped(stack[n], sketch, pixel) for n, sketch in sketches.items()}
    sizes = np.array([sketch.size_nm for sketch in sketches.values()])
    limit_nm = _LARGEST_PLANE * float(np.hypot(*sizes.T).max())
    usual = np.array([(0, 0), np.median(sizes, axis=0)])
    spans = [_span(stack[n], sketch, usual, limit_nm, n) for n, sketch in sketches.items()]
    corners = np.concatenate([usual, *spans])
    low = np.floor(corners.min(axis=0) / pixel + 1e-3) * pixel
    width, height = np.ceil(corners.max(axis=0) / pixel - 1e-3) * pixel - low
    framed = {
        number: replace(t, affine=t.affine @ shift(low), corner_nm=t.corner_nm - low)
        for number, t in stack.items()
    }
    return framed, (float(width), float(height))


def _span(
    transform: Transform, sketch: Sketch, usual: Floats, limit_nm: float, number: int
) -> Floats:
    """Points of the stack around a section's tissue."""
    around = sketch.outline_nm[:, None] + _MARGIN * sketch.extent_nm * np.array(
        [(-1, -1), (-1, 1), (1, -1), (1, 1)]
    )
    around = np.clip(around.reshape(-1, 2), 0, sketch.size_nm)
    grid_nm = np.zeros(1) if transform.grid_nm is None else transform.grid_nm
    if np.isfinite(transform.affine).all() and np.isfinite(grid_nm).all():
        stretches = np.linalg.svd(transform.affine[:2, :2], compute_uv=False)
        if np.abs(stretches - 1).max() < 0.5:
            points = transform.to_atlas(around)
            if np.abs(points - usual.mean(axis=0)).max() < limit_nm / 2:
                return points
    raise InputError(
        f"Registration put section {number} implausibly far from the others. "
        f"Under [sections], pin it with 'landmarks', or write: exclude = [{number}]"
    )


def _snapped(transform: Transform, sketch: Sketch, pixel: Floats) -> Transform:
    """The identity, if the transform is too near it to be worth blurring the pixels for."""
    corners = sketch.outline_nm
    misses = np.abs(apply_affine(transform.affine, corners) - corners).max()
    bends = 0 if transform.grid_nm is None else np.abs(transform.grid_nm).max()
    return Transform() if misses + bends < _NEGLIGIBLE_PX * pixel.min() else transform
