"""Which nodes each mesh gets: one fragment if it is small, and levels of detail if it is large."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from atlaspress.atlas.geometry import IntXYZ
from atlaspress.conversion.meshes.blocks import block_window
from atlaspress.conversion.meshes.nodes import Node, make_leaves, make_parent, parent_position
from atlaspress.conversion.meshes.plans import Plan
from atlaspress.conversion.tasks import Task
from atlaspress.conversion.workshop import Workshop

Levels = list[list[Node]]  # finest first

_RAW_TRIANGLES_PER_TASK = 120_000
_BLOCK_OVERHEAD_TRIANGLES = 3_000
_SMALL_TRIANGLES = 80_000  # worth no request of their own, and no coarser level
_LARGEST_FRAGMENT_TRIANGLES = 1_000_000
_WIDEST_FINE_NODE_CELLS = 2048  # 16 bits then still tell the nearest vertices apart
_USEFUL_REDUCTION = 0.8
_BYTES_PER_MERGED_TRIANGLE = 200  # measured


def grow_octrees(
    plans: Sequence[Plan], scratch: Path, workshop: Workshop, title: str
) -> list[Levels]:
    """The levels of detail of each plan's mesh."""
    trees = [[leaves] for leaves in _grow_leaves(plans, scratch, workshop, title)]
    bare = [replace(plan, spans=()) for plan in plans]
    growing = list(range(len(plans)))
    while steps := {
        i: lod for i in growing if (lod := _next_level(plans[i], trees[i])) is not None
    }:
        jobs = [(i, children) for i in steps for children in _siblings(trees[i][-1])]
        tasks = []
        for i, children in jobs:
            name = "-".join(map(str, (i, children[0].size, *children[0].position)))
            work = partial(make_parent, bare[i], children, steps[i], scratch / f"node-{name}")
            tasks.append(Task(work, scratch / f"node-{name}-done"))
        parents: dict[int, list[Node]] = defaultdict(list)
        memory = _BYTES_PER_MERGED_TRIANGLE * max(_triangles(children) for _, children in jobs)
        nodes = workshop.run(f"{title}, coarser", tasks, memory=memory)
        for (i, _), node in zip(jobs, nodes, strict=True):
            parents[i].append(node)
        for i, lod in steps.items():
            trees[i][lod:] = [parents[i]]
        growing = list(steps)
    return trees


def _grow_leaves(
    plans: Sequence[Plan], scratch: Path, workshop: Workshop, title: str
) -> list[list[Node]]:
    batches = list(_batches(plans))
    tasks = (
        Task(
            partial(make_leaves, [job[1:] for job in batch], scratch / f"leaves-{number}"),
            scratch / f"leaves-{number}-done",
        )
        for number, batch in enumerate(batches)
    )
    leaves: list[list[Node]] = [[] for _ in plans]
    made = workshop.run(title, tasks, memory=max(plan.block_bytes for plan in plans))
    for batch, nodes in zip(batches, made, strict=True):
        for (index, _, _), node in zip(batch, nodes, strict=True):
            leaves[index] += [node] if node else []
    return leaves


def _batches(plans: Sequence[Plan]) -> Iterator[list[tuple[int, Plan, IntXYZ]]]:
    """Blocks in groups of like cost, the largest first so that the workers finish together."""
    batch: list[tuple[int, Plan, IntXYZ]] = []
    cost = 0
    for index, plan in sorted(enumerate(plans), key=lambda item: -item[1].triangles):
        blocks = plan.blocks()
        for block in blocks:
            near = plan.near(*block_window(plan, block)) if len(blocks) > 1 else plan
            batch.append((index, near, block))
            cost += plan.triangles // len(blocks) + _BLOCK_OVERHEAD_TRIANGLES
            if cost >= _RAW_TRIANGLES_PER_TASK:
                yield batch
                batch, cost = [], 0
    if batch:
        yield batch


def _next_level(plan: Plan, levels: Levels) -> int | None:
    """What the parents of the top nodes become: level 0 in their place, a new level, or nothing."""
    top = levels[-1]
    fullest = max(_triangles(children) for children in _siblings(top))
    wide = 2 * top[0].size * max(plan.block) > _WIDEST_FINE_NODE_CELLS
    if len(levels) == 1 and len(top) > 1 and fullest <= _SMALL_TRIANGLES and not wide:
        return 0
    stuck = len(levels) > 1 and _triangles(top) > _USEFUL_REDUCTION * _triangles(levels[-2])
    if stuck or _triangles(top) <= _SMALL_TRIANGLES or fullest > _LARGEST_FRAGMENT_TRIANGLES:
        return None
    return len(levels)


def _siblings(nodes: Sequence[Node]) -> list[list[Node]]:
    groups: dict[IntXYZ, list[Node]] = defaultdict(list)
    for node in nodes:
        groups[parent_position(node)].append(node)
    return list(groups.values())


def _triangles(nodes: Sequence[Node]) -> int:
    return int(np.sum([node.triangles for node in nodes]))
