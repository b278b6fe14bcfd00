"""Chunks on their way into shards.

Sections arrive as flat bands while a shard is a cube, so each band task spools its encoded chunks,
one file for each shard that it meets, and one task a shard then packs them.
"""

import pickle
import shutil
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from atlaspress.atlas.files import PARTIAL, replacing
from atlaspress.atlas.geometry import IntXYZ
from atlaspress.atlas.precomputed import Level
from atlaspress.atlas.shards import chunk_key, morton_bits, write_shard
from atlaspress.conversion.pyramids.reduction import Stack


def spool_chunks(stack: Stack, start_xyz: IntXYZ, level: Level, spool: Path) -> None:
    """Encode the chunks of a block that starts on the level's grid, but for the empty ones."""
    x0, y0, z0 = start_xyz
    stop_xyz = x0 + stack[0].shape[1], y0 + stack[0].shape[0], z0 + len(stack)
    shards: dict[str, dict[int, bytes]] = defaultdict(dict)
    for key, low, high in level.chunks(start_xyz, stop_xyz):
        window = slice(low[1] - y0, high[1] - y0), slice(low[0] - x0, high[0] - x0)
        chunk = np.array([plane[window] for plane in stack[low[2] - z0 : high[2] - z0]])
        if chunk.view(np.uint8).max():
            shards[level.sharding.file_name(key)][key] = level.encode(chunk)
    for name, chunks in shards.items():
        with replacing(spool / name / f"{x0}_{y0}_{z0}") as partial, partial.open("wb") as file:
            pickle.dump([(key, len(data)) for key, data in chunks.items()], file)
            file.writelines(chunks.values())


def shard_names(level: Level) -> list[str]:
    """The shards that hold any chunk of a level."""
    grid, sharding = level.grid_xyz, level.sharding
    inner = morton_bits(grid)[: sharding.preshift_bits + sharding.minishard_bits]
    x, y, z = (
        range(0, grid[axis], 1 << sum(a == axis for a, _ in inner)) for axis in range(len(grid))
    )
    return [sharding.file_name(chunk_key((i, j, k), grid)) for k in z for j in y for i in x]


def pack_shard(spool: Path, shard: Path, level: Level) -> None:
    """Write a shard from the folder of its spooled chunks, and delete that folder."""
    # A cluster may run a task twice at once. Listing before looking for the shard means that a
    # folder which the other run has deleted is never taken for an empty one.
    files = [path for path in spool.glob("*") if not path.name.startswith(PARTIAL)]
    if not shard.exists():
        write_shard(shard, level.sharding, _in_key_order(files))
    shutil.rmtree(spool, ignore_errors=True)


def _in_key_order(files: list[Path]) -> Iterator[tuple[int, bytes, bytes]]:
    places = []
    for path in files:
        with path.open("rb") as file:
            listing = pickle.load(file)
            offset = file.tell()
        for key, size in listing:
            places.append((key, path, offset, size))
            offset += size
    for key, path, offset, size in sorted(places):
        with path.open("rb", buffering=0) as file:
            file.seek(offset)
            yield key, b"", file.read(size)
