"""The peer: igneous's label pyramid, then its meshes at the level nearest to isotropy.

The arguments are the folder of sections, the output, and the format: "draco" (sharded, as ours) or
"legacy" (a file for each fragment, which spares it the merging).
"""

import sys
from pathlib import Path

import igneous.task_creation as tasks
from taskqueue import LocalTaskQueue

from benchmarks.igneous_pyramid import CORES, VOXEL_SIZE_NM, write_pyramid

MIP = 3
TASK_XYZ = (136, 256, 256)  # halves the level, so that two cores have equal work
ERROR_NM = VOXEL_SIZE_NM[2]  # its default is one section, for the 40 nm sections it was made for


def write_meshes(address: str, *, sharded: bool) -> None:
    queue = LocalTaskQueue(parallel=CORES, progress=False)
    queue.insert(
        tasks.create_meshing_tasks(
            address,
            MIP,
            shape=TASK_XYZ,
            max_simplification_error=ERROR_NM,
            fill_missing=True,
            sharded=sharded,
            spatial_index=sharded,
        )
    )
    queue.execute()
    if sharded:
        merges = tasks.create_sharded_multires_mesh_tasks(address, min_shards=CORES, progress=False)
    else:
        merges = tasks.create_mesh_manifest_tasks(address)
    queue = LocalTaskQueue(parallel=CORES if sharded else 1, progress=False)
    queue.insert(merges)
    queue.execute()


if __name__ == "__main__":
    volume = write_pyramid(Path(sys.argv[1]), Path(sys.argv[2]), "segmentation")
    write_meshes(volume, sharded=sys.argv[3] == "draco")
