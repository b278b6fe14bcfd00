"""OME-Zarr 0.1 to 0.5, and plain Zarr arrays."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from atlaspress.atlas.errors import InputError
from atlaspress.atlas.manifest import Structure
from atlaspress.atlas.texts import one_line
from atlaspress.conversion.series.files import natural_order
from atlaspress.conversion.series.readers.chunked import ChunkedVoxels, folder_stamp, open_chunked
from atlaspress.conversion.series.stacks import Request, SourceFile, Stack, stated_unit_nm
from atlaspress.conversion.series.voxels import planes_of, usual_axes
from atlaspress.conversion.tables.colors import color_from_bytes
from atlaspress.conversion.tables.hierarchies import read_json

_KINDS = {"time": "t", "channel": "c"}
_DEEPEST = 4  # a plate's images lie three groups down


def read(path: Path, request: Request) -> Stack:
    if not _is_image(path):
        listed = _attributes(path / "OME").get("series")  # bioformats2raw's own order
        inner = listed or [image.relative_to(path).as_posix() for image in _images(path, _DEEPEST)]
        if not inner:
            raise InputError(f"{path} holds no image. Give the folder of one OME-Zarr image.")
        path = path / inner[request.choose(path, inner, "images")]
    file, attributes = SourceFile.at(path), _attributes(path)
    if "multiscales" in attributes:
        return _multiscale(file, attributes, request)
    voxels = _array(file, path, folder_stamp(path))
    planes = planes_of(voxels, usual_axes(voxels.shape), request)
    return Stack(planes=planes, rgb=voxels.shape[2:][-1:] == (3,) and voxels.dtype == np.uint8)


def label_images(path: Path) -> list[Path]:
    """What an image, or the one image of a collection, keeps in its group `labels`."""
    images = [path] if _is_image(path) else list(_images(path, _DEEPEST))
    if len(images) != 1:
        return []
    group = images[0] / "labels"
    return [
        group / name for name in _attributes(group).get("labels", ()) if _is_image(group / name)
    ]


def _json(path: Path) -> dict[str, Any]:
    return dict(read_json(path)) if path.is_file() else {}


def _attributes(folder: Path) -> dict[str, Any]:
    attributes = _json(folder / ".zattrs") or _json(folder / "zarr.json").get("attributes", {})
    return dict(attributes.get("ome", attributes))


def _is_image(folder: Path) -> bool:
    is_array = (folder / ".zarray").exists() or "shape" in _json(folder / "zarr.json")
    return is_array or "multiscales" in _attributes(folder)


def _images(group: Path, depth: int) -> Iterator[Path]:
    for inner in sorted(filter(Path.is_dir, group.iterdir()), key=natural_order) if depth else ():
        yield from [inner] if _is_image(inner) else _images(inner, depth - 1)


def _array(file: SourceFile, folder: Path, stamp: str) -> ChunkedVoxels:
    if not (stated := _json(folder / ".zarray")):
        return open_chunked(file, {"driver": "zarr3"}, folder, stamp)
    spec: dict[str, Any] = {"driver": "zarr"}
    # Version 0.2 nests its chunks without having to say so, and they would be read as zeros.
    if "dimension_separator" not in stated and any(map(Path.is_dir, folder.glob("[0-9]*"))):
        spec["key_encoding"] = "/"
    return open_chunked(file, spec, folder, stamp)


def _multiscale(file: SourceFile, attributes: dict[str, Any], request: Request) -> Stack:
    image = attributes["multiscales"][0]
    folders = [file.path / level["path"] for level in image["datasets"]]
    stamp = folder_stamp(folders[0])
    voxels, *reduced = (_array(file, folder, stamp) for folder in folders)
    usual = "tczyx"[-len(voxels.shape) :]
    axes = [a if isinstance(a, dict) else {"name": a} for a in image.get("axes", usual)]
    letters = _letters(axes)
    sizes, unit_nm = _sizes(image, axes, letters)
    channels = attributes.get("omero", {}).get("channels", ())
    colors = [str(channel.get("color")).upper() for channel in channels]
    stack = Stack(
        planes=planes_of(voxels, letters, request, reduced),
        pixel_size=(sizes["x"], sizes["y"]) if {"x", "y"} <= sizes.keys() else None,
        spacing=sizes.get("z"),
        unit_nm=unit_nm,
        rgb=colors == ["FF0000", "00FF00", "0000FF"] and voxels.dtype == np.uint8,
        labels="image-label" in attributes or file.path.parent.name == "labels",
        structures=_structures(attributes.get("image-label", {})),
    )
    return stack.named([channel.get("label") or "" for channel in channels])


def _letters(axes: Sequence[dict[str, Any]]) -> str:
    """Names are free. Axes of space come last, and are zyx unless they are called x, y and z."""
    names = [_KINDS.get(axis.get("type", ""), axis["name"].lower()) for axis in axes]
    if not {"x", "y"} <= set(names):
        count = max(2, sum(axis.get("type") == "space" for axis in axes))
        names[-count:] = "zyx"[-count:]
    return "".join(name if name in tuple("tczyx") else "?" for name in names)


def _sizes(
    image: dict[str, Any], axes: Sequence[dict[str, Any]], letters: str
) -> tuple[dict[str, float], float | None]:
    """The sides of a voxel that are known, by axis, and the nanometres in their unit if that is."""
    scale = np.ones(len(axes))
    for holder in (image["datasets"][0], image):
        for step in holder.get("coordinateTransformations", ()):
            if step["type"] == "scale" and "scale" not in step:  # it lies in a binary file
                return {}, None
            scale *= step.get("scale", 1)
    sides = {a: size for a, size in zip(letters, scale.tolist(), strict=True) if a in "zyx"}
    units = {a: stated_unit_nm(axis.get("unit")) for a, axis in zip(letters, axes, strict=True)}
    if in_nm := {a: size * unit for a, size in sides.items() if (unit := units[a])}:
        return in_nm, 1.0
    # With no unit, a scale of 1 is what the specification prescribes for an unknown one.
    if sides.get("z") == 1:
        del sides["z"]
    return ({} if set(sides.values()) == {1} else sides), None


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
        Structure(id=value, name=one_line(str(names.get(value) or value)), color=colors.get(value))
        for value in sorted({*colors, *names} - {0})
    )
