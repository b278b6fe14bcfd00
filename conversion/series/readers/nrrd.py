"""NRRD, with its header attached or apart, and 3D Slicer's segmentations."""

import itertools
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import nrrd
import numpy as np
from nrrd.reader import _determine_datatype

from atlaspress.atlas.geometry import Floats, orientation_matrix
from atlaspress.atlas.manifest import Structure
from atlaspress.conversion.series.raw import PackedVoxels, RawVoxels, companion, inflated
from atlaspress.conversion.series.stacks import (
    Request,
    SourceFile,
    Stack,
    grid_affine,
    stated_unit_nm,
)
from atlaspress.conversion.series.voxels import planes_of
from atlaspress.conversion.tables.colors import color_from_fractions

_SPACES = {
    name: code
    for code, words in (
        ("RAS", "right-anterior-superior"),
        ("LAS", "left-anterior-superior"),
        ("LPS", "left-posterior-superior"),
    )
    for name in (code.lower(), f"{code.lower()}t", words, f"{words}-time")
}


def read(path: Path, request: Request) -> Stack:
    with path.open("rb") as stream:
        # pynrrd takes headers as ASCII, and would read "µm" as "m".
        lines = [line.decode(errors="replace") for line in itertools.takewhile(bytes.strip, stream)]
        header, start = nrrd.read_header(lines), stream.tell()
    axes, kinds = _axes(header), [kind.lower() for kind in header.get("kinds", ())]
    request = request.for_reversed_axes()
    voxels = _voxels(path, header, start, request)
    spatial = [i for i, axis in enumerate(axes) if axis in "xyz"]
    affine, space = _affine(header, spatial), _SPACES.get(header.get("space", "").lower())
    affine, unit_nm = _in_one_unit(affine, header, spatial)
    stack = Stack(
        planes=planes_of(voxels, axes[::-1], request),
        affine=orientation_matrix(space) @ affine if space and affine is not None else affine,
        oriented=bool(space) and affine is not None,
        unit_nm=unit_nm,
        rgb=any(kind in ("rgb-color", "rgba-color", "3-color") for kind in kinds),
        alpha="rgba-color" in kinds,
        companions=(voxels.file,),
    )
    return _with_segments(stack, header) if "Segment0_ID" in header else stack


def _axes(header: dict[str, Any]) -> str:
    """A letter for each axis, fastest first."""
    count = header["dimension"]
    kinds = [kind.lower() for kind in header.get("kinds", ["domain"] * count)]
    spatial = [kind in ("domain", "space", "???", "none") for kind in kinds]
    if "space directions" in header:
        spatial = [np.isfinite(np.array(step, float)).all() for step in header["space directions"]]
    letters = itertools.chain("xyz", itertools.repeat("?"))
    return "".join(
        "t" if kind == "time" else next(letters) if in_space else "c"
        for kind, in_space in zip(kinds, spatial, strict=True)
    )


def _affine(header: dict[str, Any], spatial: list[int]) -> Floats | None:
    if "space directions" in header:
        steps = np.array([header["space directions"][i][:3] for i in spatial], float).T
        return grid_affine(steps, np.nan_to_num(header.get("space origin", np.zeros(3))[:3]))
    if "spacings" in header and np.isfinite(header["spacings"][spatial]).all():
        return grid_affine(np.diag(header["spacings"][spatial]))
    return None


def _in_one_unit(
    affine: Floats | None, header: dict[str, Any], spatial: list[int]
) -> tuple[Floats | None, float | None]:
    """Each axis of the world has its own `space units`, and each of the array its own `units`."""
    of_array = [unit for axis, unit in enumerate(header.get("units", ())) if axis in spatial]
    units = [stated_unit_nm(unit) for unit in header.get("space units") or of_array][:3]
    if affine is None or not units or not (first := units[0]):
        return affine, None
    scale = grid_affine(np.diag([(unit or first) / first for unit in units]))
    return (scale @ affine if header.get("space units") else affine @ scale), first


def _voxels(path: Path, header: dict[str, Any], start: int, request: Request) -> RawVoxels:
    apart = header.get("data file", header.get("datafile"))
    file, start = (companion(path, apart), 0) if apart else (SourceFile.at(path), start)
    shape, dtype = tuple(map(int, header["sizes"][::-1])), _determine_datatype(header)
    key = SourceFile.at(path).stamp
    voxels = RawVoxels(file=file, shape=shape, dtype=dtype, key=key)
    skips = any(header.get(f"{what}{gap}skip") for what in ("line", "byte") for gap in ("", " "))
    if header["encoding"] == "raw" and not skips:
        return replace(voxels, offset=start).checked()
    streams = header["encoding"] in ("gzip", "gz") and not skips
    pieces = partial(inflated, start=start) if streams else partial(_whole, path)
    held = 0 if streams else 3 * voxels.nbytes
    return PackedVoxels(**vars(voxels), pieces=pieces, folder=request.unpack_into, held_bytes=held)


def _whole(header: Path, _: Path) -> Iterator[Any]:
    yield np.ascontiguousarray(nrrd.read(str(header), index_order="C")[0])


def _with_segments(stack: Stack, header: dict[str, Any]) -> Stack:
    """Slicer puts segments that overlap on separate layers; older versions gave each its own."""
    segments = list(itertools.takewhile(lambda n: f"Segment{n}_ID" in header, itertools.count()))
    places = tuple(
        (int(header.get(f"Segment{n}_Layer", n)), int(header.get(f"Segment{n}_LabelValue", 1)))
        for n in segments
    )
    structures = tuple(
        Structure(
            id=value,
            name=header.get(f"Segment{n}_Name") or header[f"Segment{n}_ID"],
            color=color_from_fractions(header.get(f"Segment{n}_Color", "")),
        )
        for n, (_, value) in zip(segments, places, strict=True)
    )
    overlapping = places if stack.planes[0].shape[2] > 1 else ()
    return replace(stack, labels=True, structures=structures, overlapping=overlapping)
