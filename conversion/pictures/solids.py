"""The structures in 3D, from their coarsest meshes."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageColor

from atlaspress.atlas.first_view import MOST_MESHES, FirstView, shown_whole
from atlaspress.atlas.folder import AtlasFolder
from atlaspress.atlas.geometry import Array
from atlaspress.atlas.meshes import Mesh, Meshes
from atlaspress.atlas.views import layer_to_frame
from atlaspress.conversion.normals import at_vertices, unit
from atlaspress.conversion.pictures.raster import Canvas

_BACKGROUND = 11, 14, 20
_OVERSAMPLING = 1.5
_MARGIN = 1.12
_FADED_OPACITY = 0.28
_AMBIENT = 0.3
_LIGHT = np.array([-0.3, -0.4, -1.0]) / np.linalg.norm([-0.3, -0.4, -1.0])


class _Solid(NamedTuple):
    """The side of a fragment that faces the camera, in as few bytes as will do."""

    vertices: Array  # x, y and z along the camera's axes, and brightness
    faces: Array
    color: str
    look: str


def draw_solids(atlas: AtlasFolder, view: FirstView, size: tuple[int, int]) -> Image.Image:
    """The structures of the first view, from its direction, filling the picture."""
    width, height = (round(side * _OVERSAMPLING) for side in size)
    solids = list(_solids(atlas, view))
    numbers = {color: n for n, color in enumerate(dict.fromkeys(s.color for s in solids), 1)}
    canvases = {look: Canvas(width, height) for look in {"solid", *(s.look for s in solids)}}
    scale, shift = _fitting(solids, width, height)
    for solid in solids:
        canvases[solid.look].draw(solid.vertices * scale + shift, solid.faces, numbers[solid.color])
    palette = _palette(list(numbers))
    pictures = {k: Image.fromarray(c.colored(palette)).convert("RGB") for k, c in canvases.items()}
    if "faded" in canvases:
        in_front = canvases["faded"].pixels < canvases["solid"].pixels
        opacity = in_front * np.uint8(255 * _FADED_OPACITY)
        pictures["solid"].paste(pictures["faded"], mask=Image.fromarray(opacity))
    return pictures["solid"].resize(size, Image.Resampling.BICUBIC)


def _solids(atlas: AtlasFolder, view: FirstView) -> Iterator[_Solid]:
    to_camera = np.eye(4)
    to_camera[:3, :3] = view.solid_axes.T
    for layer in (layer for layer in atlas.manifest.layers if layer.meshes):
        meshes = Meshes.open(atlas.path / str(layer.meshes))
        matrix = to_camera @ layer_to_frame(atlas.manifest, layer)
        opened = view.opened[layer.name]
        pieces = [(s, s.mesh_id) for s in shown_whole(layer.structures, opened)]
        pieces += [(s, s.id) for s in layer.structures if s.id in opened and s.voxels]
        pieces.sort(
            key=lambda p: -math.prod(b - a for a, b in zip(*p[0].bounds_nm or (), strict=True))
        )
        for structure, mesh_id in pieces[:MOST_MESHES]:
            look = view.looks[layer.name].get(structure.id, "solid")
            if mesh_id is not None and look != "hidden":
                for fragment in meshes.fragments(mesh_id, -1):
                    yield _Solid(*_lit(fragment.moved(matrix)), structure.color or "white", look)


def _lit(mesh: Mesh) -> tuple[Array, Array]:
    mesh = Mesh(mesh.vertices.astype(np.float32), mesh.faces.astype(np.int32))
    areas = mesh.area_vectors()
    facing = (unit(at_vertices(mesh, areas)) @ _LIGHT).clip(0)
    brightness = 254 * (_AMBIENT + (1 - _AMBIENT) * facing)
    vertices = np.column_stack([mesh.vertices, brightness]).astype(np.float32)
    return vertices, mesh.faces[areas[:, 2] < 0]


def _fitting(solids: Sequence[_Solid], width: int, height: int) -> Array:
    """The scale and shift that centre the vertices in the picture, with every depth positive."""
    ends = [end(solid.vertices, axis=0) for solid in solids for end in (np.min, np.max)]
    low, high = np.min(ends or [np.zeros(3)], axis=0), np.max(ends or [np.ones(3)], axis=0)
    scale = ((width, height) / (high - low)[:2]).min() / _MARGIN
    x, y = (np.array([width, height]) - scale * (low + high)[:2]) / 2
    return np.array([(scale, scale, scale, 1), (x, y, 9 - scale * low[2], 0)], np.float32)


def _palette(colors: Sequence[str]) -> Array:
    """RGBX bytes by the colour's number and its brightness."""
    rgbx = np.array([(*_BACKGROUND, 0), *(ImageColor.getcolor(c, "RGBA") for c in colors)])
    palette: Array = (rgbx[:, None] * np.linspace(0, 1, 256)[:, None]).astype(np.uint8)
    palette[0] = rgbx[0]
    return palette
