"""Chooses the atlas's plane around a registered stack, and refuses an implausible one."""

from collections.abc import Mapping, MutableMapping
from dataclasses import replace

import numpy as np

from atlaspress.atlas.errors import InputError
from atlaspress.atlas.geometry import Floats
from atlaspress.atlas.transforms import Transform
from atlaspress.conversion.registration.pictures import shift
from atlaspress.conversion.registration.portraits import Sketch

_MARGIN = 0.04  # of the tissue's size
_LARGEST_PLANE = 3.0  # times the diagonal of the largest scan
_NEGLIGIBLE_PX = 0.2


def frame(
    stack: MutableMapping[int, Transform],
    sketches: Mapping[int, Sketch],
    pixel_size_nm: tuple[float, float],
) -> tuple[float, float]:
    """Move the stack's origin to the corner of a plane, and give the plane's size.

    The plane holds a usual scan and the tissue of all `sketches`, in whole pixels.
    """
    pixel = np.array(pixel_size_nm)
    for number, sketch in sketches.items():
        if _negligible(stack[number], sketch, pixel):
            stack[number] = Transform()
    sizes = np.array([sketch.size_nm for sketch in sketches.values()])
    limit_nm = _LARGEST_PLANE * float(np.hypot(*sizes.T).max())
    usual = np.array([(0, 0), np.median(sizes, axis=0)])
    spans = [_span(stack[n], sketch, usual, limit_nm, n) for n, sketch in sketches.items()]
    corners = np.concatenate([usual, *spans])
    low = np.floor(corners.min(axis=0) / pixel + 1e-3) * pixel
    width, height = np.ceil(corners.max(axis=0) / pixel - 1e-3) * pixel - low
    for number, t in stack.items():
        stack[number] = replace(t, affine=t.affine @ shift(low), corner_nm=t.corner_nm - low)
    return float(width), float(height)


def _span(
    transform: Transform, sketch: Sketch, usual: Floats, limit_nm: float, number: int
) -> Floats:
    """Two corners of the box, in the stack, around a section's tissue."""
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
                return np.array([points.min(axis=0), points.max(axis=0)])
    raise InputError(
        f"Registration put section {number} implausibly far from the others. "
        f"Under [sections], pin it with 'landmarks', or write: exclude = [{number}]"
    )


def _negligible(transform: Transform, sketch: Sketch, pixel: Floats) -> bool:
    """Whether a transform is too near the identity to be worth blurring the pixels for."""
    shares = np.linspace(0, 1, 8)[:, None, None]
    tissue = sketch.centre_nm + shares * (sketch.outline_nm - sketch.centre_nm)
    return bool(np.abs(transform.to_section(tissue) - tissue).max() < _NEGLIGIBLE_PX * pixel.min())
