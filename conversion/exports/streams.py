"""A chunked volume as the plain run of bytes that single-file formats want, in bounded memory."""

import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import groupby
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import IO, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from atlaspress.atlas.geometry import Array
from atlaspress.atlas.voxels import Grid
from atlaspress.conversion.blocks import cut_blocks

A = TypeVar("A")
B = TypeVar("B")

PIECE_BYTES = 1 << 22
THREADS = 4

_SLAB_BYTES_IN_MEMORY = 64_000_000
_TILE_BYTES = 9_000_000


def in_threads(work: Callable[[A], B], items: Iterable[A]) -> Iterator[B]:
    """Like `map`, but a few items ahead. `Executor.map` would take them all at once."""
    running: deque[Future[B]] = deque()
    with ThreadPoolExecutor(THREADS) as pool:
        for item in items:
            running.append(pool.submit(work, item))
            if len(running) > THREADS:
                yield running.popleft().result()
        yield from (future.result() for future in running)


def voxel_stream(
    tiles: Iterable[tuple[Array, Array]], size_xyz: ArrayLike, scratch: Path
) -> Iterator[bytes]:
    """A volume's bytes, x running fastest, in pieces of `PIECE_BYTES` and a rest.

    Each tile is its start and its voxels, and they come slab by slab. A large slab is put in order
    in a file in `scratch`, since the system's temporary folder may itself lie in memory.
    """
    columns, rows, _ = np.asarray(size_xyz).tolist()
    return in_pieces(_slabs(tiles, columns, rows, scratch))


def in_pieces(files: Iterable[IO[bytes]]) -> Iterator[bytes]:
    """The bytes of one file after another, in pieces of `PIECE_BYTES` and a rest."""
    rest = b""
    for file in files:
        while len(rest := rest + file.read(PIECE_BYTES - len(rest))) == PIECE_BYTES:
            yield rest
            rest = b""
    if rest:
        yield rest


def _slabs(
    tiles: Iterable[tuple[Array, Array]], columns: int, rows: int, scratch: Path
) -> Iterator[IO[bytes]]:
    for _, group in groupby(tiles, lambda tile: int(tile[0][2])):
        with SpooledTemporaryFile(dir=str(scratch)) as slab:
            for start, voxels in group:
                if len(voxels) * rows * columns * voxels[0, 0, 0].nbytes > _SLAB_BYTES_IN_MEMORY:
                    slab.rollover()
                _place(slab, voxels, int(start[0]), int(start[1]), columns, rows)
            slab.seek(0)
            yield slab


def _place(slab: IO[bytes], voxels: Array, x: int, y: int, columns: int, rows: int) -> None:
    voxel_bytes = voxels[0, 0, 0].nbytes
    for z, plane in enumerate(voxels):
        data = np.ascontiguousarray(plane, plane.dtype.newbyteorder("<"))
        for row, run in enumerate([data] if data.shape[1] == columns else data, z * rows + y):
            slab.seek((row * columns + x) * voxel_bytes)
            slab.write(run.data)


def grid_stream(grid: Grid, scratch: Path, channel: int | None = None) -> Iterator[bytes]:
    """One channel of a level, or all of them interleaved. Each chunk is read once."""
    kept = slice(None) if channel is None else slice(channel, channel + 1)
    level, (wide, high, deep) = grid.level, grid.level.chunk_xyz
    chunks = max(1, _TILE_BYTES // (wide * high * deep * _voxel_bytes(grid)))
    tile = wide * chunks, high * max(1, chunks // level.grid_xyz[0]), deep
    boxes = cut_blocks(0, level.size_xyz, tile)
    tiles = in_threads(lambda box: (box[0], grid.read(*box)[..., kept]), boxes)
    return voxel_stream(tiles, level.size_xyz, scratch)


def count_pieces(grid: Grid) -> int:
    """How many pieces the stream of all channels has."""
    return -(-math.prod(grid.level.size_xyz) * _voxel_bytes(grid) // PIECE_BYTES)


def reported(pieces: Iterable[A], advance: Callable[[], None]) -> Iterator[A]:
    for piece in pieces:
        yield piece
        advance()


def _voxel_bytes(grid: Grid) -> int:
    return grid.volume.channels * grid.volume.dtype.itemsize
