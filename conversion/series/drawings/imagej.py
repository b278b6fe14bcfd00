"""Selections saved from ImageJ's ROI Manager: one .roi file, or a zip of them."""

import re
import zipfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from roifile import ROI_TYPE, ImagejRoi

from atlaspress.atlas.geometry import Floats
from atlaspress.atlas.texts import one_line
from atlaspress.conversion.series.drawings.outlines import Outline
from atlaspress.conversion.series.files import is_clutter
from atlaspress.conversion.series.stacks import damaged
from atlaspress.conversion.tables.colors import color_from_bytes

_AREAS = (ROI_TYPE.POLYGON, ROI_TYPE.RECT, ROI_TYPE.OVAL, ROI_TYPE.FREEHAND, ROI_TYPE.TRACED)
_AUTOMATIC_NAME = re.compile(r"\d{4,}(-\d{4,}){1,2}(-\d+)?")  # made of the selection's position
_LARGEST_ROI = 64_000_000
_QUARTER = np.linspace(0, np.pi / 2, 257)


def read(path: Path) -> Iterator[Outline]:
    """The areas of a file. Those that the user has not named are one structure, or one a group."""
    rois = [(roi.name or stem, roi) for stem, roi in _selections(path)]
    names = {name for name, _ in rois}
    for name, roi in rois:
        rings = tuple(ring for ring in _rings(roi) if len(ring) > 2)
        if not rings:
            continue
        # The manager tells selections of one name apart by adding -1, -2 and so on.
        plain = re.sub(r"-\d+$", "", name)
        name = plain if plain in names else name
        if _AUTOMATIC_NAME.fullmatch(name):
            name = f"group {roi.group}" if roi.group else ""
        argb = next((c for c in (roi.fill_color, roi.stroke_color) if c and any(c)), None)
        position = roi.z_position or roi.position
        color = color_from_bytes(argb[1:]) if argb else None
        yield Outline(rings, one_line(name), color, position - 1 if position else None)


def _selections(path: Path) -> Iterator[tuple[str, ImagejRoi]]:
    if path.suffix.lower() == ".roi":
        yield "", ImagejRoi.frombytes(path.read_bytes())
        return
    with zipfile.ZipFile(path) as archive:
        for member in archive.infolist():
            inner = Path(member.filename)
            if inner.suffix.lower() == ".roi" and not is_clutter(inner):
                if member.file_size > _LARGEST_ROI:
                    raise damaged(path, f"{inner.name} is too large to be a selection")
                yield inner.stem, ImagejRoi.frombytes(archive.read(member))


def _rings(roi: ImagejRoi) -> list[Floats]:
    if roi.roitype not in _AREAS or roi.text:
        return []
    if roi.composite or roi.roitype not in (ROI_TYPE.RECT, ROI_TYPE.OVAL):
        return [np.array(ring, float) for ring in roi.coordinates(multi=True)]
    corner, size = (roi.left, roi.top), (roi.right - roi.left, roi.bottom - roi.top)
    bounds = np.array(
        [(roi.xd, roi.yd), (roi.widthd, roi.heightd)] if roi.subpixelrect else [corner, size], float
    )
    rounding = np.inf if roi.roitype == ROI_TYPE.OVAL else roi.rounded_rect_arc_size
    return [_rounded(bounds[0], bounds[1], np.minimum(bounds[1], rounding) / 2)]


def _rounded(corner: Floats, size: Floats, radii: Floats) -> Floats:
    """A rectangle with elliptical corners, which is an ellipse when they meet."""
    arcs = []
    for turn, side in enumerate(((1, 1), (0, 1), (0, 0), (1, 0))):
        angles = (_QUARTER if radii.any() else _QUARTER[:1]) + turn * np.pi / 2
        centre = corner + radii + side * (size - 2 * radii)
        arcs.append(centre + radii * np.column_stack([np.cos(angles), np.sin(angles)]))
    return np.concatenate(arcs)
