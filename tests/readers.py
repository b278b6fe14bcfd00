"""Other people's readers of precomputed volumes. Each gives (z, y, x, channel)."""

import numpy as np


def read_with_tensorstore(folder, level=0):
    import tensorstore

    spec = {
        "driver": "neuroglancer_precomputed",
        "kvstore": {"driver": "file", "path": f"{folder}/"},
        "scale_index": level,
    }
    return tensorstore.open(spec).result().read().result().transpose(2, 1, 0, 3)


def read_with_cloud_volume(folder, level=0):
    from cloudvolume import CloudVolume

    volume = CloudVolume(f"precomputed://file://{folder}", mip=level, fill_missing=True)
    return np.asarray(volume[:, :, :]).transpose(2, 1, 0, 3)
