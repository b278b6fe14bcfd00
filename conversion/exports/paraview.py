"""A ParaView scene in millimetres: VTK XML files, and a Python state file that opens them."""

import json
import os
import struct
from base64 import b64encode
from collections.abc import Callable, Iterable, Sequence
from html import escape
from importlib.resources import files
from io import BytesIO
from pathlib import Path
from typing import BinaryIO

import numpy as np
from isal import isal_zlib

from atlaspress.atlas.geometry import Array
from atlaspress.atlas.voxels import NM_TO_MM
from atlaspress.conversion.exports.contents import Surface, Voxels, rgb_of
from atlaspress.conversion.exports.streams import (
    PIECE_BYTES,
    count_pieces,
    grid_stream,
    in_pieces,
    in_threads,
    reported,
)
from atlaspress.conversion.exports.surfaces import shaded

_HEAD = (
    '<?xml version="1.0" encoding="UTF-8"?>\n<VTKFile type="{}" version="1.0" '
    'byte_order="LittleEndian" header_type="UInt64" compressor="vtkZLibDataCompressor">\n'
)


def export_paraview(
    folder: Path,
    volumes: Sequence[Voxels],
    surfaces: Sequence[Surface],
    advance: Callable[[], None],
) -> None:
    """`scene.py` shows it all. `surfaces.vtm` and the `.vti` volumes also open on their own."""
    for voxels in volumes:
        _write_volume(folder / f"{voxels.stem}.vti", voxels, advance)
    if surfaces:
        (folder / "surfaces").mkdir()
        for surface in surfaces:
            _write_surface(folder / "surfaces" / f"{surface.stem}.vtp", surface)
            advance()
        (folder / "surfaces.vtm").write_text(_collection(surfaces), encoding="utf-8")
    listed = [
        {"name": v.layer.name, "file": f"{v.stem}.vti", "kind": v.layer.kind, "rgb": v.layer.rgb}
        for v in volumes
    ]
    (folder / "scene.json").write_text(json.dumps({"volumes": listed}, indent=1))
    (folder / "scene.py").write_bytes(files(__package__).joinpath("scene.py.txt").read_bytes())


def _write_volume(path: Path, voxels: Voxels, advance: Callable[[], None]) -> None:
    grid, volume = voxels.grid, voxels.grid.volume
    affine = NM_TO_MM @ grid.to_world_nm
    spacing = np.linalg.norm(affine[:3, :3], axis=0)
    extent = _numbers(end for side in grid.level.size_xyz for end in (0, side - 1))
    head = _HEAD.format("ImageData") + (
        f'<ImageData WholeExtent="{extent}" Origin="{_numbers(affine[:3, 3])}" '
        f'Spacing="{_numbers(spacing)}" Direction="{_numbers((affine[:3, :3] / spacing).flat)}">'
        f'<Piece Extent="{extent}"><PointData Scalars="values">'
    )
    with path.open("wb") as file:
        file.write(head.encode())
        pieces = reported(grid_stream(grid, path.parent), advance)
        _write_pieces(
            file, "values", volume.dtype.name, volume.channels, pieces, count_pieces(grid)
        )
        file.write(b"</PointData></Piece></ImageData></VTKFile>\n")


def _write_surface(path: Path, surface: Surface) -> None:
    mesh, rgb = shaded(surface), np.frombuffer(rgb_of(surface.structure), np.uint8)
    points, faces = sum(map(len, mesh.points)), sum(map(len, mesh.faces))
    with path.open("wb") as file:
        file.write(_HEAD.format("PolyData").encode())
        file.write(f'<PolyData><Piece NumberOfPoints="{points}" NumberOfPolys="{faces}">'.encode())
        file.write(b'<PointData Normals="Normals" Scalars="color">')
        _write_array(file, "Normals", mesh.normals)
        _write_array(file, "color", [np.tile(rgb, (points, 1))])
        file.write(b"</PointData><Points>")
        _write_array(file, "Points", mesh.points)
        file.write(b"</Points><Polys>")
        _write_array(file, "connectivity", [p.view("<i4").reshape(-1, 1) for p in mesh.faces])
        _write_array(file, "offsets", [np.arange(3, 3 * faces + 1, 3, dtype="<i4")[:, None]])
        file.write(b"</Polys></Piece></PolyData></VTKFile>\n")


def _write_array(file: BinaryIO, name: str, parts: Sequence[Array]) -> None:
    count = -(-sum(part.nbytes for part in parts) // PIECE_BYTES)
    pieces = in_pieces(BytesIO(part.tobytes()) for part in parts)
    _write_pieces(file, name, parts[0].dtype.name, parts[0].shape[1], pieces, count)


def _write_pieces(
    file: BinaryIO, name: str, dtype: str, components: int, pieces: Iterable[bytes], count: int
) -> None:
    """Inline, as base64: older ParaViews fail on appended data once expat is 2.6 or newer."""
    kind = dtype.capitalize().replace("Ui", "UI")
    tag = (
        f'<DataArray Name="{name}" type="{kind}" NumberOfComponents="{components}" format="binary">'
    )
    table, sizes, last, waiting = file.tell() + file.write(tag.encode()), [], 0, b""
    file.write(b64encode(bytes(8 * (3 + count))))
    packing = (in_threads if count > 1 else map)(_packed, pieces)
    for packed, size in packing:
        sizes.append(len(packed))
        last = size % PIECE_BYTES
        waiting += packed
        whole = len(waiting) // 3 * 3
        file.write(b64encode(waiting[:whole]))
        waiting = waiting[whole:]
    file.write(b64encode(waiting) + b"</DataArray>\n")
    file.seek(table)
    file.write(b64encode(struct.pack(f"<{3 + count}Q", count, PIECE_BYTES, last, *sizes)))
    file.seek(0, os.SEEK_END)


def _packed(piece: bytes) -> tuple[bytes, int]:
    return isal_zlib.compress(piece, 1), len(piece)


def _collection(surfaces: Sequence[Surface]) -> str:
    blocks: dict[str, list[str]] = {}
    for surface in surfaces:
        entries = blocks.setdefault(surface.layer.name, [])
        name = escape("".join(filter(str.isprintable, surface.structure.name)))
        entries.append(
            f'<DataSet index="{len(entries)}" name="{name}" file="surfaces/{surface.stem}.vtp"/>\n'
        )
    body = "".join(
        f'<Block index="{index}" name="{escape(layer)}">\n{"".join(entries)}</Block>\n'
        for index, (layer, entries) in enumerate(blocks.items())
    )
    tag = "vtkMultiBlockDataSet"
    return f"{_HEAD.format(tag)}<{tag}>\n{body}</{tag}></VTKFile>\n"


def _numbers(values: Iterable[float]) -> str:
    return " ".join(f"{value:.12g}" for value in values)
