"""Centre lines, traced in blocks by kimimaro, which is igneous's skeletoniser (TEASAR).

igneous's own tasks write into the volume's folder, under names that Windows refuses, and its
authors advise calling kimimaro from other programs. The blocks overlap and merge as igneous's do.
"""

import math
import threading
from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np

from atlaspress.atlas.errors import require_extra
from atlaspress.atlas.files import write_json
from atlaspress.atlas.geometry import Array, index_to_nm
from atlaspress.atlas.manifest import Structure
from atlaspress.atlas.precomputed import Volume
from atlaspress.atlas.shards import Sharding, write_shard
from atlaspress.atlas.skeletons import Skeleton, skeleton_info
from atlaspress.atlas.voxels import as_xyz
from atlaspress.conversion.blocks import cut_blocks
from atlaspress.conversion.skeletons.tidying import tidied
from atlaspress.conversion.tasks import Task
from atlaspress.conversion.workshop import Workshop

_BLOCK_VOXELS = 12_000_000
_MOST_VOXELS = 2_000_000_000  # above this a coarser level is traced, while it keeps every section
_DUST_VOXELS = 8
_REACH_RADII, _REACH_VOXELS = 2, 3  # how far around a traced line a tube counts as explained


def build_skeletons(
    name: str, volume: Volume, structures: Sequence[Structure], workshop: Workshop
) -> str:
    """The address of the layer's centre lines. Each structure's are stored under its id."""
    require_extra("skeletons", "kimimaro", f"Tracing the centre lines of '{name}'")
    ids = sorted(structure.id for structure in structures if structure.voxels)
    make = partial(_make, name, volume, workshop)
    return workshop.part(f"layers/{name}", ("skeletons", volume.path.name, ids), make)[0]


def _make(name: str, volume: Volume, workshop: Workshop, out: Path, scratch: Path) -> None:
    level = _choose_level(volume)
    size, voxel_nm = volume.levels[level].size_xyz, np.array(volume.levels[level].voxel_size_nm)
    block = np.array(size)
    while block.prod(dtype=float) > _BLOCK_VOXELS:
        longest = np.argmax(block * voxel_nm * (block > 1))
        block[longest] = -(-block[longest] // 2)
    tasks = (
        Task(partial(_trace, volume, level, *box), scratch / str(number))
        for number, box in enumerate(cut_blocks(0, size, block, overlap=1))
    )
    traces = defaultdict(list)
    for found in workshop.run(f"Centre lines of {name}", tasks):
        for label, trace in found.items():
            traces[label].append(trace)
    labels = sorted(traces)
    merges = (Task(partial(_merge, traces[label], voxel_nm)) for label in labels)
    merged = zip(labels, workshop.run(f"Centre lines of {name}, joined", merges), strict=True)
    sharding = Sharding(0, (len(labels) // 2048).bit_length(), 0)
    entries = ((label, b"", line.to_bytes()) for label, line in merged if len(line.edges))
    write_shard(out / sharding.file_name(0), sharding, entries)
    write_json(out / "info", skeleton_info(sharding))


def _choose_level(volume: Volume) -> int:
    depth = volume.levels[0].size_xyz[2]
    usable = [n for n, level in enumerate(volume.levels) if level.size_xyz[2] == depth]
    small = (n for n in usable if math.prod(volume.levels[n].size_xyz) <= _MOST_VOXELS)
    return next(small, usable[-1])


def _trace(volume: Volume, level: int, start: Array, stop: Array) -> dict[int, Skeleton]:
    """Each id's trace within a block, with its vertices as indices of the whole level."""
    labels = volume.read(as_xyz(start), as_xyz(stop), level)[..., 0].T
    if not labels.any():
        return {}
    import kimimaro
    from tqdm import tqdm

    # Its hidden progress bars would otherwise take a semaphore, which outlives the worker.
    tqdm.set_lock(threading.RLock())

    voxel_nm = np.array(volume.levels[level].voxel_size_nm)
    steps = voxel_nm / voxel_nm.min()
    teasar = {
        "scale": _REACH_RADII,
        "const": _REACH_VOXELS * steps.max(),
        "pdrf_scale": 100_000,
        "pdrf_exponent": 4,
        "soma_detection_threshold": math.inf,
        "soma_acceptance_threshold": math.inf,
    }
    found = kimimaro.skeletonize(
        labels, teasar, tuple(steps), dust_threshold=_DUST_VOXELS, progress=False, in_place=True
    )
    return {
        int(label): Skeleton(
            np.rint(trace.vertices / steps).astype(int) + start,
            trace.edges.astype(np.intp),
            trace.radii * voxel_nm.min(),
        )
        for label, trace in found.items()
    }


def _merge(traces: Sequence[Skeleton], voxel_nm: Array) -> Skeleton:
    """Neighbouring blocks end their traces in the same voxel of the plane that they share."""
    starts = np.cumsum([0, *(len(trace.vertices) for trace in traces[:-1])])
    everywhere = np.concatenate([trace.vertices for trace in traces])
    voxels, renumbered = np.unique(everywhere, axis=0, return_inverse=True)
    edges = renumbered[np.concatenate([t.edges + at for t, at in zip(traces, starts, strict=True)])]
    radii = np.full(len(voxels), np.inf)
    np.minimum.at(radii, renumbered, np.concatenate([trace.radii for trace in traces]))
    edges = np.unique(np.sort(edges, axis=1), axis=0)
    return tidied(Skeleton(index_to_nm(voxels, voxel_nm), edges, radii), voxel_nm)
