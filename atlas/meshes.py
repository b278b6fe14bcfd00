"""Meshes as Atlaspress stores them: Neuroglancer's sharded, multi-resolution Draco format.

A mesh is an octree of fragments. A fragment's vertices are 16-bit fractions of its node, and a
node of level of detail `lod` is `2**lod` times as wide as one of level 0. Sizes are in layer space.
"""

import json
import struct
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Self

import DracoPy  # type: ignore[import-not-found]
import numpy as np

from atlaspress.atlas.geometry import Array, Floats, apply_affine
from atlaspress.atlas.shards import Sharding, locate

_BITS = 16
_STEPS = 2**_BITS - 1
_MIDDLE = 2 ** (_BITS - 1)
_NUDGES = 8
_DRACO_LEVEL = 7


class Mesh(NamedTuple):
    """Triangles that run anticlockwise as seen from outside."""

    vertices: Array  # (n, 3): x, y, z
    faces: Array  # (m, 3)

    def moved(self, affine: Floats) -> "Mesh":
        """The mesh in another space, still facing outward if that is a mirror image."""
        mirrored = np.linalg.det(affine[:3, :3]) < 0
        return Mesh(apply_affine(affine, self.vertices), self.faces[:, :: -1 if mirrored else 1])

    def area_vectors(self) -> Array:
        """Each face's normal, as long as the face is large."""
        a, b, c = (self.vertices[corner] for corner in self.faces.T)
        return np.cross(b - a, c - a) / 2


def joined(meshes: Sequence[Mesh]) -> Mesh:
    """One mesh, in which the vertices that coincide are one."""
    if len(meshes) == 1:
        return meshes[0]
    starts = np.cumsum([0, *(len(mesh.vertices) for mesh in meshes[:-1])])
    faces = np.concatenate([mesh.faces + start for mesh, start in zip(meshes, starts, strict=True)])
    vertices = np.concatenate([mesh.vertices for mesh in meshes])
    order = np.lexsort(vertices.T)
    first = np.r_[True, np.diff(vertices[order], axis=0).any(axis=1)]
    renumbered = np.empty(len(order), np.intp)
    renumbered[order] = np.cumsum(first) - 1
    return Mesh(vertices[order[first]], renumbered[faces])


def mesh_info(sharding: Sharding) -> dict[str, Any]:
    """The `info` file of a folder of meshes."""
    return {
        "@type": "neuroglancer_multilod_draco",
        "vertex_quantization_bits": _BITS,
        "transform": [1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1, 0],
        "lod_scale_multiplier": 1,
        "sharding": sharding.to_info(),
    }


def encode_fragment(fractions: Array, faces: Array) -> bytes:
    """A fragment, from vertices as fractions of its node."""
    # Halves round up, because the client divides a node into octants at 32768. It also refuses
    # unsigned attributes, so the whole numbers go in as floats that Draco quantises to themselves.
    steps = np.floor(fractions.astype(float) * _STEPS + 0.5).astype(np.int64)
    data = DracoPy.encode(
        _kept_apart(steps).astype(np.float32),
        faces.astype(np.uint32),
        quantization_bits=_BITS,
        quantization_range=_STEPS,
        quantization_origin=[0, 0, 0],
        compression_level=_DRACO_LEVEL,
    )
    return bytes(data)


def _kept_apart(steps: Array) -> Array:
    """Draco welds vertices that coincide, which pinches the surface, so one of them steps aside."""
    movable: Array = np.isin(steps, (0, _MIDDLE, _STEPS)).sum(axis=1) == 0
    for _ in range(_NUDGES):
        keys = steps @ (1, 1 << _BITS, 1 << 2 * _BITS)
        order = np.argsort(keys, kind="stable")
        twins = order[1:][(np.diff(keys[order]) == 0) & movable[order[1:]]]
        if not len(twins):
            break
        steps[twins, 0] += np.where(steps[twins, 0] % _MIDDLE < _MIDDLE // 2, 1, -1)
    return steps


@dataclass(frozen=True)
class Octree:
    """Where the fragments of one mesh lie, in space and before its index entry in the shard."""

    node_nm: Floats  # the size of a node of level 0
    origin_nm: Floats
    scales_nm: Sequence[float]  # a level is drawn once a screen pixel is as large as this
    fragments: Sequence[Array]  # for each level, rows of x, y, z and bytes, in Z-curve order

    def to_bytes(self) -> bytes:
        lods = len(self.scales_nm)
        head = struct.pack(
            f"<6fI{4 * lods}f{lods}I",
            *self.node_nm,
            *self.origin_nm,
            lods,
            *self.scales_nm,
            *[0] * (3 * lods),
            *map(len, self.fragments),
        )
        return head + b"".join(rows.T.astype("<u4").tobytes() for rows in self.fragments)

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        numbers, floats = np.frombuffer(data, "<u4"), np.frombuffer(data, "<f4").astype(float)
        lods = int(numbers[6])
        counts, tables = np.split(numbers[7 + 4 * lods :].astype(np.int64), [lods])
        fragments = [t.reshape(4, -1).T for t in np.split(tables, np.cumsum(4 * counts)[:-1])]
        return cls(floats[:3], floats[3:6], list(floats[7 : 7 + lods]), fragments)


@dataclass(frozen=True)
class Meshes:
    """The stored meshes of one layer, by mesh id."""

    path: Path
    sharding: Sharding

    @classmethod
    def open(cls, path: Path) -> Self:
        return cls(path, Sharding.from_info(json.loads((path / "info").read_bytes())["sharding"]))

    def read(self, mesh_id: int, lod: int = 0) -> Mesh:
        """A closed mesh in layer space. Level -1, or any beyond the last, is its coarsest."""
        return joined(list(self.fragments(mesh_id, lod)))

    def fragments(self, mesh_id: int, lod: int = 0) -> Iterator[Mesh]:
        """The same mesh piece by piece, in bounded memory."""
        place = locate(self.path, self.sharding, mesh_id)
        if place is None:
            raise KeyError(f"{self.path} has no mesh {mesh_id}")
        path, offset, size = place
        with path.open("rb") as file:
            file.seek(offset)
            tree = Octree.from_bytes(file.read(size))
            lod = min(lod, len(tree.fragments) - 1) % len(tree.fragments)
            file.seek(offset - sum(int(rows[:, 3].sum()) for rows in tree.fragments[lod:]))
            for row in tree.fragments[lod]:
                fragment = DracoPy.decode(file.read(row[3]))
                nodes = row[:3] + np.asarray(fragment.points, float) / _STEPS
                vertices = tree.origin_nm + nodes * tree.node_nm * 2**lod
                yield Mesh(vertices, np.asarray(fragment.faces, np.intp))
