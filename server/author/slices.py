"""Pictures of one section, for the cards of a sheet that no browser has drawn."""

import io
from dataclasses import replace

import numpy as np

from atlaspress.atlas.first_view import PANEL_AXES, FirstView
from atlaspress.atlas.folder import AtlasFolder
from atlaspress.atlas.geometry import Floats, apply_affine
from atlaspress.atlas.hierarchy import families
from atlaspress.atlas.manifest import Layer, Structure
from atlaspress.atlas.section_pictures import draw_section
from atlaspress.atlas.views import box_in_frame, layer_to_frame

_SIZE = 480, 480


def section_picture(atlas: AtlasFolder, first: FirstView, position_nm: Floats | None) -> bytes:
    """The whole section through a point of the view frame, or else the first view's."""
    depth = (first.position if position_nm is None else position_nm)[2]
    return _draw(atlas, replace(first, position=np.append(first.position[:2], depth)))


def structure_picture(
    atlas: AtlasFolder, first: FirstView, layer: Layer, structure: Structure
) -> bytes:
    """A section through a structure, which alone is tinted and outlined, with its surroundings."""
    assert structure.bounds_nm
    to_frame = layer_to_frame(atlas.manifest, layer)
    box = box_in_frame(to_frame, structure.bounds_nm)
    centre, widest = box.mean(axis=0), max(np.ptp(first.bounds, axis=0)[:2])
    reach = np.clip(max(np.ptp(box, axis=0)[:2]), widest / 5, widest / 2)
    if structure.inside_nm:
        centre[2] = apply_affine(to_frame, structure.inside_nm)[2]
    looks = {
        other.name: dict.fromkeys((s.id for s in other.structures), "hidden")
        for other in atlas.manifest.layers
    }
    looks[layer.name] |= dict.fromkeys(families(layer.structures)[structure.id], "shown")
    bounds = np.array([centre - reach, centre + reach])
    return _draw(atlas, replace(first, position=centre, bounds=bounds, looks=looks), featured=True)


def _draw(atlas: AtlasFolder, view: FirstView, *, featured: bool = False) -> bytes:
    axes, jpeg = view.section_axes @ PANEL_AXES[view.native_panel], io.BytesIO()
    draw_section(atlas, view, axes, _SIZE, featured=featured).save(jpeg, "JPEG", quality=85)
    return jpeg.getvalue()
