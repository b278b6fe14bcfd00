"""Centre lines as Atlaspress stores them: Neuroglancer's sharded skeletons, in layer space."""

import json
import struct
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from atlaspress.atlas.geometry import Array
from atlaspress.atlas.shards import Sharding, read_entry


class Skeleton(NamedTuple):
    """The centre lines of one structure: trees, with no loops."""

    vertices: Array  # (n, 3), nm
    edges: Array  # (m, 2)
    radii: Array  # (n,), nm

    def degrees(self) -> Array:
        return np.bincount(self.edges.reshape(-1), minlength=len(self.vertices))

    def branches(self) -> list[Array]:
        """The vertices of each stretch between two ends or branch points."""
        from scipy.sparse import coo_array
        from scipy.sparse.csgraph import connected_components, depth_first_order

        def graph(edges: Array) -> Any:
            return coo_array((np.ones(len(edges)), edges.T.astype(np.int32)), (len(degrees),) * 2)

        degrees = self.degrees()
        if not len(tips := np.flatnonzero(degrees == 1)):
            return []
        trees = connected_components(graph(self.edges), directed=False)[1]
        roots = tips[np.unique(trees[tips], return_index=True)[1]]
        # With the roots in a chain, one walk passes along every branch of every tree in turn.
        chained = np.vstack([self.edges, np.c_[roots[:-1], roots[1:]]])
        order, parents = depth_first_order(graph(chained), roots[0], directed=False)
        order = order[~np.isin(order, roots)]
        stretches = np.split(order, np.flatnonzero(degrees[order] != 2)[:-1] + 1)
        return [np.insert(stretch, 0, parents[stretch[0]]) for stretch in stretches]

    def to_bytes(self) -> bytes:
        arrays = self.vertices.astype("<f4"), self.edges.astype("<u4"), self.radii.astype("<f4")
        head = struct.pack("<2I", len(self.vertices), len(self.edges))
        return head + b"".join(array.tobytes() for array in arrays)


def skeleton_info(sharding: Sharding) -> dict[str, Any]:
    """The `info` file of a folder of skeletons."""
    return {
        "@type": "neuroglancer_skeletons",
        "transform": [1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1, 0],
        "vertex_attributes": [{"id": "radius", "data_type": "float32", "num_components": 1}],
        "sharding": sharding.to_info(),
    }


def read_skeleton(folder: Path, structure_id: int) -> Skeleton | None:
    """A structure's centre lines, unless it is too small to have any."""
    sharding = Sharding.from_info(json.loads((folder / "info").read_bytes())["sharding"])
    data = read_entry(folder, sharding, structure_id)
    if data is None:
        return None
    count, links = struct.unpack_from("<2I", data)
    vertices = np.frombuffer(data, "<f4", 3 * count, 8).reshape(-1, 3)
    edges = np.frombuffer(data, "<u4", 2 * links, 8 + vertices.nbytes).reshape(-1, 2)
    radii = np.frombuffer(data, "<f4", count, 8 + vertices.nbytes + edges.nbytes)
    return Skeleton(vertices.astype(float), edges.astype(np.intp), radii.astype(float))
