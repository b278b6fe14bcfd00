"""MetaImage (.mha, and .mhd with its data file), as ITK and VTK write it."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from atlaspress.atlas.errors import InputError
from atlaspress.atlas.geometry import Floats
from atlaspress.conversion.series.raw import PackedVoxels, RawVoxels, companion, inflated
from atlaspress.conversion.series.stacks import (
    LPS_TO_RAS,
    Request,
    SourceFile,
    Stack,
    damaged,
    grid_affine,
    stated_unit_nm,
)
from atlaspress.conversion.series.voxels import planes_of

_TYPES = {"FLOAT": "f4", "DOUBLE": "f8"} | {
    f"{sign}{name}": f"{kind}{size}"
    for sign, kind in (("", "i"), ("U", "u"))
    for name, size in (("CHAR", 1), ("SHORT", 2), ("INT", 4), ("LONG", 4), ("LONG_LONG", 8))
}
_HEADER_LINES = 10_000


def read(path: Path, request: Request) -> Stack:
    header, start = _header(path)
    voxels = _voxels(path, header, start, request)
    dimensions, channels = len(voxels.shape) - 1, voxels.shape[-1]
    request = request.for_reversed_axes()
    affine = _affine(header, dimensions)
    # ITK's world is LPS. A file that merely lists its spacing says nothing of left and right.
    oriented = affine is not None and (
        "?" not in header.get("anatomicalorientation", "?")
        or not np.allclose(affine[:3, :3], np.diag(np.abs(affine.diagonal()[:3])))
    )
    rgb = channels in (3, 4) and voxels.dtype == np.uint8
    return Stack(
        planes=planes_of(voxels, "xyzt???"[:dimensions][::-1] + "c", request),
        affine=LPS_TO_RAS @ affine if oriented and affine is not None else affine,
        oriented=oriented,
        unit_nm=stated_unit_nm(header.get("distanceunits")),
        rgb=rgb,
        alpha=rgb and channels == 4,
        companions=(voxels.file,),
    )


def _header(path: Path) -> tuple[dict[str, str], int]:
    """The fields by their lower-case names, and where they end."""
    header = {}
    with path.open("rb") as stream:
        for _ in range(_HEADER_LINES):
            name, _, value = stream.readline(65536).decode(errors="replace").partition("=")
            header[name.strip("\ufeff \t").lower()] = value.strip()
            if "elementdatafile" in header:
                return header, stream.tell()
    raise damaged(path, "its header has no ElementDataFile")


def _voxels(path: Path, header: dict[str, str], start: int, request: Request) -> RawVoxels:
    name = header["elementdatafile"]
    if name.split()[0] == "LIST" or "%" in name or not _true(header.get("binarydata", "True")):
        raise InputError(f"{path} keeps its voxels as text or in many files. Save it as one .mha.")
    here = name.upper() == "LOCAL"
    file, start = (SourceFile.at(path), start) if here else (companion(path, name), 0)
    big = _true(header.get("binarydatabyteordermsb", header.get("elementbyteordermsb", "")))
    kind = _TYPES[header["elementtype"].removeprefix("MET_").removesuffix("_ARRAY")]
    sizes = [int(size) for size in header["dimsize"].split()]
    voxels = RawVoxels(
        file=file,
        shape=(*sizes[::-1], int(header.get("elementnumberofchannels", 1))),
        dtype=np.dtype((">" if big else "<") + kind),
        key=SourceFile.at(path).stamp,
    )
    skip = int(header.get("headersize", 0))
    if _true(header.get("compresseddata", "")):
        pieces = partial(inflated, start=skip if skip > 0 else start)
        return PackedVoxels(**vars(voxels), pieces=pieces, folder=request.unpack_into)
    offset = file.path.stat().st_size - voxels.nbytes if skip == -1 else skip or start
    return replace(voxels, offset=offset).checked()


def _affine(header: dict[str, str], dimensions: int) -> Floats | None:
    def numbers(*names: str) -> Floats | None:
        stated = (np.array(header[name].split(), float) for name in names if name in header)
        return next(stated, None)

    spacing = numbers("elementspacing", "elementsize")
    if spacing is None:
        return None
    turn = numbers("transformmatrix", "rotation", "orientation")
    origin = numbers("offset", "position", "origin")
    directions = np.eye(dimensions) if turn is None else turn.reshape(dimensions, dimensions).T
    return grid_affine((directions * spacing)[:3, :3], () if origin is None else origin[:3])


def _true(text: str) -> bool:
    return text.lower().startswith(("t", "1"))
