"""Neuroglancer's sharded format (`neuroglancer_uint64_sharded_v1`), with the identity hash.

A shard starts with one `(start, end)` pair for each minishard. Each pair locates a table of three
rows: keys and offsets, both as differences, and sizes. Offsets count from the end of the pairs.
"""

import struct
from array import array
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, fields
from functools import lru_cache
from itertools import accumulate
from pathlib import Path
from typing import Any, Literal, Self

from isal import isal_zlib

from atlaspress.atlas.files import replacing

Encoding = Literal["raw", "gzip"]
GZIP_WRAPPER = 31  # the window bits with which zlib reads and writes gzip


@dataclass(frozen=True)
class Sharding:
    """How keys are spread over shard files, and how their data is wrapped."""

    preshift_bits: int
    minishard_bits: int
    shard_bits: int
    data_encoding: Encoding = "raw"
    minishard_index_encoding: Encoding = "gzip"

    @classmethod
    def from_info(cls, info: Mapping[str, Any]) -> Self:
        return cls(**{field.name: info[field.name] for field in fields(cls)})

    def to_info(self) -> dict[str, Any]:
        return {"@type": "neuroglancer_uint64_sharded_v1", "hash": "identity", **asdict(self)}

    def minishard(self, key: int) -> int:
        return (key >> self.preshift_bits) % (1 << self.minishard_bits)

    def file_name(self, key: int) -> str:
        shard = (key >> (self.preshift_bits + self.minishard_bits)) % (1 << self.shard_bits)
        return f"{shard:0{(self.shard_bits + 3) // 4}x}.shard"


def chunk_key(cell_xyz: Sequence[int], grid_xyz: Sequence[int]) -> int:
    """The compressed Morton code of a chunk: interleaved bits, without those always zero."""
    key = 0
    for place, (axis, bit) in enumerate(morton_bits(tuple(grid_xyz))):
        key |= (cell_xyz[axis] >> bit & 1) << place
    return key


@lru_cache(maxsize=256)
def morton_bits(grid_xyz: tuple[int, ...]) -> tuple[tuple[int, int], ...]:
    """The axis and the bit of it that each bit of a chunk's key holds, lowest first."""
    widths = [(cells - 1).bit_length() for cells in grid_xyz]
    return tuple((a, bit) for bit in range(max(widths)) for a in range(3) if bit < widths[a])


def gzipped(data: bytes | memoryview) -> bytes:
    """The same bytes for the same data, on which the addresses of parts depend.

    ISA-L's fast loop hashes its own address along with a stream's first bytes, and so now and then
    chooses another match. A few bytes that are flushed on their own never reach that loop.
    """
    view, stream = memoryview(data).cast("B"), isal_zlib.compressobj(1, wbits=GZIP_WRAPPER)
    first = stream.compress(view[:8]), stream.flush(isal_zlib.Z_SYNC_FLUSH)
    return b"".join((*first, stream.compress(view[8:]), stream.flush()))


def write_shard(
    path: Path, sharding: Sharding, entries: Iterable[tuple[int, bytes, bytes]]
) -> None:
    """Stream `(key, preamble, data)` entries, in rising order of key, into one shard.

    The data is already in the sharding's `data_encoding`. A preamble lies just before its data but
    outside the index, which is where a mesh's fragments go.
    """
    tables: dict[int, list[tuple[int, int, int]]] = defaultdict(list)
    pairs = bytearray(16 << sharding.minishard_bits)
    with replacing(path) as partial, partial.open("wb") as file:
        file.write(pairs)
        at = 0
        for key, preamble, data in entries:
            at += file.write(preamble)
            tables[sharding.minishard(key)].append((key, at, len(data)))
            at += file.write(data)
        for minishard, rows in tables.items():
            size = file.write(_encode_table(rows, sharding.minishard_index_encoding))
            struct.pack_into("<2Q", pairs, 16 * minishard, at, at + size)
            at += size
        file.seek(0)
        file.write(pairs)


def locate(folder: Path, sharding: Sharding, key: int) -> tuple[Path, int, int] | None:
    """The file, offset and size of a key's data in a part, or None for an empty chunk.

    Every shard is written, even one with no entries, so a missing file is an error.
    """
    name, minishard = sharding.file_name(key), sharding.minishard(key)
    path, keys, offsets, sizes = _read_table(folder, name, sharding, minishard)
    row = bisect_left(keys, key)
    return (path, offsets[row], sizes[row]) if row < len(keys) and keys[row] == key else None


def read_entry(folder: Path, sharding: Sharding, key: int) -> bytes | None:
    """A key's data as stored, still in the sharding's `data_encoding`."""
    place = locate(folder, sharding, key)
    if place is None:
        return None
    path, offset, size = place
    with path.open("rb", buffering=0) as file:
        file.seek(offset)
        return file.read(size)


def entries(shard: Path, sharding: Sharding) -> Iterator[tuple[int, int, int]]:
    """The key, offset and size of everything in a shard."""
    for minishard in range(1 << sharding.minishard_bits):
        yield from zip(*_read_table(shard.parent, shard.name, sharding, minishard)[1:], strict=True)


def _encode_table(rows: Sequence[tuple[int, int, int]], encoding: Encoding) -> bytes:
    before = [(0, 0, 0), *rows[:-1]]
    keys = [row[0] - last[0] for row, last in zip(rows, before, strict=True)]
    gaps = [row[1] - last[1] - last[2] for row, last in zip(rows, before, strict=True)]
    table = struct.pack(f"<{3 * len(rows)}Q", *keys, *gaps, *(row[2] for row in rows))
    return gzipped(table) if encoding == "gzip" else table


@lru_cache(maxsize=1024)  # parts never change, so an entry is never stale
def _read_table(
    folder: Path, name: str, sharding: Sharding, minishard: int
) -> tuple[Path, Sequence[int], Sequence[int], Sequence[int]]:
    path, base = folder / name, 16 << sharding.minishard_bits
    with path.open("rb") as file:
        file.seek(16 * minishard)
        start, end = struct.unpack("<2Q", file.read(16))
        file.seek(base + start)
        table = file.read(end - start)
    if table and sharding.minishard_index_encoding == "gzip":
        table = isal_zlib.decompress(table, GZIP_WRAPPER)
    count = len(table) // 24
    values = struct.unpack(f"<{3 * count}Q", table)
    keys, gaps, sizes = values[:count], values[count : 2 * count], values[2 * count :]
    ends = accumulate(gap + size for gap, size in zip(gaps, sizes, strict=True))
    offsets = (base + stop - size for stop, size in zip(ends, sizes, strict=True))
    return path, array("Q", accumulate(keys)), array("Q", offsets), array("Q", sizes)
