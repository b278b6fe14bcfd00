"""Builds an atlas on a SLURM cluster. Needs the extra `cluster`.

Run it on a login node, in a folder that the compute nodes share, after filling in your queue.
"""

from dask_jobqueue import SLURMCluster

import atlaspress

if __name__ == "__main__":
    with SLURMCluster(
        queue="normal",
        cores=16,
        processes=16,  # one task at a time in each worker
        memory="32GB",
        walltime="08:00:00",
        job_script_prologue=["export OMP_NUM_THREADS=1 OPENCV_FOR_THREADS_NUM=1"],
    ) as cluster:
        cluster.scale(jobs=4)
        atlaspress.build("atlas.toml", "atlas", scheduler=cluster.scheduler_address, memory="1.5GB")
