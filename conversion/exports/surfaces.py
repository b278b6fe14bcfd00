"""Surfaces, read fragment by fragment, since one that spans a specimen has millions of faces."""

import struct
from pathlib import Path
from typing import NamedTuple

import numpy as np

from atlaspress.atlas.geometry import Array
from atlaspress.conversion.exports.contents import Surface
from atlaspress.conversion.normals import at_vertices, unit

_STL_HEAD = struct.Struct("<80sI")
_STL_FACE = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("spare", "<u2")])


class Shaded(NamedTuple):
    """One closed mesh, in the 24 bytes a face that files take. Each array is in several parts."""

    points: list[Array]
    normals: list[Array]
    faces: list[Array]


def write_stl(path: Path, surface: Surface, magnify: float) -> None:
    """Binary STL."""
    to_mm, count = surface.to_mm(magnify), 0
    with path.open("wb") as file:
        file.seek(_STL_HEAD.size)
        for mesh in (fragment.moved(to_mm) for fragment in surface.fragments()):
            faces = np.zeros(len(mesh.faces), _STL_FACE)
            faces["normal"] = unit(mesh.area_vectors())
            faces["corners"] = mesh.vertices.astype("<f4")[mesh.faces]
            count += len(faces)
            file.write(faces.data)
        file.seek(0)
        file.write(_STL_HEAD.pack(b"Atlaspress, in millimetres", count))


def shaded(surface: Surface, magnify: float = 1) -> Shaded:
    """In world millimetres, with the vertices that fragments share made one."""
    to_mm, whole, count = surface.to_mm(magnify), Shaded([], [], []), 0
    numbers_on_walls: dict[tuple[float, ...], int] = {}
    shared: list[tuple[Array, Array]] = []  # numbers, and what a later fragment adds to normals
    for fragment in surface.fragments():
        at = fragment.vertices
        (walls,) = np.nonzero(((at == at.min(axis=0)) | (at == at.max(axis=0))).any(axis=1))
        keys, numbers = list(map(tuple, at[walls].tolist())), np.full(len(at), -1)
        numbers[walls] = [numbers_on_walls.get(key, -1) for key in keys]
        new = numbers < 0
        numbers[new] = np.arange(count, count := count + int(new.sum()))
        numbers_on_walls.update(zip(keys, numbers[walls].tolist(), strict=True))
        mesh = fragment.moved(to_mm)
        sums = at_vertices(mesh, mesh.area_vectors()).astype(np.float32)
        shared.append((numbers[~new], sums[~new]))
        whole.points.append(mesh.vertices[new].astype("<f4"))
        whole.normals.append(sums[new])
        whole.faces.append(numbers.astype("<u4")[mesh.faces])
    _finish_normals(whole.normals, *map(np.concatenate, zip(*shared, strict=True)))
    return whole


def _finish_normals(parts: list[Array], numbers: Array, additions: Array) -> None:
    for part in parts:
        own = (numbers >= 0) & (numbers < len(part))
        np.add.at(part, numbers[own], additions[own])
        part[...] = unit(part.astype(float))
        numbers = numbers - len(part)
