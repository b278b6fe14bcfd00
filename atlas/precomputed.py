"""Neuroglancer precomputed volumes as Atlaspress stores them: sharded, raw with gzip or JPEG."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
import simplejpeg
from isal import isal_zlib

from atlaspress.atlas.geometry import Array, FloatXYZ, IntXYZ
from atlaspress.atlas.shards import GZIP_WRAPPER, Sharding, chunk_key, gzipped, locate, read_entry

JPEG_QUALITY = 85


@dataclass(frozen=True)
class Level:
    """One scale of a volume."""

    key: str
    size_xyz: IntXYZ
    voxel_size_nm: FloatXYZ
    chunk_xyz: IntXYZ
    encoding: Literal["raw", "jpeg"]
    sharding: Sharding

    @classmethod
    def from_info(cls, scale: Mapping[str, Any]) -> Self:
        return cls(
            scale["key"],
            tuple(scale["size"]),
            tuple(scale["resolution"]),
            tuple(scale["chunk_sizes"][0]),
            scale["encoding"],
            Sharding.from_info(scale["sharding"]),
        )

    def to_info(self) -> dict[str, Any]:
        return {
            "key": self.key,
            "size": self.size_xyz,
            "resolution": self.voxel_size_nm,
            "voxel_offset": (0, 0, 0),
            "chunk_sizes": [self.chunk_xyz],
            "encoding": self.encoding,
            "sharding": self.sharding.to_info(),
        }

    @property
    def grid_xyz(self) -> IntXYZ:
        """The number of chunks along each axis."""
        x, y, z = (-(-s // c) for s, c in zip(self.size_xyz, self.chunk_xyz, strict=True))
        return x, y, z

    def chunks(self, start_xyz: IntXYZ, stop_xyz: IntXYZ) -> Iterator[tuple[int, IntXYZ, IntXYZ]]:
        """The key, start and stop of each chunk that meets a box. Edge chunks are cropped."""
        grid, (cx, cy, cz), (sx, sy, sz) = self.grid_xyz, self.chunk_xyz, self.size_xyz
        spans = (
            range(max(start, 0) // chunk, -(-min(stop, size) // chunk))
            for start, stop, chunk, size in zip(
                start_xyz, stop_xyz, self.chunk_xyz, self.size_xyz, strict=True
            )
        )
        for i, j, k in product(*spans):
            x, y, z = i * cx, j * cy, k * cz
            stop = min(x + cx, sx), min(y + cy, sy), min(z + cz, sz)
            yield chunk_key((i, j, k), grid), (x, y, z), stop

    def encode(self, chunk: Array) -> bytes:
        """A `(z, y, x, channel)` chunk as it is stored in a shard."""
        if self.encoding == "raw":
            planar = np.ascontiguousarray(np.moveaxis(chunk, 3, 0))
            return gzipped(planar.data)
        picture = np.ascontiguousarray(chunk).reshape(-1, *chunk.shape[2:])
        if chunk.shape[3] == 1:
            return bytes(simplejpeg.encode_jpeg(picture, JPEG_QUALITY, "GRAY", "Gray"))
        return bytes(simplejpeg.encode_jpeg(picture, JPEG_QUALITY, "RGB", "420"))

    def decode(self, data: bytes, shape_zyx: IntXYZ, dtype: np.dtype[Any], channels: int) -> Array:
        """The inverse of `encode`."""
        if self.encoding == "raw":
            planar = np.frombuffer(isal_zlib.decompress(data, GZIP_WRAPPER), dtype)
            return np.moveaxis(planar.reshape(channels, *shape_zyx), 0, 3)
        picture: Array = simplejpeg.decode_jpeg(data, "GRAY" if channels == 1 else "RGB")
        return picture.reshape(*shape_zyx, channels)


@dataclass(frozen=True)
class Volume:
    """A stored volume. It is small and can be pickled, so tasks take it as it is."""

    path: Path
    kind: Literal["image", "segmentation"]
    dtype: np.dtype[Any]
    channels: int
    levels: tuple[Level, ...]  # finest first

    @classmethod
    def open(cls, path: Path) -> Self:
        info = json.loads((path / "info").read_bytes())
        levels = tuple(Level.from_info(scale) for scale in info["scales"])
        return cls(path, info["type"], np.dtype(info["data_type"]), info["num_channels"], levels)

    def to_info(self) -> dict[str, Any]:
        return {
            "@type": "neuroglancer_multiscale_volume",
            "type": self.kind,
            "data_type": self.dtype.name,
            "num_channels": self.channels,
            "scales": [level.to_info() for level in self.levels],
        }

    def occupied(self, start_xyz: IntXYZ, stop_xyz: IntXYZ) -> tuple[IntXYZ, IntXYZ] | None:
        """The start and stop of the finest level's stored chunks that meet a box, if any do."""
        scale = self.levels[0]
        folder, chunks = self.path / scale.key, scale.chunks(start_xyz, stop_xyz)
        corners = [c for key, *box in chunks if locate(folder, scale.sharding, key) for c in box]
        if not corners:
            return None
        x, y, z = zip(*corners, strict=True)
        return (min(x), min(y), min(z)), (max(x), max(y), max(z))

    def read(
        self, start_xyz: IntXYZ = (0, 0, 0), stop_xyz: IntXYZ | None = None, level: int = 0
    ) -> Array:
        """A box of one level as `(z, y, x, channel)`. What lies outside the volume is zero."""
        scale = self.levels[level]
        stop_xyz = stop_xyz or scale.size_xyz
        folder = self.path / scale.key
        box = np.zeros((*_shape_zyx(start_xyz, stop_xyz), self.channels), self.dtype)
        for key, low, high in scale.chunks(start_xyz, stop_xyz):
            if (data := read_entry(folder, scale.sharding, key)) is not None:
                chunk = scale.decode(data, _shape_zyx(low, high), self.dtype, self.channels)
                paste(chunk, low, box, start_xyz)
        return box


def paste(piece: Array, piece_start_xyz: IntXYZ, box: Array, box_start_xyz: IntXYZ) -> None:
    """Copy into a `(z, y, x, ...)` box the voxels that it shares with a piece."""
    source, target = [], []
    for axis in range(3):
        shift = piece_start_xyz[2 - axis] - box_start_xyz[2 - axis]
        low = max(shift, 0)
        high = max(low, min(shift + piece.shape[axis], box.shape[axis]))
        source.append(slice(low - shift, high - shift))
        target.append(slice(low, high))
    box[tuple(target)] = piece[tuple(source)]


def _shape_zyx(start_xyz: IntXYZ, stop_xyz: IntXYZ) -> IntXYZ:
    x, y, z = (stop - start for start, stop in zip(start_xyz, stop_xyz, strict=True))
    return z, y, x
