"""Surfaces for printing (STL) and for other 3D programs (GLB), one mesh in memory at a time."""

import json
import shutil
import struct
from collections.abc import Callable, Sequence
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any

import numpy as np

from atlaspress.atlas.errors import InputError
from atlaspress.atlas.geometry import Array
from atlaspress.atlas.meshes import Mesh
from atlaspress.conversion.exports.contents import Surface
from atlaspress.conversion.meshes.quadrics import sum_at_corners

_STL_FACE = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("spare", "<u2")])
_LARGEST_GLB = 2**32 - 1
_FLOAT, _UNSIGNED, _VERTICES, _INDICES = 5126, 5125, 34962, 34963  # glTF's names for them


def write_stl(path: Path, mesh: Mesh) -> None:
    """Binary STL."""
    faces = np.zeros(len(mesh.faces), _STL_FACE)
    faces["normal"], faces["corners"] = _unit(mesh.area_vectors()), mesh.vertices[mesh.faces]
    with path.open("wb") as file:
        file.write(struct.pack("<80sI", b"Atlaspress, in millimetres", len(faces)))
        faces.tofile(file)


def write_glb(
    path: Path, title: str, surfaces: Sequence[Surface], magnify: float, advance: Callable[[], None]
) -> None:
    """One scene in metres, with a node for each layer and a named, coloured mesh a structure."""
    scene: dict[str, Any] = {key: [] for key in ("meshes", "materials", "accessors", "bufferViews")}
    scene["nodes"] = [{"name": s.structure.name, "mesh": i} for i, s in enumerate(surfaces)]
    groups: dict[str, list[int]] = {}
    with TemporaryFile(dir=path.parent) as buffer:
        for index, surface in enumerate(surfaces):
            _add_mesh(scene, buffer, surface, surface.read(magnify / 1000))
            groups.setdefault(surface.layer.name, []).append(index)
            advance()
        scene["nodes"] += [{"name": f"{name} (layer)", "children": c} for name, c in groups.items()]
        scene |= {
            "asset": {"version": "2.0", "generator": "Atlaspress"},
            "scene": 0,
            "scenes": [{"name": title, "nodes": list(range(len(surfaces), len(scene["nodes"])))}],
            "buffers": [{"byteLength": buffer.tell()}],
        }
        _write_container(path, scene, buffer)


def _add_mesh(scene: dict[str, Any], buffer: IO[bytes], surface: Surface, mesh: Mesh) -> None:
    def add(values: Array, **accessor: Any) -> int:
        target = _INDICES if values.ndim == 1 else _VERTICES
        view = {"buffer": 0, "byteOffset": buffer.tell(), "byteLength": values.nbytes}
        buffer.write(values.tobytes())
        scene["bufferViews"].append(view | {"target": target})
        scene["accessors"].append(
            {"bufferView": len(scene["accessors"]), "count": len(values), **accessor}
        )
        return len(scene["accessors"]) - 1

    points, vectors = mesh.vertices.astype("<f4"), {"componentType": _FLOAT, "type": "VEC3"}
    bounds = {"min": points.min(axis=0).tolist(), "max": points.max(axis=0).tolist()}
    primitive = {
        "attributes": {
            "POSITION": add(points, **vectors, **bounds),
            "NORMAL": add(vertex_normals(mesh), **vectors),
        },
        "indices": add(mesh.faces.astype("<u4").ravel(), componentType=_UNSIGNED, type="SCALAR"),
        "material": len(scene["materials"]),
    }
    srgb = np.array(list(surface.rgb)) / 255
    linear = np.where(srgb <= 0.04045, srgb / 12.92, ((srgb + 0.055) / 1.055) ** 2.4)
    finish = {"baseColorFactor": [*linear, 1], "metallicFactor": 0, "roughnessFactor": 0.7}
    name, extras = (
        surface.structure.name,
        {"id": surface.structure.id, "color": surface.structure.color},
    )
    scene["materials"].append({"name": name, "pbrMetallicRoughness": finish})
    scene["meshes"].append({"name": name, "primitives": [primitive], "extras": extras})


def vertex_normals(mesh: Mesh) -> Array:
    """Unit float32 normals, for smooth shading."""
    sums = sum_at_corners(mesh.area_vectors().T, mesh.faces.T, len(mesh.vertices))
    return _unit(sums.T).astype("<f4")


def _write_container(path: Path, scene: dict[str, Any], buffer: IO[bytes]) -> None:
    text = json.dumps(scene, separators=(",", ":")).encode()
    text += b" " * (-len(text) % 4)
    size = 28 + len(text) + buffer.tell()
    if size > _LARGEST_GLB:
        raise InputError("A GLB file cannot exceed 4 GB. Choose some layers, or a coarser level.")
    with path.open("wb") as file:
        file.write(struct.pack("<4s3I4s", b"glTF", 2, size, len(text), b"JSON") + text)
        file.write(struct.pack("<I4s", buffer.tell(), b"BIN"))
        buffer.seek(0)
        shutil.copyfileobj(buffer, file)


def _unit(vectors: Array) -> Array:
    lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
    return np.where(lengths > 0, vectors / np.where(lengths > 0, lengths, 1), (0, 0, 1))
