"""Nikon ND2."""

import math
from dataclasses import dataclass
from pathlib import Path

import nd2
import numpy as np

from atlaspress.atlas.geometry import Array
from atlaspress.conversion.series.stacks import Request, SourceFile, Stack
from atlaspress.conversion.series.voxels import Index, Voxels, planes_of


@dataclass(frozen=True, kw_only=True)
class _Frames(Voxels):
    loops: int  # the leading axes, which count frames

    def read(self, index: Index) -> Array:
        outer, within = self.shape[: self.loops], self.shape[self.loops :]
        numbers = np.arange(math.prod(outer)).reshape(outer)[index[: self.loops]]
        # Uncompressed frames are mapped, not read, and only until the file is closed.
        with nd2.ND2File(self.file.path) as file:
            frames = (file.read_frame(int(n)).reshape(within) for n in np.ravel(numbers))
            order = -1 if file.is_rgb else 1  # colours are stored blue first
            block = np.stack([frame[..., ::order][index[self.loops :]] for frame in frames])
        return block.reshape([part.stop - part.start for part in index])


def read(path: Path, request: Request) -> Stack:
    with nd2.ND2File(path) as file:
        axes = "".join(axis.lower() if axis in "TPZCYXS" else "?" for axis in file.sizes)
        loops = sum(axis not in "cyxs" for axis in axes)
        voxels = _Frames(file=SourceFile.at(path), shape=file.shape, dtype=file.dtype, loops=loops)
        channels = [] if file.is_legacy else file.metadata.channels or []
        known = channels[0].volume.axesCalibrated if channels else (False,) * 3
        size, colour = file.voxel_size(), file.is_rgb
    planes = planes_of(voxels, axes, request)
    stack = Stack(
        planes=planes,
        pixel_size=(size.x, size.y) if known[0] and known[1] else None,
        spacing=size.z if known[2] else None,
        unit_nm=1e3,
        rgb=colour and planes[0].shape[2] == 3,
    )
    return stack.named([channel.channel.name for channel in channels])
