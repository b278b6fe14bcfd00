"""Draws the first view as two pictures: `preview.jpg`, which is wide, and `phone.jpg`."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from PIL import Image

from atlaspress.atlas.first_view import PANEL_AXES, FirstView
from atlaspress.atlas.folder import AtlasFolder
from atlaspress.atlas.manifest import Layer
from atlaspress.atlas.section_pictures import draw_section
from atlaspress.conversion.workshop import Workshop

_PREVIEW = 960, 504  # the shape that link previews expect
_HALF = _PREVIEW[0] // 2, _PREVIEW[1]
_PHONE_QUALITY = 60  # it must arrive within a second on a slow connection
_PREVIEW_QUALITY = 82


def make_pictures(atlas: AtlasFolder, workshop: Workshop) -> str:
    """The address of the part that holds the pictures."""
    view = FirstView.of(atlas.manifest)
    inputs = view, [_appearance(layer) for layer in atlas.manifest.layers]
    address, _ = workshop.part("pictures", inputs, lambda out, _: _draw(atlas, view, out))
    return address


def _appearance(layer: Layer) -> object:
    """What decides a layer's pixels, which the names of its structures do not."""
    channels = [(channel.color, channel.window, channel.limits) for channel in layer.channels]
    colors = [(structure.id, structure.color) for structure in layer.structures]
    parts = layer.data, layer.display, layer.meshes
    return parts, layer.voxel_to_world_nm, layer.brightfield, channels, colors


def _draw(atlas: AtlasFolder, view: FirstView, out: Path) -> None:
    planes = {name: view.section_axes @ axes for name, axes in PANEL_AXES.items()}
    with ThreadPoolExecutor(1) as beside:
        drawing = beside.submit(draw_section, atlas, view, planes.pop(view.native_panel), _HALF)
        if any(layer.meshes for layer in atlas.manifest.layers):
            from atlaspress.conversion.pictures.solids import draw_solids

            other = draw_solids(atlas, view, _HALF)
        else:
            extent = view.bounds[1] - view.bounds[0]
            widest = min(planes.values(), key=lambda axes: np.abs(axes[:, 2]) @ extent)
            other = draw_section(atlas, view, widest, _HALF)
    section = drawing.result()
    preview = Image.new("RGB", _PREVIEW)
    preview.paste(section, (0, 0))
    preview.paste(other, (_HALF[0], 0))
    preview.save(out / "preview.jpg", quality=_PREVIEW_QUALITY, optimize=True)
    phone = section if view.images else other
    phone.save(out / "phone.jpg", quality=_PHONE_QUALITY, optimize=True)
