"""PGM and PPM. Pillow would rescale their values to the full range, so they are read as stored."""

import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from atlaspress.conversion.series.raw import PackedVoxels, RawVoxels
from atlaspress.conversion.series.stacks import Request, SourceFile, Stack, damaged
from atlaspress.conversion.series.voxels import planes_of

_HEADER = re.compile(rb"P([2356])" + rb"(?:\s|#[^\r\n]*+)++(\d+)" * 3 + rb"\s")


def read(path: Path, request: Request) -> Stack:
    with path.open("rb") as stream:
        header = _HEADER.match(stream.read(65536))
    if header is None:
        raise damaged(path, "it does not begin as a PGM or PPM file does")
    kind, columns, rows, brightest = map(int, header.groups())
    file, shape = SourceFile.at(path), (rows, columns, 3 if kind in (3, 6) else 1)
    dtype = np.dtype(">u2" if brightest > 255 else "u1")
    if kind in (5, 6):
        voxels = RawVoxels(file=file, shape=shape, dtype=dtype, offset=header.end()).checked()
    else:
        pieces = partial(written_out, start=header.end(), dtype=dtype)
        voxels = PackedVoxels(
            file=file, shape=shape, dtype=dtype, pieces=pieces, folder=request.unpack_into
        )
    return Stack(planes=planes_of(voxels, "yxs", request), rgb=shape[2] == 3)


def written_out(path: Path, start: int, dtype: np.dtype[Any]) -> Iterator[Any]:
    """The plain bytes of voxels that are stored as text."""
    with path.open("rb") as stream:
        stream.seek(start)
        for line in stream:
            yield np.array(line.partition(b"#")[0].split(), float).astype(dtype)
