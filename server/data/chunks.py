"""Stored shards seen chunk by chunk, as if the part had never been sharded.

Chrome caches no range request of Neuroglancer's, and some hosts answer none. So `chunks/<address>/`
offers each volume, mesh and skeleton part in the unsharded form of the precomputed format.
"""

import json
import re
import struct
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from isal import isal_zlib

from atlaspress.atlas.precomputed import Level
from atlaspress.atlas.shards import GZIP_WRAPPER, Sharding, chunk_key, entries, locate
from atlaspress.server.data.files import GoneError, NotFoundError, open_file
from atlaspress.server.media_types import media_type, split_part

CHUNKS = "chunks/"
MESHES = "neuroglancer_multilod_draco"
_CHUNK_NAME = re.compile(r"(.+)/" + "_".join([r"(\d{1,10})-(\d{1,10})"] * 3), re.A)
_OBJECT_NAME = re.compile(r"(\d{1,20})(\.index)?", re.A)


@dataclass(frozen=True)
class Piece:
    """A run of bytes in a stored file."""

    file: str
    offset: int
    size: int
    gzipped: bool
    media_type: str = "application/octet-stream"


def find(root: Path, path: str) -> bytes | Piece | None:
    """What lies at `chunks/<path>`: a rewritten info, a piece of a shard, or None if the file."""
    if not (split := split_part(path)):
        raise NotFoundError
    part, name = split
    if media_type(name) == "application/json" and name != "info":
        return None
    info = read_info(root, part)
    if name == "info":
        return json.dumps(unsharded_info(info), separators=(",", ":")).encode()
    if "scales" in info:
        return _volume_chunk(root, part, name)
    if "sharding" in info and (match := _OBJECT_NAME.fullmatch(name)):
        entry = _entry(root, part, Sharding.from_info(info["sharding"]), int(match[1]))
        return _fragments(root, entry) if info["@type"] == MESHES and not match[2] else entry
    return None


def list_pieces(root: Path, part: str) -> Iterator[tuple[str, Piece]]:
    """Everything in a part's shards, by its name in the unsharded form."""
    info = read_info(root, part)
    for level in map(Level.from_info, info.get("scales", ())):
        for _, start, stop in level.chunks((0, 0, 0), level.size_xyz):
            name = f"{level.key}/" + "_".join(f"{a}-{b}" for a, b in zip(start, stop, strict=True))
            with suppress(NotFoundError):
                yield name, _volume_chunk(root, part, name)
    if "sharding" in info:
        sharding = Sharding.from_info(info["sharding"])
        for shard in sorted((root / part).glob("*.shard")):
            for key, _, _ in entries(shard, sharding):
                entry = _entry(root, part, sharding, key)
                if info["@type"] == MESHES:
                    yield f"{key}.index", entry
                    entry = _fragments(root, entry)
                yield str(key), entry


@lru_cache(maxsize=1024)
def read_info(root: Path, part: str) -> dict[str, Any]:
    file = open_file(root, f"{part}/info")
    info: dict[str, Any] = json.loads(file.read(0, file.status.st_size))
    return info


def unsharded_info(info: dict[str, Any]) -> dict[str, Any]:
    plain = {key: value for key, value in info.items() if key != "sharding"}
    if "scales" in plain:
        plain["scales"] = [unsharded_info(scale) for scale in plain["scales"]]
    return plain


def read_plain(root: Path, piece: Piece) -> bytes:
    data = open_file(root, piece.file).read(piece.offset, piece.size)
    return gunzip(data) if piece.gzipped else data


def gunzip(data: bytes) -> bytes:
    return isal_zlib.decompress(data, GZIP_WRAPPER)


@lru_cache(maxsize=8192)  # visitors start at the same view, and a class keeps to one
def _volume_chunk(root: Path, part: str, name: str) -> Piece:
    info, match = read_info(root, part), _CHUNK_NAME.fullmatch(name)
    scale = next((scale for scale in info["scales"] if match and scale["key"] == match[1]), None)
    if not match or not scale:
        raise NotFoundError
    bounds = [int(number) for number in match.groups()[1:]]
    cell, grid = [], []
    for axis, (chunk, size) in enumerate(zip(scale["chunk_sizes"][0], scale["size"], strict=True)):
        start, stop = bounds[2 * axis : 2 * axis + 2]
        if start % chunk or start >= size or stop != min(start + chunk, size):
            raise NotFoundError
        cell.append(start // chunk)
        grid.append(-(-size // chunk))
    sharding = Sharding.from_info(scale["sharding"])
    kind = "image/jpeg" if scale["encoding"] == "jpeg" else Piece.media_type
    return _entry(root, f"{part}/{match[1]}", sharding, chunk_key(cell, grid), kind)


def _entry(
    root: Path, folder: str, sharding: Sharding, key: int, kind: str = Piece.media_type
) -> Piece:
    shard = f"{folder}/{sharding.file_name(key)}"
    _require_whole(root, shard)
    try:
        place = locate(root / folder, sharding, key)
    except FileNotFoundError as error:
        raise GoneError from error
    if not place:
        raise NotFoundError
    return Piece(shard, place[1], place[2], sharding.data_encoding == "gzip", kind)


@lru_cache(maxsize=4096)
def _require_whole(root: Path, shard: str) -> None:
    """A shard's tables lie at its end, so one that is cut short would read as empty."""
    open_file(root, shard)


def _fragments(root: Path, manifest: Piece) -> Piece:
    """A mesh's Draco fragments, which lie just before its manifest."""
    data = read_plain(root, manifest)
    # After two vectors: the number of levels, then a scale, a vector and a count for each.
    (levels,) = struct.unpack_from("<I", data, 24)
    at, size = 28 + 20 * levels, 0
    for count in struct.unpack_from(f"<{levels}I", data, 28 + 16 * levels):
        size += sum(struct.unpack_from(f"<{count}I", data, at + 12 * count))
        at += 16 * count
    return Piece(manifest.file, manifest.offset - size, size, gzipped=False)
