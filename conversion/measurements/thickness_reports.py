"""Local thickness as a table, box plots by region, a picture of one plane, and a NIfTI map."""

import io
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from atlaspress.atlas.errors import InputError
from atlaspress.atlas.folder import AtlasFolder
from atlaspress.atlas.geometry import Array
from atlaspress.atlas.hierarchy import families, select_structures, structures_by_layer
from atlaspress.atlas.manifest import Layer, Structure
from atlaspress.atlas.voxels import Grid, as_xyz, section_numbers_of
from atlaspress.conversion.exports.nifti import write_nifti
from atlaspress.conversion.exports.streams import voxel_stream
from atlaspress.conversion.measurements import spreads
from atlaspress.conversion.measurements.results import Download, Plot, Result, Table, rounded
from atlaspress.conversion.measurements.settings import Thickness
from atlaspress.conversion.measurements.thickness import WHOLE, Block, Survey, measure_thickness
from atlaspress.conversion.reports import plots
from atlaspress.conversion.workshop import Workshop

_PICTURE_SIDE, _KEY_HEIGHT = 900, 64
_PLACE_COLUMNS = ("name", "layer", "id", "structure", "region")


def thickness_reports(
    atlas: AtlasFolder, wanted: Mapping[str, Thickness], scratch: Path, workshop: Workshop
) -> Iterator[Result]:
    """The plots and maps of each, and one table of them all."""
    rows: list[tuple[object, ...]] = []
    for number, (name, settings) in enumerate(wanted.items(), 1):
        layer, structures = _in_one_layer(atlas, name, settings.layer)
        if layer.meshes is None:
            workshop.say(f"'{layer.name}' is empty, so the thickness '{name}' is not measured.")
            continue
        regions = _in_one_layer(atlas, name, settings.regions) if settings.regions else None
        survey = _survey(atlas, layer, structures, regions[0] if regions else None, settings)
        survey, blocks = measure_thickness(survey, f"Thickness: {name}", workshop)
        if not any(block.spreads for block in blocks):
            workshop.say(f"'{name}' is too thin for its extent, so its thickness is not measured.")
            continue
        pixel_um, boxes = rounded(survey.grid.spacing_nm.min() / 1000), []
        for structure, region, spread in _grouped(blocks, structures, regions):
            summary = spreads.summary_um(spread)
            boxes.append(plots.Marks.of(structure, summary, region))
            where = name, layer.name, structure.id, structure.name, region
            rows.append((*where, *summary, spread.total(), pixel_um))
        stem, title = f"thickness-{number}", f"Local thickness: {name}"
        yield Plot(f"{stem}.svg", title, spreads.WHISKERS, spreads.box_plots(boxes, "Thickness"))
        picture = _picture(_fullest_plane(survey, blocks))
        yield Plot(f"{stem}.png", title, "The plane that holds most of it.", picture)
        _write_map(survey, blocks, scratch / f"{stem}.nii.gz")
        yield Download(f"{stem}.nii.gz", title, "The whole map, in µm.", scratch / f"{stem}.nii.gz")
    if rows:
        header = (*_PLACE_COLUMNS, *spreads.COLUMNS, "voxels", "pixel_um")
        note = "The diameter of the largest sphere, or disk, that fits at each voxel."
        yield Table("thickness.csv", "Local thickness", note, header, rows)


def _in_one_layer(atlas: AtlasFolder, name: str, wanted: str) -> tuple[Layer, list[Structure]]:
    chosen = select_structures(structures_by_layer(atlas.manifest), wanted)
    if len(names := sorted({layer for layer, _ in chosen})) > 1:
        raise InputError(
            f"The thickness '{name}' needs one layer, not '{wanted}'. "
            f"Name one of: {', '.join(names)}."
        )
    return atlas.layer(names[0]), [structure for _, structure in chosen]


def _survey(
    atlas: AtlasFolder,
    layer: Layer,
    structures: Sequence[Structure],
    regions: Layer | None,
    settings: Thickness,
) -> Survey:
    if len(structures) == 1:
        drawn, head = {s.id for s in layer.structures if s.voxels}, structures[0].id
        members = {head: sorted(drawn.intersection(families(layer.structures)[head]))}
    else:
        members = {structure.id: [structure.id] for structure in structures if structure.voxels}
    corners = np.array([structure.bounds_nm for structure in structures]).reshape(-1, 3)
    return Survey(
        grid=Grid.of(atlas, layer),
        members=members,
        bounds_nm=np.array([corners.min(axis=0), corners.max(axis=0)]),
        regions=Grid.of(atlas, regions) if regions else None,
        in_plane=settings.in_plane,
        skipped_planes=list(map(section_numbers_of(atlas, layer).index, layer.missing_sections)),
    )


def _grouped(
    blocks: Sequence[Block],
    structures: Sequence[Structure],
    regions: tuple[Layer, list[Structure]] | None,
) -> Iterator[tuple[Structure, str, spreads.Spread]]:
    totals: dict[tuple[int, int], spreads.Spread] = defaultdict(Counter)
    for block in blocks:
        for key, spread in block.spreads.items():
            totals[key].update(spread)
    groups = [("", [WHOLE])]
    if regions:
        members = families(regions[0].structures)
        groups += [(region.name, members[region.id]) for region in regions[1]]
    for structure in structures:
        for name, ids in groups:
            found = (totals[structure.id, id_] for id_ in ids if (structure.id, id_) in totals)
            if spread := sum(found, Counter[int]()):
                yield structure, name, spread


def _write_map(survey: Survey, blocks: Sequence[Block], path: Path) -> None:
    (low, high), affine = survey.box, survey.grid.to_world_nm.copy()
    affine[:3, 3] += affine[:3, :3] @ low
    tiles = ((block.start - low, block.read_um()) for block in blocks)
    stream = voxel_stream(tiles, high - low, path.parent)
    write_nifti(path, stream, as_xyz(high - low), np.dtype(np.float32), affine)


def _fullest_plane(survey: Survey, blocks: Sequence[Block]) -> Array:
    """On square pixels, which number `_PICTURE_SIDE` along its longer side."""
    (low, high), voxels = survey.box, np.zeros(survey.box[1][2])
    for block in blocks:
        voxels[block.start[2] : block.stop[2]] += block.plane_voxels
    z, sides = voxels.argmax(), ((high - low) * survey.grid.spacing_nm)[:2]
    pixels = np.maximum(1, sides * _PICTURE_SIDE / sides.max()).astype(int)
    xs, ys = (
        low[axis] + ((np.arange(count) + 0.5) * (high - low)[axis] / count).astype(int)
        for axis, count in enumerate(pixels)
    )
    plane = np.zeros(pixels[::-1], np.float32)
    for block in (
        block for block in blocks if block.spreads and block.start[2] <= z < block.stop[2]
    ):
        (x0, y0, z0), (x1, y1, _) = block.start, block.stop
        rows, columns = (
            slice(*np.searchsorted(ys, (y0, y1))),
            slice(*np.searchsorted(xs, (x0, x1))),
        )
        plane[rows, columns] = block.read_um()[z - z0][np.ix_(ys[rows] - y0, xs[columns] - x0)]
    return plane


def _picture(plane: Array) -> bytes:
    import cv2
    from PIL import Image, ImageDraw, ImageFont

    (height, width), top = plane.shape, float(plane.max()) or 1
    shares = np.full((height + _KEY_HEIGHT, _PICTURE_SIDE), -1.0)
    left = (_PICTURE_SIDE - width) // 2
    shares[:height, left : left + width] = np.where(plane > 0, plane / top, -1)
    shares[height + 14 : height + 30] = np.linspace(0, 1, _PICTURE_SIDE)
    colors = cv2.applyColorMap((255 * shares.clip(0)).astype(np.uint8), cv2.COLORMAP_VIRIDIS)
    picture = Image.fromarray(np.where(shares[..., None] < 0, np.uint8(255), colors[..., ::-1]))
    pen, font = ImageDraw.Draw(picture), ImageFont.load_default(22)
    for share, anchor in ((0, "la"), (0.5, "ma"), (1, "ra")):
        text = f"{rounded(share * top, 3):,g} microns"
        pen.text((share * _PICTURE_SIDE, height + 34), text, "#333", font, anchor)
    picture.save(encoded := io.BytesIO(), "PNG")
    return encoded.getvalue()
