"""NIfTI volumes in millimetres, with label descriptions for ITK-SNAP."""

import io
import re
from collections.abc import Callable, Iterable, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from isal import igzip_threaded

from atlaspress.atlas.geometry import Floats
from atlaspress.atlas.manifest import Layer
from atlaspress.atlas.voxels import NM_TO_MM
from atlaspress.conversion.exports.contents import Voxels, rgb_of
from atlaspress.conversion.exports.streams import THREADS, grid_stream, reported

_LONGEST_NIFTI1_SIDE = 32767
_RGB = np.dtype([("R", "u1"), ("G", "u1"), ("B", "u1")])


def export_nifti(voxels: Voxels, path: Path, advance: Callable[[], None]) -> None:
    """Colour images are RGB24. Other channels lie along the fifth axis: the fourth is time."""
    grid, channels = voxels.grid, voxels.grid.volume.channels
    shape, dtype = list(grid.level.size_xyz), grid.volume.dtype
    if voxels.layer.rgb and dtype == np.uint8:
        pieces, dtype = grid_stream(grid, path.parent), _RGB
    else:
        pieces = chain.from_iterable(grid_stream(grid, path.parent, c) for c in range(channels))
        shape += [1, channels] * (channels > 1)
    labels = voxels.layer.kind == "labels"
    write_nifti(path, reported(pieces, advance), shape, dtype, grid.to_world_nm, labels=labels)


def write_nifti(
    path: Path,
    pieces: Iterable[bytes],
    shape: Sequence[int],
    dtype: np.dtype[Any],
    to_world_nm: Floats,
    *,
    labels: bool = False,
) -> None:
    """Compressed if the name ends in .gz."""
    import nibabel

    kind: Any = nibabel.Nifti1Header if max(shape) <= _LONGEST_NIFTI1_SIDE else nibabel.Nifti2Header
    header, affine = kind(endianness="<"), NM_TO_MM @ to_world_nm
    header.set_data_shape(shape)
    header.set_data_dtype(dtype)
    header.set_xyzt_units("mm")
    header.set_intent("label" if labels else "vector" if len(shape) > 3 else "none")
    header.set_sform(affine, "aligned")
    directions = affine[:3, :3] / np.linalg.norm(affine[:3, :3], axis=0)
    square = np.allclose(directions.T @ directions, np.eye(3), atol=1e-4)
    header.set_qform(affine, "aligned" if square else "unknown")  # a qform cannot hold a shear
    gzip_open: Any = igzip_threaded.open
    packed = path.suffix.lower() == ".gz"
    with gzip_open(path, "wb", 1, threads=THREADS) if packed else path.open("wb") as file:
        head = io.BytesIO()  # nibabel asks a file for its position, which the compressor lacks
        header.write_to(head)
        file.writelines(chain([head.getvalue()], pieces))


def write_label_descriptions(path: Path, layer: Layer) -> None:
    """The file that ITK-SNAP imports under Segmentation, Import Label Descriptions."""
    lines = ["# ITK-SnAP Label Description File", '0 0 0 0 0 0 0 "Clear Label"']
    for structure in layer.structures:
        if structure.voxels:
            name = re.sub(r"\s", " ", structure.name.replace('"', "'"))
            lines.append(f'{structure.id} {" ".join(map(str, rgb_of(structure)))} 1 1 1 "{name}"')
    path.write_text("\n".join(lines) + "\n", encoding="utf-8")
