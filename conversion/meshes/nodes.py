"""The tasks that make the nodes of a mesh's octree, each from a block or from up to eight children.

Every level keeps the vertices on the walls of its children, so that neighbouring fragments meet
exactly, whichever levels of detail they are drawn at.
"""

import pickle
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from atlaspress.atlas.files import write_bytes
from atlaspress.atlas.geometry import IntXYZ
from atlaspress.atlas.meshes import Mesh, encode_fragment, joined
from atlaspress.conversion.meshes.blocks import TOLERANCE_CELLS, Anchor, block_walls, mesh_block
from atlaspress.conversion.meshes.plans import Plan
from atlaspress.conversion.meshes.shaping import enclosed_volume, inflated
from atlaspress.conversion.meshes.simplify import simplify

COARSENING = 2.5  # of the tolerance, from one level of detail to the next


class Stored(NamedTuple):
    """Some bytes of a scratch file."""

    path: Path
    offset: int
    size: int

    def read(self) -> bytes:
        with self.path.open("rb") as file:
            file.seek(self.offset)
            return file.read(self.size)


class Node(NamedTuple):
    """A finished node, which is `size` blocks wide."""

    position: IntXYZ
    size: int
    triangles: int
    anchor: Anchor
    fragment: Stored
    mesh: Stored  # unquantised, for its parent


def make_leaves(blocks: Sequence[tuple[Plan, IntXYZ]], path: Path) -> list[Node | None]:
    """One node for each block that holds some surface. `path` takes their data."""
    data, nodes = bytearray(), list[Node | None]()
    for plan, block in blocks:
        found = mesh_block(plan, block)
        nodes.append(found and _store(plan, block, 1, *found, data, path))
    write_bytes(path, bytes(data))
    return nodes


def make_parent(plan: Plan, children: Sequence[Node], lod: int, path: Path) -> Node:
    """The node above some others: their union for level 0, and else a coarser version of it."""
    meshes: list[Mesh] = [pickle.loads(child.mesh.read()) for child in children]
    for index, child in enumerate(children if lod else ()):
        walls = block_walls(plan, child.position, child.size)
        coarse = simplify(meshes[index], TOLERANCE_CELLS * COARSENING**lod, walls)
        meshes[index] = inflated(coarse, enclosed_volume(meshes[index], walls[0]), walls)
    data, anchor = bytearray(), max(child.anchor for child in children)
    size = 2 * children[0].size
    node = _store(plan, parent_position(children[0]), size, joined(meshes), anchor, data, path)
    write_bytes(path, bytes(data))
    return node


def parent_position(node: Node) -> IntXYZ:
    x, y, z = node.position
    return x // 2, y // 2, z // 2


def _store(
    plan: Plan, position: IntXYZ, size: int, mesh: Mesh, anchor: Anchor, data: bytearray, path: Path
) -> Node:
    low, high = block_walls(plan, position, size)
    places = []
    for piece in (
        encode_fragment((mesh.vertices - low) / (high - low), mesh.faces),
        pickle.dumps(mesh),
    ):
        places.append(Stored(path, len(data), len(piece)))
        data += piece
    return Node(position, size, len(mesh.faces), anchor, *places)
