"""Datasets in HDF5 files, with the sizes and axes that Fiji and ilastik add."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from atlaspress.atlas.geometry import Array
from atlaspress.conversion.series.stacks import Request, SourceFile, Stack
from atlaspress.conversion.series.voxels import Index, Voxels, choose_array, planes_of, usual_axes


@dataclass(frozen=True, kw_only=True)
class _Dataset(Voxels):
    def read(self, index: Index) -> Array:
        with h5py.File(self.file.path, locking=False) as file:
            return np.asarray(file[self.key][index])


def read(path: Path, request: Request) -> Stack:
    voxels, attributes = open_dataset(path, request)
    axes = _axes(attributes, voxels.shape)
    planes = planes_of(voxels, axes, request)
    *spacing, y, x = np.ravel(attributes.get("element_size_um", (0, 0))).tolist()
    return Stack(
        planes=planes,
        pixel_size=(x, y) if x > 0 and y > 0 else None,
        spacing=spacing[-1] or None if spacing else None,
        unit_nm=1e3,
        rgb=axes[-1] == "s" and planes[0].shape[2] == 3 and voxels.dtype == np.uint8,
    )


def open_dataset(path: Path, request: Request) -> tuple[Voxels, dict[str, Any]]:
    """The wanted dataset, and its attributes."""
    shapes: dict[str, tuple[int, ...]] = {}

    def note(name: str, item: Any) -> None:
        numeric = isinstance(item, h5py.Dataset) and item.dtype.kind in "buif" and item.shape
        if numeric and not name.startswith("#"):  # MATLAB's own bookkeeping
            shapes[name] = item.shape

    with h5py.File(path, locking=False) as file:
        file.visititems(note)
        name = choose_array(path, shapes, request, "datasets")
        data = file[name]
        voxels = _Dataset(
            file=SourceFile.at(path),
            shape=data.shape,
            dtype=data.dtype,
            key=name,
            chunks=data.chunks or (),
        )
        wanted = ("element_size_um", "axistags", "DIMENSION_LABELS")
        return voxels, {key: data.attrs[key] for key in wanted if key in data.attrs}


def _axes(attributes: dict[str, Any], shape: tuple[int, ...]) -> str:
    names = list(attributes.get("DIMENSION_LABELS", ()))
    if "axistags" in attributes:
        names = [axis["key"] for axis in json.loads(attributes["axistags"])["axes"]]
    letters = "".join((n.decode() if isinstance(n, bytes) else n).lower() for n in names)
    stated = len(letters) == len(shape) and {"x", "y"} <= set(letters) <= set("tczyx")
    return letters if stated else usual_axes(shape)
