"""Amira and Avizo lattices: images, and label fields with their materials."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from atlaspress.atlas.errors import InputError
from atlaspress.atlas.geometry import Floats
from atlaspress.atlas.manifest import Structure
from atlaspress.conversion.series.raw import PIECE_BYTES, PackedVoxels, RawVoxels, inflated
from atlaspress.conversion.series.readers.netpbm import written_out
from atlaspress.conversion.series.stacks import (
    Request,
    SourceFile,
    Stack,
    damaged,
    grid_affine,
    stated_unit_nm,
)
from atlaspress.conversion.series.voxels import planes_of
from atlaspress.conversion.tables.colors import color_from_fractions

_LONGEST_HEADER = 4_000_000
_DATA = re.compile(rb"^@1[ \t]*\r?\n", re.MULTILINE)
_SIZES = re.compile(r"define\s+Lattice\s+(\d+)\s+(\d+)\s+(\d+)")
_FIELD = re.compile(
    r"Lattice\s*\{\s*(\w+)(?:\[(\d+)\])?\s+(\w+)\s*\}[\s=]*@1(?:\((\w+),\s*(\d+)\))?"
)
_TYPES = {"byte": "u1", "sbyte": "i1", "ushort": "u2", "short": "i2", "uint": "u4", "int": "i4"}
_TYPES |= {"float": "f4", "double": "f8"}


def read(path: Path, request: Request) -> Stack:
    with path.open("rb") as stream:
        start = stream.read(_LONGEST_HEADER)
    data = _DATA.search(start)
    if data is None:
        raise damaged(path, "its data section is missing")
    header = start[: data.start()].decode(errors="replace")
    sizes, field = _SIZES.search(header), _FIELD.search(header)
    if not sizes or not field or re.search(r'CoordType\s+"(?!uniform)', header):
        raise InputError(
            f"{path} is not an image or label field on a uniform grid. "
            "In Amira, convert or resample it to one."
        )
    counts = [int(size) for size in sizes.groups()]
    voxels = RawVoxels(
        file=SourceFile.at(path),
        shape=(*counts[::-1], int(field[2] or 1)),
        dtype=np.dtype(("<" if "LITTLE-ENDIAN" in header[:80] else ">") + _TYPES[field[1]]),
    )
    voxels = _stored(voxels, "ASCII" if "ASCII" in header[:40] else field[4], data.end(), request)
    if path.stat().st_size < data.end() + int(field[5] or 0):
        raise damaged(path, "it ends before its voxels do")
    unit = re.search(r'Units\s*\{[^}]*Coordinates\s+"([^"]*)"', header)
    colour = voxels.shape[-1] in (3, 4) and field[1] == "byte"
    return Stack(
        planes=planes_of(voxels, "zyxc", request),
        affine=_affine(header, counts),
        unit_nm=stated_unit_nm(unit[1]) if unit else None,
        rgb=colour,
        alpha=colour and voxels.shape[-1] == 4,
        labels=field[3].lower() == "labels",
        structures=_materials(header),
    )


def _stored(voxels: RawVoxels, packing: str | None, start: int, request: Request) -> RawVoxels:
    if packing is None:
        return replace(voxels, offset=start).checked()
    decoders: dict[str, Any] = {
        "HxZip": inflated,
        "HxByteRLE": partial(_runs, count=voxels.nbytes),
        "ASCII": partial(written_out, dtype=voxels.dtype),
    }
    if packing not in decoders:
        raise InputError(f"{voxels.file.path} is packed as {packing}. Save it as plain binary.")
    pieces = partial(decoders[packing], start=start)
    return PackedVoxels(**vars(voxels), pieces=pieces, folder=request.unpack_into)


def _runs(path: Path, start: int, count: int) -> Iterator[bytearray]:
    """A byte 128 + n announces n literal bytes; a smaller n, a run of n of the next byte."""
    with path.open("rb") as stream:
        stream.seek(start)
        piece = bytearray()
        while len(piece) < count and (code := stream.read(1)):
            piece += stream.read(code[0] - 128) if code[0] > 127 else stream.read(1) * code[0]
            if len(piece) >= PIECE_BYTES:
                yield piece
                count, piece = count - len(piece), bytearray()
        yield piece


def _affine(header: str, counts: list[int]) -> Floats | None:
    """The bounding box runs between the centres of the outermost voxels."""
    stated = re.search(r'BoundingBox\s+"?((?:[-+.\deE]+\s+){5}[-+.\deE]+)', header)
    if stated is None:
        return None
    low, high = np.array(stated[1].split(), float).reshape(3, 2).T
    steps = (high - low) / np.maximum(1, np.subtract(counts, 1))
    affine = grid_affine(np.diag(np.where(steps == 0, steps[0], steps)), low)
    moved = re.search(r'TransformationMatrix\s+"?((?:[-+.\deE]+\s+){15}[-+.\deE]+)', header)
    return np.array(moved[1].split(), float).reshape(4, 4).T @ affine if moved else affine


def _materials(header: str) -> tuple[Structure, ...]:
    """A voxel's value is its material's place in the list, whatever `Id` the material has."""
    block = re.search(r"Materials\s*\{((?:[^{}]*+\{[^{}]*+\})*)\s*\}", header)
    materials = re.findall(r'("[^"]*"|[^\s{},]*)\s*\{([^{}]*)\}', block[1]) if block else []
    structures = []
    for value, (name, body) in enumerate(materials):
        stated = re.search(r'\bName\s+"([^"]*)"', body, re.IGNORECASE)
        color = re.search(r'\bColor\s+"?([-+.\deE ]+)', body, re.IGNORECASE)
        name = stated[1] if stated else name.strip('"') or str(value)
        structures.append(
            Structure(id=value, name=name, color=color_from_fractions(color[1] if color else ""))
        )
    return tuple(structures[1:])  # the first is the exterior
