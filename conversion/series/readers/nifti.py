"""NIfTI-1 and NIfTI-2, plain or gzipped."""

from pathlib import Path
from typing import Any

import nibabel
import numpy as np

from atlaspress.conversion.series.raw import PackedVoxels, RawVoxels, inflated
from atlaspress.conversion.series.stacks import Request, SourceFile, Stack, grid_affine
from atlaspress.conversion.series.values import Rescaled
from atlaspress.conversion.series.voxels import planes_of

_UNITS_NM = {1: 1e9, 2: 1e6, 3: 1e3}  # by the low bits of xyzt_units
_LABEL_INTENTS = (1002, 1003)


def read(path: Path, request: Request) -> Stack:
    image: Any = nibabel.load(path)
    header, stored = image.header, image.dataobj
    # The file's first axis runs fastest, so the array on disk has its axes in reverse.
    shape, axes = stored.shape[::-1], "xyztc??"[: len(stored.shape)][::-1]
    dtype, colours = stored.dtype, len(stored.dtype.names or ())
    if colours:
        shape, axes, dtype = (*shape, colours), f"{axes}s", np.dtype(np.uint8)
    request = request.for_reversed_axes()
    file, offset = SourceFile.at(path), stored.offset
    voxels = RawVoxels(file=file, shape=shape, dtype=dtype, offset=offset)
    if path.suffix.lower() == ".gz":
        voxels = PackedVoxels(**vars(voxels), pieces=inflated, folder=request.unpack_into)
    else:
        voxels.checked()
    planes = planes_of(voxels, axes, request)
    if not colours and (stored.slope, stored.inter) != (1, 0):
        line, real = (float(stored.slope), float(stored.inter)), np.dtype(np.float64)
        planes = [
            Rescaled.of(plane, dtype=real, line=line, whole=request.labels) for plane in planes
        ]
    oriented = bool(header["sform_code"] or header["qform_code"])
    steps = np.diag([step or 1.0 for step in np.abs(header["pixdim"][1:4])])
    return Stack(
        planes=planes,
        affine=image.affine if oriented else grid_affine(steps),
        oriented=oriented,
        unit_nm=_UNITS_NM.get(int(header["xyzt_units"]) & 7),
        usual_unit_nm=1e6,
        rgb=colours > 0,
        alpha=colours == 4,
        labels=int(header["intent_code"]) in _LABEL_INTENTS,
    )
