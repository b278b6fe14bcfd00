"""A chunked volume as the plain run of bytes that single-file formats want, in bounded memory."""

from collections.abc import Callable, Iterator
from tempfile import SpooledTemporaryFile

import numpy as np
from numpy.typing import ArrayLike

from atlaspress.atlas.geometry import Array
from atlaspress.atlas.voxels import Grid

PIECE_BYTES = 1 << 22

_SLAB_BYTES_IN_MEMORY = 128_000_000
_BAND_BYTES = 32_000_000


def voxel_stream(
    read: Callable[[Array, Array], Array],
    size_xyz: ArrayLike,
    chunk_xyz: ArrayLike,
    voxel_bytes: int,
) -> Iterator[bytes]:
    """What `read(start, stop)` gives, x running fastest, in pieces of `PIECE_BYTES` and a rest.

    Each chunk is read once. A slab of them, if it is large, is put in order in a temporary file.
    """
    (columns, rows, depth), (_, high, deep) = np.array(size_xyz), np.array(chunk_xyz)
    row_bytes, rest = int(columns) * voxel_bytes, b""
    high *= max(1, _BAND_BYTES // (row_bytes * high * deep))
    for z in range(0, depth, deep):
        with SpooledTemporaryFile(_SLAB_BYTES_IN_MEMORY) as slab:
            if row_bytes * rows * deep > _SLAB_BYTES_IN_MEMORY:
                slab.rollover()
            for y in range(0, rows, high):
                stop = np.minimum((columns, y + high, z + deep), (columns, rows, depth))
                for index, band in enumerate(read(np.array([0, y, z]), stop)):
                    slab.seek((index * rows + y) * row_bytes)
                    slab.write(np.ascontiguousarray(band, band.dtype.newbyteorder("<")).data)
            slab.seek(0)
            while len(rest := rest + slab.read(PIECE_BYTES - len(rest))) == PIECE_BYTES:
                yield rest
                rest = b""
    if rest:
        yield rest


def grid_stream(grid: Grid, channel: int | None = None) -> Iterator[bytes]:
    """One channel of a level, or all of them interleaved."""
    kept = slice(None) if channel is None else slice(channel, channel + 1)
    voxel_bytes = grid.volume.dtype.itemsize * len(range(grid.volume.channels)[kept])
    size, chunk = grid.level.size_xyz, grid.level.chunk_xyz
    return voxel_stream(lambda a, b: grid.read(a, b)[..., kept], size, chunk, voxel_bytes)


def count_pieces(grid: Grid) -> int:
    """How many pieces the stream of all channels has."""
    x, y, z = grid.level.size_xyz
    return -(-x * y * z * grid.volume.channels * grid.volume.dtype.itemsize // PIECE_BYTES)


def reported(pieces: Iterator[bytes], advance: Callable[[], None]) -> Iterator[bytes]:
    for piece in pieces:
        yield piece
        advance()
