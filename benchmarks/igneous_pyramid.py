"""The peer: sections uploaded with cloud-volume in aligned slabs, then downsampled by igneous.

Both steps use every core. The arguments are the folder of sections, the output, and its type.
"""

import os
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import igneous.task_creation as tasks
import numpy as np
import tifffile
from cloudvolume import CloudVolume
from taskqueue import LocalTaskQueue

CHUNK_XYZ = (128, 128, 16)
VOXEL_SIZE_NM = (1000, 1000, 10_000)
CORES = os.cpu_count() or 1


def write_pyramid(sections: Path, out: Path, kind: str) -> str:
    """Gives the volume's address."""
    files, address = sorted(sections.glob("*.tif")), f"file://{out}"
    first = np.atleast_3d(tifffile.imread(files[0]))
    rows, columns, channels = first.shape
    size = columns, rows, len(files)
    info = CloudVolume.create_new_info(
        channels,
        kind,
        first.dtype.name,
        "raw",
        VOXEL_SIZE_NM,
        (0, 0, 0),
        size,
        chunk_size=CHUNK_XYZ,
    )
    CloudVolume(address, info=info).commit_info()
    with ProcessPoolExecutor(CORES) as pool:
        list(pool.map(partial(_upload, address, files), range(0, len(files), CHUNK_XYZ[2])))
    queue = LocalTaskQueue(parallel=CORES, progress=False)
    queue.insert(
        tasks.create_downsampling_tasks(
            address, num_mips=4, fill_missing=True, delete_black_uploads=True, compress="gzip"
        )
    )
    queue.execute()
    return address


def _upload(address: str, files: list[Path], z: int) -> None:
    slab = np.array([np.atleast_3d(tifffile.imread(f)) for f in files[z : z + CHUNK_XYZ[2]]])
    volume = CloudVolume(address, compress="gzip", delete_black_uploads=True, progress=False)
    volume[:, :, z : z + len(slab)] = slab.transpose(2, 1, 0, 3)


if __name__ == "__main__":
    write_pyramid(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3])
