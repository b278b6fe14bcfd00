"""The structures in 3D, from their coarsest meshes, by a small z-buffer in NumPy."""

from collections.abc import Iterator

import numpy as np
from PIL import Image, ImageColor

from atlaspress.atlas.first_view import MOST_MESHES, FirstView, shown_whole
from atlaspress.atlas.folder import AtlasFolder
from atlaspress.atlas.geometry import Array, Floats
from atlaspress.atlas.meshes import Mesh, Meshes
from atlaspress.atlas.views import layer_to_frame

_BACKGROUND = 11, 14, 20
_OVERSAMPLING = 1.5
_MARGIN = 1.12
_FADED_OPACITY = 0.28
_AMBIENT = 0.3
_LIGHT = np.array([-0.3, -0.4, -1.0]) / np.linalg.norm([-0.3, -0.4, -1.0])
_FACES_AT_ONCE = 20_000
_NOTHING = np.iinfo(np.int64).max


def draw_solids(atlas: AtlasFolder, view: FirstView, size: tuple[int, int]) -> Image.Image:
    """The structures of the first view, from its direction, filling the picture."""
    width, height = (round(side * _OVERSAMPLING) for side in size)
    solids = list(_solids(atlas, view))
    # A pixel is its depth, then its structure, then its brightness, so the least is the nearest.
    buffers = {look: np.full(width * height, _NOTHING) for look in ("solid", "faded")}
    to_screen = _fitting([mesh for mesh, _, _ in solids], width, height)
    for number, (mesh, _, look) in enumerate(solids):
        _draw_mesh(mesh.moved(to_screen), number, buffers[look], width)
    palette = np.array([ImageColor.getrgb(color) for _, color, _ in solids], np.float32)
    picture = np.full((width * height, 3), _BACKGROUND, np.float32)
    for look, opacity in (("solid", 1.0), ("faded", _FADED_OPACITY)):
        (at,) = np.nonzero((buffers[look] <= buffers["solid"]) & (buffers[look] < _NOTHING))
        if at.size:
            pixels = buffers[look][at]
            lit = palette[pixels >> 8 & 0xFFFF] * ((pixels & 0xFF) / 255)[:, None]
            picture[at] += opacity * (lit - picture[at])
    image = Image.fromarray(picture.astype(np.uint8).reshape(height, width, 3))
    return image.resize(size, Image.Resampling.LANCZOS)


def _solids(atlas: AtlasFolder, view: FirstView) -> Iterator[tuple[Mesh, str, str]]:
    """Each mesh, in the camera's axes, with its colour and look."""
    to_camera = np.eye(4)
    to_camera[:3, :3] = view.solid_axes.T
    for layer in (layer for layer in atlas.manifest.layers if layer.meshes):
        meshes = Meshes.open(atlas.path / str(layer.meshes))
        matrix = to_camera @ layer_to_frame(atlas.manifest, layer)
        opened = view.opened[layer.name]
        pieces = [(s, s.mesh_id) for s in shown_whole(layer.structures, opened)]
        pieces += [(s, s.id) for s in layer.structures if s.id in opened and s.voxels]
        pieces.sort(key=lambda piece: -np.ptp(piece[0].bounds_nm or [[0]], axis=0).prod())
        for structure, mesh_id in pieces[:MOST_MESHES]:
            look = view.looks[layer.name].get(structure.id, "solid")
            if mesh_id is not None and look != "hidden":
                yield meshes.read(mesh_id, -1).moved(matrix), structure.color or "white", look


def _fitting(meshes: list[Mesh], width: int, height: int) -> Floats:
    """The matrix that centres the meshes in the picture, with no depth below zero."""
    ends = [end(mesh.vertices, axis=0) for mesh in meshes for end in (np.min, np.max)]
    low, high = np.min(ends or [np.zeros(3)], axis=0), np.max(ends or [np.ones(3)], axis=0)
    scale = ((width, height) / (high - low)[:2]).min() / _MARGIN
    matrix = np.diag([scale, scale, scale, 1])
    matrix[:2, 3] = (np.array([width, height]) - scale * (low + high)[:2]) / 2
    matrix[2, 3] = 1 - scale * low[2]
    return matrix


def _draw_mesh(mesh: Mesh, number: int, buffer: Array, width: int) -> None:
    areas = mesh.area_vectors()
    corners, count = mesh.faces.ravel(), len(mesh.vertices)
    normals = np.stack([np.bincount(corners, part.repeat(3), count) for part in areas.T], axis=1)
    facing = (normals @ _LIGHT / np.maximum(np.linalg.norm(normals, axis=1), 1e-30)).clip(0)
    brightness = 255 * (_AMBIENT + (1 - _AMBIENT) * facing)
    values = np.column_stack([mesh.vertices, brightness]).astype(np.float32)
    front = mesh.faces[areas[:, 2] < -1e-6]
    for start in range(0, len(front), _FACES_AT_ONCE):
        x, y, depth, light = _fill(values[front[start : start + _FACES_AT_ONCE]])
        pixels = (depth * 256).astype(np.int64) << 24 | number << 8 | light.astype(np.uint8)
        np.minimum.at(buffer, y * width + x, pixels)


def _fill(triangles: Array) -> tuple[Array, Array, Array, Array]:
    """The pixels within `(n, corner, 4)` triangles of x, y and two values to interpolate."""
    a, b, c = triangles[:, 0], triangles[:, 1], triangles[:, 2]
    low = np.ceil(np.minimum(np.minimum(a, b), c)[:, :2]).astype(np.int32)
    sides = np.floor(np.maximum(np.maximum(a, b), c)[:, :2]).astype(np.int32) - low + 1
    counts = sides[:, 0] * sides[:, 1]
    owner = np.repeat(np.arange(len(a)), counts)
    place = np.arange(len(owner)) - (np.cumsum(counts) - counts)[owner]
    row, column = np.divmod(place.astype(np.int32), sides[:, 0][owner])
    x, y = low[:, 0][owner] + column, low[:, 1][owner] + row
    first, second = (b - a).T.copy(), (c - a).T.copy()
    area = first[0] * second[1] - first[1] * second[0]
    area[area == 0] = np.nan
    dx, dy = x.astype(np.float32) - a[:, 0][owner], y.astype(np.float32) - a[:, 1][owner]
    u = dx * (second[1] / area)[owner] - dy * (second[0] / area)[owner]
    v = dy * (first[0] / area)[owner] - dx * (first[1] / area)[owner]
    (inside,) = np.nonzero((u >= -1e-4) & (v >= -1e-4) & (u + v <= 1 + 1e-4))
    owner, u, v = owner[inside], u[inside], v[inside]
    depth, light = (a[:, i][owner] + u * first[i][owner] + v * second[i][owner] for i in (2, 3))
    return x[inside], y[inside], depth, light.clip(0, 255)
