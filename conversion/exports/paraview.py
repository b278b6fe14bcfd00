"""A ParaView scene in millimetres: VTK XML files, and a Python state file that opens them."""

import json
import struct
from collections.abc import Callable, Iterable, Sequence
from html import escape
from importlib.resources import files
from pathlib import Path

import numpy as np
from isal import isal_zlib

from atlaspress.atlas.geometry import Array
from atlaspress.atlas.voxels import NM_TO_MM
from atlaspress.conversion.exports.contents import Surface, Voxels
from atlaspress.conversion.exports.streams import PIECE_BYTES, count_pieces, grid_stream, reported
from atlaspress.conversion.exports.surfaces import vertex_normals

_HEAD = (
    '<?xml version="1.0" encoding="UTF-8"?>\n'
    '<VTKFile type="{}" version="1.0" byte_order="LittleEndian" header_type="UInt64"{}>\n'
)
_APPENDED, _END = '\n<AppendedData encoding="raw">_', b"\n</AppendedData></VTKFile>\n"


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
    head = _HEAD.format("ImageData", ' compressor="vtkZLibDataCompressor"') + (
        f'<ImageData WholeExtent="{extent}" Origin="{_numbers(affine[:3, 3])}" '
        f'Spacing="{_numbers(spacing)}" Direction="{_numbers((affine[:3, :3] / spacing).flat)}">'
        f'<Piece Extent="{extent}"><PointData Scalars="values">'
        f"{_array('values', volume.dtype.name, volume.channels, 0)}</PointData></Piece></ImageData>"
    )
    count, sizes, last = count_pieces(grid), [], 0
    with path.open("wb") as file:
        table = file.write((head + _APPENDED).encode())
        file.write(bytes(8 * (3 + count)))
        for piece in reported(grid_stream(grid), advance):
            sizes.append(file.write(isal_zlib.compress(piece, 1)))
            last = len(piece) % PIECE_BYTES
        file.write(_END)
        file.seek(table)
        file.write(struct.pack(f"<{3 + count}Q", count, PIECE_BYTES, last, *sizes))


def _write_surface(path: Path, surface: Surface) -> None:
    mesh = surface.read()
    arrays: dict[str, Array] = {
        "Normals": vertex_normals(mesh),
        "color": np.tile(np.frombuffer(surface.rgb, np.uint8), (len(mesh.vertices), 1)),
        "Points": mesh.vertices.astype("<f4"),
        "connectivity": mesh.faces.astype("<i4").reshape(-1, 1),
        "offsets": 3 * np.arange(1, len(mesh.faces) + 1, dtype="<i4")[:, None],
    }
    offsets = np.cumsum([0, *(8 + array.nbytes for array in arrays.values())])
    normals, color, points, corners, ends = (
        _array(name, array.dtype.name, array.shape[1], offset)
        for (name, array), offset in zip(arrays.items(), offsets, strict=False)
    )
    head = _HEAD.format("PolyData", "") + (
        f'<PolyData><Piece NumberOfPoints="{len(mesh.vertices)}" NumberOfPolys="{len(mesh.faces)}">'
        f'<PointData Normals="Normals" Scalars="color">{normals}{color}</PointData>'
        f"<Points>{points}</Points><Polys>{corners}{ends}</Polys></Piece></PolyData>"
    )
    data = b"".join(struct.pack("<Q", a.nbytes) + a.tobytes() for a in arrays.values())
    path.write_bytes((head + _APPENDED).encode() + data + _END)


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
    return f"{_HEAD.format(tag, '')}<{tag}>\n{body}</{tag}></VTKFile>\n"


def _array(name: str, dtype: str, components: int, offset: int) -> str:
    kind = dtype.capitalize().replace("Ui", "UI")
    return (
        f'<DataArray Name="{name}" type="{kind}" NumberOfComponents="{components}" '
        f'format="appended" offset="{offset}"/>'
    )


def _numbers(values: Iterable[float]) -> str:
    return " ".join(f"{value:.12g}" for value in values)
