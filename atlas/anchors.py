"""Tying a view's points to the tissue, so that they outlast a new registration or scale.

An anchor is `[x, y, z, section]`: x and y in the pixels of that section as it was scanned, and z in
section numbers. In a layer that is not on sections it is `[x, y, z, None]`, in that layer's voxels.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from atlaspress.atlas.folder import AtlasFolder
from atlaspress.atlas.geometry import Floats, apply_affine, index_to_nm, nm_to_index
from atlaspress.atlas.manifest import Layer, Sections
from atlaspress.atlas.transforms import to_atlas, to_section
from atlaspress.atlas.views import layer_to_frame

Anchor = list[Any]


def anchor_points(atlas: AtlasFolder, layer: Layer, frame_nm: Floats) -> list[Anchor]:
    """The anchors of `(n, 3)` points of the view frame."""
    at_nm = apply_affine(np.linalg.inv(layer_to_frame(atlas.manifest, layer)), frame_nm)
    index = nm_to_index(at_nm, layer.voxel_size_nm)
    sections = atlas.manifest.sections
    if not (sections and layer.on_sections):
        return [[*point, None] for point in index.tolist()]
    index[:, 2] = sections.first + sections.step * index[:, 2]
    shown = np.array(_shown(sections))
    nearest = shown[np.searchsorted((shown[1:] + shown[:-1]) / 2, index[:, 2], side="right")]
    for number in np.unique(nearest).tolist():
        scanned_nm = to_section(atlas, number, at_nm[nearest == number, :2])
        index[nearest == number, :2] = nm_to_index(scanned_nm, layer.voxel_size_nm[:2])
    return [[*point, n] for point, n in zip(index.tolist(), nearest.tolist(), strict=True)]


def place_anchors(atlas: AtlasFolder, layer: Layer, anchors: Sequence[Anchor]) -> Floats:
    """Where anchors lie in the view frame now; NaN for those on a section that is not shown."""
    index = np.array([anchor[:3] for anchor in anchors], float)
    numbers = np.array([anchor[3] for anchor in anchors], float)
    sections = atlas.manifest.sections
    if sections and layer.on_sections and not np.isnan(numbers).any():
        index[:, 2] = (index[:, 2] - sections.first) / sections.step
        at_nm = index_to_nm(index, layer.voxel_size_nm)
        shown = np.isin(numbers, _shown(sections))
        at_nm[~shown] = np.nan
        for number in np.unique(numbers[shown]):
            on_it = numbers == number
            at_nm[on_it, :2] = to_atlas(atlas, int(number), at_nm[on_it, :2])
    else:
        at_nm = index_to_nm(index, layer.voxel_size_nm)
    return apply_affine(layer_to_frame(atlas.manifest, layer), at_nm)


def _shown(sections: Sections) -> list[int]:
    """The sections with pixels of their own. A bridged one has no scan to be anchored in."""
    return sorted(set(range(sections.first, sections.last + 1, sections.step)) - sections.absent)
