"""Arrays in MATLAB files, as MATLAB shows them: rows, columns, then planes."""

import math
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import scipy.io

from atlaspress.atlas.errors import InputError, require_extra
from atlaspress.conversion.series.raw import PackedVoxels
from atlaspress.conversion.series.stacks import Request, SourceFile, Stack
from atlaspress.conversion.series.voxels import Voxels, choose_array, planes_of

_TYPES = {"double": "float64", "single": "float32", "logical": "bool"} | {
    f"{sign}int{bits}": f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)
}


def read(path: Path, request: Request) -> Stack:
    if scipy.io.matlab.matfile_version(path)[0] == 2:
        require_extra("formats", "h5py", f"Reading {path}")
        from atlaspress.conversion.series.readers.hdf5 import open_dataset

        voxels = open_dataset(path, request)[0]
    else:
        voxels = _variable(path, request)
    # Columns are stored whole, so the array on disk has MATLAB's axes in reverse.
    shape = voxels.shape[::-1]
    colour = shape[2:3] == (3,) and (len(shape) == 4 or voxels.dtype == np.uint8)
    axes = ("yxs" if colour else "yx").ljust(len(shape), "?")
    planes = planes_of(voxels, axes[::-1], request.for_reversed_axes())
    return Stack(planes=planes, rgb=colour and planes[0].shape[2] == 3)


def _variable(path: Path, request: Request) -> Voxels:
    numeric = {
        name: (shape, kind) for name, shape, kind in scipy.io.whosmat(path) if kind in _TYPES
    }
    name = choose_array(path, {n: shape for n, (shape, _) in numeric.items()}, request, "variables")
    shape, dtype = numeric[name][0], np.dtype(_TYPES[numeric[name][1]])
    return PackedVoxels(
        file=SourceFile.at(path),
        shape=tuple(shape[::-1]),
        dtype=dtype,
        key=name,
        pieces=partial(_pieces, name, dtype),
        folder=request.unpack_into,
        held_bytes=2 * math.prod(shape) * dtype.itemsize,
    )


def _pieces(name: str, dtype: np.dtype[Any], path: Path) -> Iterator[Any]:
    values = scipy.io.loadmat(path, variable_names=[name])[name]
    if np.iscomplexobj(values):
        raise InputError(f"'{name}' in {path} is complex. Save abs({name}) instead.")
    yield from (np.ascontiguousarray(plane, dtype) for plane in values.T)
