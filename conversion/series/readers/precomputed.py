"""Neuroglancer precomputed volumes on disk, sharded or not."""

from pathlib import Path

import numpy as np

from atlaspress.atlas.errors import InputError
from atlaspress.atlas.geometry import index_to_nm
from atlaspress.atlas.manifest import Structure
from atlaspress.conversion.series.readers.chunked import folder_stamp, open_chunked
from atlaspress.conversion.series.stacks import Request, SourceFile, Stack, grid_affine
from atlaspress.conversion.series.voxels import planes_of
from atlaspress.conversion.tables.hierarchies import read_json


def read(path: Path, request: Request) -> Stack:
    info = read_json(path / "info")
    if "scales" not in info:
        raise InputError(f"{path} holds no voxels. Give the folder of a precomputed volume.")
    finest = info["scales"][0]
    chunks = path / finest["key"]
    # tensorstore would take these for absent chunks, and give zeros.
    if not chunks.is_dir() or any(file.suffix in (".gz", ".br") for file in chunks.iterdir()):
        raise InputError(
            f"The chunks in {chunks} are missing, or end in .gz or .br, which precomputed does not "
            "provide for. Decompress them, or write the volume again with compress=False."
        )
    file, stamp = SourceFile.at(path), folder_stamp(chunks)
    voxels, *reduced = (
        open_chunked(file, {"driver": "neuroglancer_precomputed", "scale_index": n}, path, stamp)
        for n in range(len(info["scales"]))
    )
    size = np.array(finest["resolution"], float)
    return Stack(
        planes=planes_of(voxels, "xyzc", request, reduced),
        affine=grid_affine(np.diag(size), index_to_nm(finest.get("voxel_offset", (0, 0, 0)), size)),
        unit_nm=1.0,
        rgb=voxels.shape[3] == 3 and voxels.dtype == np.uint8,
        labels=info.get("type") == "segmentation",
        structures=_structures(path / info.get("segment_properties", "") / "info"),
        companions=(SourceFile.at(path / "info"),),
    )


def _structures(properties: Path) -> tuple[Structure, ...]:
    inline = read_json(properties).get("inline", {}) if properties.is_file() else {}
    names = next((p["values"] for p in inline.get("properties", ()) if p["type"] == "label"), ())
    named = zip(inline.get("ids", ()), names, strict=False)
    return tuple(Structure(id=id_, name=name) for id_, name in named if int(id_))
