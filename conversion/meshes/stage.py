"""The meshes of a label layer: a census of its runs, a plan and an octree each, and one shard."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

from atlaspress.atlas.files import write_json
from atlaspress.atlas.hierarchy import families
from atlaspress.atlas.manifest import Structure
from atlaspress.atlas.meshes import Octree, mesh_info
from atlaspress.atlas.precomputed import Volume
from atlaspress.atlas.shards import Sharding, chunk_key, write_shard
from atlaspress.conversion.meshes.blocks import TOLERANCE_CELLS
from atlaspress.conversion.meshes.census import take_census
from atlaspress.conversion.meshes.nodes import COARSENING
from atlaspress.conversion.meshes.octrees import Levels, grow_octrees
from atlaspress.conversion.meshes.plans import Plan, plan_mesh
from atlaspress.conversion.workshop import Workshop

Members = tuple[int, ...]

_MESHES_PER_INDEX = 2048  # each further index costs visitors two more requests
_WORST_ERROR = 2  # in tolerances


def build_meshes(
    name: str, volume: Volume, structures: Sequence[Structure], workshop: Workshop
) -> tuple[str, tuple[Structure, ...]]:
    """The address of the layer's meshes, and its structures with their places and mesh ids.

    A structure's own voxels are the mesh with its id. Its `mesh_id` includes its children, and is
    an otherwise unused id where it has both.
    """
    members, mesh_ids = _assign_meshes(structures)
    make = partial(_make, name, volume, members, workshop)
    address, places = workshop.part(f"layers/{name}", ("meshes", volume.path.name, members), make)
    placed = (
        s.model_copy(update=places[mesh_ids[s.id]]) if s.id in mesh_ids else s for s in structures
    )
    return address, tuple(placed)


def _assign_meshes(structures: Sequence[Structure]) -> tuple[dict[int, Members], dict[int, int]]:
    """The label ids within each mesh, and the mesh of each structure with its children."""
    ordered = sorted(structures, key=lambda structure: structure.id)
    members: dict[int, Members] = {s.id: (s.id,) for s in ordered if s.voxels}
    drawn, taken = set(members), {structure.id for structure in structures}
    spare = (number for number in count(1) if number not in taken)
    mesh_ids = {}
    for parent, family in families(ordered).items():
        if whole := tuple(label for label in family if label in drawn):
            usable = parent > 0 and members.get(parent, whole) == whole
            mesh_ids[parent] = parent if usable else next(spare)
            members[mesh_ids[parent]] = whole
    return members, mesh_ids


def _make(
    name: str,
    volume: Volume,
    members: Mapping[int, Members],
    workshop: Workshop,
    out: Path,
    scratch: Path,
) -> dict[int, dict[str, Any]]:
    census = take_census(name, volume, workshop)
    unions = sorted(set(members.values()))
    plans = [
        plan_mesh(
            tuple(span for label in union for span in census.spans[label]),
            census.faces(union),
            volume.levels[0],
            len(unions),
        )
        for union in unions
    ]
    trees = grow_octrees(plans, scratch, workshop, f"{name}: making surfaces")
    made = dict(zip(unions, zip(plans, trees, strict=True), strict=True))
    meshes = {mesh_id: made[members[mesh_id]] for mesh_id in sorted(members)}
    sharding = Sharding(0, (len(meshes) // _MESHES_PER_INDEX).bit_length(), 0)
    write_shard(out / sharding.file_name(0), sharding, _entries(meshes))
    write_json(out / "info", mesh_info(sharding))
    return {
        mesh_id: {
            "mesh_id": mesh_id,
            "bounds_nm": tuple(map(tuple, plan.bounds_nm.tolist())),
            "inside_nm": max(node.anchor for node in levels[0]).position_nm,
        }
        for mesh_id, (plan, levels) in meshes.items()
    }


def _entries(meshes: Mapping[int, tuple[Plan, Levels]]) -> Iterator[tuple[int, bytes, bytes]]:
    for mesh_id, (plan, levels) in meshes.items():
        cube = (max(max(node.position) for node in levels[0]) + 1,) * 3
        levels = [sorted(nodes, key=lambda n: chunk_key(n.position, cube)) for nodes in levels]
        error_nm = _WORST_ERROR * TOLERANCE_CELLS * float(sorted(plan.cell_nm)[1])
        tree = Octree(
            node_nm=plan.cell_nm * plan.block * levels[0][0].size,
            origin_nm=plan.to_nm(np.zeros(3)),
            scales_nm=[error_nm * COARSENING**lod for lod in range(len(levels))],
            fragments=[np.array([(*n.position, n.fragment.size) for n in ns]) for ns in levels],
        )
        fragments = b"".join(node.fragment.read() for nodes in levels for node in nodes)
        yield mesh_id, fragments, tree.to_bytes()
