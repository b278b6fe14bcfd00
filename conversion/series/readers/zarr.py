"""OME-Zarr 0.1 to 0.5, and plain Zarr arrays."""

from pathlib import Path
from typing import Any

import numpy as np

from atlaspress.atlas.errors import InputError
from atlaspress.atlas.manifest import Structure
from atlaspress.conversion.series.readers.chunked import ChunkedVoxels, folder_stamp, open_chunked
from atlaspress.conversion.series.stacks import Request, SourceFile, Stack, stated_unit_nm
from atlaspress.conversion.series.voxels import planes_of, usual_axes
from atlaspress.conversion.tables.colors import color_from_bytes
from atlaspress.conversion.tables.hierarchies import read_json

_KINDS = {"time": "t", "channel": "c"}


def read(path: Path, request: Request) -> Stack:
    file, attributes = SourceFile.at(path), _attributes(path)
    if "multiscales" in attributes:
        return _multiscale(file, attributes, request)
    if (path / ".zarray").exists() or "shape" in _json(path / "zarr.json"):
        voxels = _array(file, path, folder_stamp(path))
        planes = planes_of(voxels, usual_axes(voxels.shape), request)
        return Stack(planes=planes, rgb=voxels.shape[2:][-1:] == (3,) and voxels.dtype == np.uint8)
    inner = sorted(
        p.name for p in path.iterdir() if _is_node(p) and p.name not in ("OME", "labels")
    )
    if not inner:
        raise InputError(f"{path} holds no image. Give the folder of one OME-Zarr image.")
    return read(path / inner[request.choose(path, inner, "images")], request)


def _json(path: Path) -> dict[str, Any]:
    return dict(read_json(path)) if path.is_file() else {}


def _is_node(folder: Path) -> bool:
    return any((folder / name).is_file() for name in (".zgroup", ".zarray", "zarr.json"))


def _attributes(folder: Path) -> dict[str, Any]:
    attributes = _json(folder / ".zattrs") or _json(folder / "zarr.json").get("attributes", {})
    return dict(attributes.get("ome", attributes))


def _array(file: SourceFile, folder: Path, stamp: str) -> ChunkedVoxels:
    driver = "zarr" if (folder / ".zarray").exists() else "zarr3"
    return open_chunked(file, {"driver": driver}, folder, stamp)


def _multiscale(file: SourceFile, attributes: dict[str, Any], request: Request) -> Stack:
    image = attributes["multiscales"][0]
    folders = [file.path / level["path"] for level in image["datasets"]]
    stamp = folder_stamp(folders[0])
    voxels, *reduced = (_array(file, folder, stamp) for folder in folders)
    axes = [a if isinstance(a, dict) else {"name": a} for a in image.get("axes", "tczyx")]
    names = [_KINDS.get(axis.get("type", ""), axis["name"].lower()) for axis in axes]
    letters = "".join(name if name in tuple("tczyx") else "?" for name in names)
    scale = np.ones(len(axes))
    for holder in (image, image["datasets"][0]):
        for step in holder.get("coordinateTransformations", ()):
            scale *= step.get("scale", 1)
    units = [stated_unit_nm(axis.get("unit")) for axis in axes]
    stated = any(units) or (scale != 1).any()
    sizes = {
        a: size * (unit or 1) for a, size, unit in zip(letters, scale.tolist(), units, strict=True)
    }
    planes = planes_of(voxels, letters, request, reduced)
    channels = attributes.get("omero", {}).get("channels", ())
    colors = [str(channel.get("color")).upper() for channel in channels]
    stack = Stack(
        planes=planes,
        pixel_size=(sizes["x"], sizes["y"]) if stated else None,
        spacing=sizes.get("z") if stated and (not any(units) or units[letters.find("z")]) else None,
        unit_nm=1.0 if any(units) else None,
        rgb=colors == ["FF0000", "00FF00", "0000FF"] and voxels.dtype == np.uint8,
        labels="image-label" in attributes,
        structures=_structures(attributes.get("image-label", {})),
    )
    return stack.named([channel.get("label") or "" for channel in channels])


def _structures(labels: dict[str, Any]) -> tuple[Structure, ...]:
    colors = {
        c["label-value"]: color_from_bytes(c["rgba"])
        for c in labels.get("colors", ())
        if "rgba" in c
    }
    names = {
        p["label-value"]: p.get("name") or p.get("class") for p in labels.get("properties", ())
    }
    return tuple(
        Structure(id=value, name=str(names.get(value) or value), color=colors.get(value))
        for value in sorted({*colors, *names} - {0})
    )
