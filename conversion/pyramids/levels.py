"""The levels of a pyramid: their sizes, chunks and shards."""

from dataclasses import replace
from typing import Literal

from atlaspress.atlas.geometry import FloatXYZ, IntXYZ
from atlaspress.atlas.precomputed import Level
from atlaspress.atlas.shards import Sharding, morton_bits

_COARSEST_SIDE = 64
_FLAT_CHUNK = (128, 128, 16)
_DEEP_CHUNK = (64, 64, 32)
_PLANE_CHUNK = (256, 256, 1)
_FLAT_FROM = 2.5  # sections this many pixels apart get flat chunks
_MINISHARD_CHUNK_BITS = 9
_PLANE_MINISHARD_BITS = 3  # plane chunks are small, so more of them share a file

Encoding = Literal["raw", "jpeg"]


def block_levels(
    size_xyz: IntXYZ, voxel_size_nm: FloatXYZ, encoding: Encoding
) -> tuple[Level, ...]:
    """Levels that halve the finest axes first, and so tend to isotropy."""
    return tuple(
        _level(index, size, nm, _block_chunk(nm), encoding, 0)
        for index, (size, nm) in enumerate(_scales(size_xyz, voxel_size_nm, 3, _COARSEST_SIDE))
    )


def plane_levels(size_xyz: IntXYZ, voxel_size_nm: FloatXYZ) -> tuple[Level, ...]:
    """JPEG levels that keep every section apart."""
    return tuple(
        _level(index, size, nm, _PLANE_CHUNK, "jpeg", _PLANE_MINISHARD_BITS)
        for index, (size, nm) in enumerate(_scales(size_xyz, voxel_size_nm, 2, _PLANE_CHUNK[0]))
    )


def factors(fine: Level, coarse: Level) -> IntXYZ:
    """How many voxels of one level lie along each side of a voxel of another."""
    x, y, z = (round(c / f) for f, c in zip(fine.voxel_size_nm, coarse.voxel_size_nm, strict=True))
    return x, y, z


def _scales(size: IntXYZ, nm: FloatXYZ, axes: int, coarsest: int) -> list[tuple[IntXYZ, FloatXYZ]]:
    scales = [(size, nm)]
    while max(size[:axes]) > coarsest:
        open_axes = [axis for axis in range(axes) if size[axis] > 1]
        limit = min(nm[axis] for axis in open_axes) * 2**0.5
        x, y, z = (2 if axis in open_axes and nm[axis] < limit else 1 for axis in range(3))
        size = -(-size[0] // x), -(-size[1] // y), -(-size[2] // z)
        nm = nm[0] * x, nm[1] * y, nm[2] * z
        scales.append((size, nm))
    return scales


def _block_chunk(nm: FloatXYZ) -> IntXYZ:
    return _FLAT_CHUNK if nm[2] >= _FLAT_FROM * max(nm[:2]) else _DEEP_CHUNK


def _level(
    index: int, size: IntXYZ, nm: FloatXYZ, chunk: IntXYZ, encoding: Encoding, minishard_bits: int
) -> Level:
    level = Level(str(index), size, nm, chunk, encoding, Sharding(0, 0, 0))
    bits = len(morton_bits(level.grid_xyz))
    preshift = min(bits, _MINISHARD_CHUNK_BITS)
    minishard = min(bits - preshift, minishard_bits)
    wrapper: Literal["raw", "gzip"] = "gzip" if encoding == "raw" else "raw"
    sharding = Sharding(preshift, minishard, bits - preshift - minishard, wrapper)
    return replace(level, sharding=sharding)
