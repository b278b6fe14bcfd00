"""All surfaces in one binary glTF file."""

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
from atlaspress.atlas.manifest import Manifest, Structure
from atlaspress.conversion.exports.contents import Surface, rgb_of
from atlaspress.conversion.exports.surfaces import Shaded, shaded

_LARGEST_BYTES = 2**32 - 1
_FLOAT, _UNSIGNED, _VERTICES, _INDICES = 5126, 5125, 34962, 34963  # glTF's names for them
_UPRIGHT = (0, 0.5**0.5, 0.5**0.5, 0)  # the quaternion from RAS to glTF's left, up and front


def write_glb(
    path: Path,
    manifest: Manifest,
    surfaces: Sequence[Surface],
    magnify: float,
    advance: Callable[[], None],
) -> None:
    """One scene in metres, with a node for each layer and a named, coloured mesh a structure."""
    scene: dict[str, Any] = {key: [] for key in ("meshes", "materials", "accessors", "bufferViews")}
    scene["nodes"] = [{"name": s.structure.name, "mesh": i} for i, s in enumerate(surfaces)]
    groups: dict[str, list[int]] = {}
    with TemporaryFile(dir=path.parent) as buffer:
        for index, surface in enumerate(surfaces):
            _add_mesh(scene, buffer, surface.structure, shaded(surface, magnify / 1000))
            groups.setdefault(surface.layer.name, []).append(index)
            advance()
        turn = {"rotation": _UPRIGHT} if manifest.oriented else {}
        scene["nodes"] += [
            {"name": f"{n} (layer)", "children": c} | turn for n, c in groups.items()
        ]
        roots = list(range(len(surfaces), len(scene["nodes"])))
        scene |= {
            "asset": {"version": "2.0", "generator": "Atlaspress"},
            "scene": 0,
            "scenes": [{"name": manifest.title, "nodes": roots}],
            "buffers": [{"byteLength": buffer.tell()}],
        }
        _write_container(path, scene, buffer)


def _add_mesh(scene: dict[str, Any], buffer: IO[bytes], structure: Structure, mesh: Shaded) -> None:
    def add(parts: Sequence[Array], target: int, **accessor: Any) -> int:
        view = {"buffer": 0, "byteOffset": buffer.tell(), "target": target}
        scene["bufferViews"].append(view | {"byteLength": sum(part.nbytes for part in parts)})
        buffer.writelines(part.tobytes() for part in parts)
        accessor |= {"bufferView": len(scene["accessors"]), "count": sum(map(len, parts))}
        scene["accessors"].append(accessor)
        return len(scene["accessors"]) - 1

    vectors = {"componentType": _FLOAT, "type": "VEC3"}
    bounds = {
        key: end([end(part, axis=0) for part in mesh.points if len(part)], axis=0).tolist()
        for key, end in (("min", np.min), ("max", np.max))
    }
    corners = [part.ravel() for part in mesh.faces]
    primitive = {
        "attributes": {
            "POSITION": add(mesh.points, _VERTICES, **vectors, **bounds),
            "NORMAL": add(mesh.normals, _VERTICES, **vectors),
        },
        "indices": add(corners, _INDICES, componentType=_UNSIGNED, type="SCALAR"),
        "material": len(scene["materials"]),
    }
    extras = {"id": structure.id, "color": structure.color}
    scene["materials"].append(_material(structure))
    scene["meshes"].append({"name": structure.name, "primitives": [primitive], "extras": extras})


def _material(structure: Structure) -> dict[str, Any]:
    srgb = np.array(list(rgb_of(structure))) / 255
    linear = np.where(srgb <= 0.04045, srgb / 12.92, ((srgb + 0.055) / 1.055) ** 2.4)
    finish = {"baseColorFactor": [*linear, 1], "metallicFactor": 0, "roughnessFactor": 0.7}
    return {"name": structure.name, "pbrMetallicRoughness": finish}


def _write_container(path: Path, scene: dict[str, Any], buffer: IO[bytes]) -> None:
    text = json.dumps(scene, separators=(",", ":")).encode()
    text += b" " * (-len(text) % 4)
    size = 28 + len(text) + buffer.tell()
    if size > _LARGEST_BYTES:
        raise InputError("A GLB file cannot exceed 4 GB. Choose some layers, or a coarser level.")
    with path.open("wb") as file:
        file.write(struct.pack("<4s3I4s", b"glTF", 2, size, len(text), b"JSON") + text)
        file.write(struct.pack("<I4s", buffer.tell(), b"BIN"))
        buffer.seek(0)
        shutil.copyfileobj(buffer, file)
