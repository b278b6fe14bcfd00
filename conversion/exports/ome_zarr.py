"""OME-Zarr 0.5, with all the levels from the chosen one on.

The format holds a scale and a translation alone, so the voxels are put in the order of the world's
axes. That keeps place and handedness for every layer but an oblique one.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from atlaspress.atlas.files import write_json
from atlaspress.atlas.geometry import Array, Floats, nearest_axes
from atlaspress.atlas.precomputed import Volume
from atlaspress.atlas.voxels import NM_TO_MM, Grid
from atlaspress.conversion.blocks import cut_blocks
from atlaspress.conversion.exports.contents import Voxels, rgb_of
from atlaspress.conversion.exports.streams import in_threads

_VERSION = "0.5"
_REDUCTIONS = {
    "image": ("mean", "Each voxel is the mean of the finer ones within it."),
    "labels": ("coverage", "A voxel that is half labelled has the id of its best covered part."),
}
_CHUNKS_PER_WRITE = (4, 4, 1)
_RGB_COLORS = ("#ff0000", "#00ff00", "#0000ff")


def count_writes(voxels: Voxels) -> int:
    sizes = (np.divide(grid.level.grid_xyz, _CHUNKS_PER_WRITE) for grid in voxels.grid.levels())
    return int(sum(np.ceil(size).prod() for size in sizes))


def is_oblique(grid: Grid) -> bool:
    """Whether the export puts some voxel more than a voxel from its place."""
    axes, sides = grid.to_world_nm[:3, :3], grid.spacing_nm
    drift = (axes - nearest_axes(grid.to_world_nm)[:3, :3] * sides) * grid.level.size_xyz
    return bool(np.abs(drift).sum(axis=1).max() > sides.min())


def export_ome_zarr(voxels: Voxels, folder: Path, advance: Callable[[], None]) -> None:
    """One image or label image."""
    grids, layer = voxels.grid.levels(), voxels.layer
    several = voxels.grid.volume.channels > 1
    axes = [{"name": "c", "type": "channel"}] * several
    axes += [{"name": name, "type": "space", "unit": "micrometer"} for name in "zyx"]
    datasets = []
    for number, grid in enumerate(grids):
        _write_array(grid, folder / str(number), advance)
        affine = grid.to_world_nm @ _from_ordered(grid) / 1000
        scale, origin = np.linalg.norm(affine[:3, :3], axis=0), affine[:3, 3]
        moves = [
            {"type": "scale", "scale": [1.0] * several + scale[::-1].tolist()},
            {"type": "translation", "translation": [0.0] * several + origin[::-1].tolist()},
        ]
        datasets.append({"path": str(number), "coordinateTransformations": moves})
    kind, description = _REDUCTIONS[layer.kind]
    reduction = {"type": kind, "metadata": {"description": description}}
    pyramid = {"name": layer.name, "axes": axes, "datasets": datasets, **reduction}
    ome = {"version": _VERSION, "multiscales": [pyramid]}
    exact = NM_TO_MM @ voxels.grid.to_world_nm @ _from_ordered(voxels.grid)
    attributes = {"ome": ome | _appearance(voxels), "atlaspress": {"xyz_to_mm": exact.tolist()}}
    write_json(
        folder / "zarr.json", {"zarr_format": 3, "node_type": "group", "attributes": attributes}
    )


def _from_ordered(grid: Grid) -> Floats:
    """The 4×4 matrix from the exported x, y and z indices to the level's own."""
    matrix = nearest_axes(grid.to_world_nm).T
    matrix[:3, 3] = np.where(matrix[:3, :3].sum(axis=1) < 0, np.subtract(grid.level.size_xyz, 1), 0)
    return matrix


def _write_array(grid: Grid, folder: Path, advance: Callable[[], None]) -> None:
    matrix, several = _from_ordered(grid).astype(int), grid.volume.channels > 1
    sources = np.abs(matrix[:3, :3]).argmax(axis=0)  # the level's axis behind each exported one
    size, chunk = (np.array(xyz)[sources] for xyz in (grid.level.size_xyz, grid.level.chunk_xyz))
    array = _create_array(folder, grid.volume, size, chunk)
    flips = tuple(2 - axis for axis in range(3) if matrix[axis, :3].sum() < 0)

    def write(box: tuple[Array, Array]) -> None:
        start, stop = box
        ends = np.array([start, stop - 1]) @ matrix[:3, :3].T + matrix[:3, 3]
        block = grid.read(ends.min(axis=0), ends.max(axis=0) + 1)
        if block.view(np.uint8).max():
            ordered = np.flip(block, flips).transpose(3, *(2 - sources[::-1]))
            array[..., *map(slice, start[::-1], stop[::-1])] = ordered if several else ordered[0]

    for _ in in_threads(write, cut_blocks(0, size, chunk * np.array(_CHUNKS_PER_WRITE)[sources])):
        advance()


def _create_array(folder: Path, volume: Volume, size_xyz: Array, chunk_xyz: Array) -> Any:
    import tensorstore

    several = volume.channels > 1
    metadata = {
        "shape": [volume.channels] * several + size_xyz[::-1].tolist(),
        "chunk_grid": {
            "name": "regular",
            "configuration": {"chunk_shape": [1] * several + chunk_xyz[::-1].tolist()},
        },
        "data_type": volume.dtype.name,
        "codecs": [
            {"name": "bytes", "configuration": {"endian": "little"}},
            {"name": "zstd", "configuration": {"level": 1}},
        ],
        "dimension_names": ["c"] * several + ["z", "y", "x"],
    }
    spec = {
        "driver": "zarr3",
        "kvstore": {"driver": "file", "path": f"{folder.absolute()}/"},
        "metadata": metadata,
        "context": {"file_io_sync": False},
    }
    return tensorstore.open(spec, create=True).result()


def _appearance(voxels: Voxels) -> dict[str, Any]:
    layer = voxels.layer
    if layer.kind == "labels":
        drawn = [structure for structure in layer.structures if structure.voxels]
        colors = [{"label-value": s.id, "rgba": [*rgb_of(s), 255]} for s in drawn]
        names = [{"label-value": s.id, "name": s.name} for s in drawn]
        listed = {"colors": colors, "properties": names} if drawn else {}
        return {"image-label": {"version": _VERSION, **listed}}
    channels = [
        {
            "label": channel.name,
            "color": (_RGB_COLORS[index] if layer.rgb else channel.color)[1:].upper(),
            "active": True,
            "window": dict(
                zip(("start", "end", "min", "max"), channel.window + channel.limits, strict=True)
            ),
        }
        for index, channel in enumerate(layer.channels)
    ]
    return {"omero": {"channels": channels}}
