"""Zeiss CZI, through the maker's library, which joins the tiles of a mosaic."""

import itertools
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
from pylibCZIrw import czi

from atlaspress.atlas.errors import InputError
from atlaspress.atlas.geometry import Array
from atlaspress.conversion.series.stacks import Request, SourceFile, Stack
from atlaspress.conversion.series.voxels import Index, Voxels, planes_of

_TYPES = {"Gray8": "u1", "Gray16": "u2", "Gray32Float": "f4"}
_TYPES |= {"Bgr24": "u1", "Bgr48": "u2", "Bgr96Float": "f4"}
_MISSING_TILE = {1: (0.0, 0.0, 0.0), 3: (1.0, 1.0, 1.0)}  # colour scans are of a bright slide


@dataclass(frozen=True, kw_only=True)
class _Scene(Voxels):
    """Axes: time, depth, channel, row, column, colour."""

    scene: int | None
    starts: tuple[int, ...]  # of the first five axes, in the file's coordinates
    shrink: int = 1

    def read(self, index: Index) -> Array:
        document, step = _document(self.file), self.shrink
        rows, columns = (part.stop - part.start for part in index[3:5])
        top, left = (
            s + step * part.start for s, part in zip(self.starts[3:], index[3:5], strict=True)
        )
        places = [
            range(s + p.start, s + p.stop) for s, p in zip(self.starts, index[:3], strict=False)
        ]
        planes = [
            document.read(
                roi=(left, top, step * columns, step * rows),
                plane=dict(zip("TZC", place, strict=True)),
                scene=self.scene,
                zoom=1 / step,
                background_pixel=_MISSING_TILE[self.shape[-1]],
            )[..., ::-1]
            for place in itertools.product(*places)
        ]
        return np.stack(planes).reshape(*map(len, places), rows, columns, -1)


def read(path: Path, request: Request) -> Stack:
    file = SourceFile.at(path)
    document = _document(file)
    bounds, scenes = (
        document.total_bounding_box_no_pyramid,
        document.scenes_bounding_rectangle_no_pyramid,
    )
    kinds = set(document.pixel_types.values())
    _check(path, bounds, kinds)
    scene = (
        sorted(scenes)[request.choose(path, [str(n + 1) for n in range(len(scenes))], "scenes")]
        if scenes
        else None
    )
    area = document.total_bounding_rectangle_no_pyramid if scene is None else scenes[scene]
    spans = [
        *(bounds[axis] for axis in "TZC"),
        (area.y, area.y + area.h),
        (area.x, area.x + area.w),
    ]
    [kind] = kinds
    colour = kind.startswith("Bgr")
    voxels = _Scene(
        file=file,
        shape=(*(stop - start for start, stop in spans), 3 if colour else 1),
        dtype=np.dtype(_TYPES[kind]),
        key=scene,
        scene=scene,
        starts=tuple(start for start, _ in spans),
    )
    planes = planes_of(voxels, "tzcyxs", request, _reduced(voxels, document))
    return _described(
        Stack(planes=planes, rgb=colour and planes[0].shape[2] == 3), document, colour
    )


@lru_cache(maxsize=16)
def _document(file: SourceFile) -> Any:
    return czi.CziReader(str(file.path))


def _check(path: Path, bounds: dict[str, tuple[int, int]], kinds: set[str]) -> None:
    for axis, (start, stop) in bounds.items():
        if axis not in "TZCYX" and stop - start > 1:
            raise InputError(
                f"{path} has {stop - start} views or phases (axis {axis}). Fuse them in ZEN first."
            )
    if len(kinds) > 1 or not kinds <= _TYPES.keys():
        raise InputError(
            f"{path} has pixels of type {' and '.join(sorted(kinds))}. "
            "In ZEN, convert its channels to one type, or export them separately."
        )


def _reduced(voxels: _Scene, document: Any) -> list[Voxels]:
    """The levels of the file's own pyramid."""
    factors = set()

    def note(_: int, block: Any) -> bool:
        factors.add(round(block.logicalRect.w / block.physicalSize.w))
        return True

    document.enumerate_subblocks(note)
    *outer, rows, columns, colours = voxels.shape
    return [
        replace(voxels, shape=(*outer, rows // n, columns // n, colours), shrink=n)
        for n in sorted(factors)
        if 1 < n <= min(rows, columns) and n.bit_count() == 1  # 1 / n must be exact
    ]


def _described(stack: Stack, document: Any, colour: bool) -> Stack:
    metadata = ElementTree.fromstring(document.raw_metadata or "<ImageDocument/>")
    metres = {
        distance.get("Id"): float(distance.findtext("Value") or 0)
        for distance in metadata.iterfind("Metadata/Scaling/Items/Distance")
    }
    x, y, z = (metres.get(axis, 0) for axis in "XYZ")
    channels = metadata.iterfind("Metadata/Information/Image/Dimensions/Channels/Channel")
    names = [channel.get("Name", "") for channel in channels]
    if colour:
        names = (
            [] if stack.rgb else [f"{n} {part}" for n in names for part in ("red", "green", "blue")]
        )
    size = (x, y) if x > 0 and y > 0 else None
    return replace(stack, pixel_size=size, spacing=z or None, unit_nm=1e9).named(names)
