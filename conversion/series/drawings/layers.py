"""A layer of labels from files of outlines, on the images that they were drawn on."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from atlaspress.atlas.errors import InputError
from atlaspress.atlas.manifest import Structure
from atlaspress.conversion.fingerprints import fingerprint
from atlaspress.conversion.sections import Section, Series
from atlaspress.conversion.series.contents import order_of
from atlaspress.conversion.series.drawings.files import read_outlines
from atlaspress.conversion.series.drawings.outlines import DrawnSection, Outline, structures_overlap
from atlaspress.conversion.series.settings import GeometrySettings, SourceSettings
from atlaspress.conversion.series.stacks import UnstatedError
from atlaspress.conversion.series.voxels import MAX_PLANES
from atlaspress.conversion.tables.structures import distinct_names
from atlaspress.conversion.tasks import Task
from atlaspress.conversion.workshop import Workshop

MAX_OVERLAPPING = 200  # each becomes a layer


@dataclass(frozen=True)
class Drawing:
    """What was drawn on one section."""

    file: Path
    outlines: Sequence[Outline]

    def filled(self, shape: Sequence[int], ids: Mapping[str, int]) -> DrawnSection:
        """The outlines whose names have ids, on a picture of this shape."""
        kept = tuple(outline for outline in self.outlines if outline.name in ids)
        values = tuple(ids[outline.name] for outline in kept)
        dtype = np.min_scalar_type(max(ids.values(), default=1))
        return DrawnSection(
            shape=(shape[0], shape[1], 1),
            dtype=dtype,
            stamp=fingerprint([outline.rings for outline in kept], values, shape[:2], dtype),
            origin=str(self.file),
            outlines=kept,
            ids=values,
        )

    def check_fit(self, image: Section) -> None:
        """Stop if it was plainly drawn on a larger picture."""
        for box in (outline.box for outline in self.outlines):
            beyond = box.bottom > 1.5 * image.shape[0] or box.right > 1.5 * image.shape[1]
            if beyond or (0 in box.clipped(image.box).shape and 0 not in box.shape):
                raise InputError(
                    f"{self.file} has an outline that reaches ({box.right}, {box.bottom}), far "
                    f"outside the {image.shape[1]} × {image.shape[0]} pixels of {image.origin}. If "
                    "it was drawn at another scale, give its layer that `pixel_size`."
                )


def drawn_series(
    name: str,
    files: Sequence[Path],
    layer: SourceSettings,
    defaults: GeometrySettings,
    images: Sequence[Series],
    table: Sequence[Structure],
) -> Series:
    """The outlines as one series of ids, where later ones cover earlier."""
    host = next((s for s in images if s.voxel_to_world_nm is None), images[0] if images else None)
    drawings = _by_section(files, layer, defaults, host, name)
    structures, ids = _structures(files[0], drawings, table)
    if host is None:
        series = _on_blank_sheets(name, files[0], drawings, layer, defaults)
        shapes = dict.fromkeys(drawings, _extent(drawings))
    else:
        scale = np.divide(layer.pixel_size or host.pixel_size_nm, host.pixel_size_nm).tolist()
        drawings = {n: _on_image(drawing, n, host, scale) for n, drawing in drawings.items()}
        shapes = {
            n: host.sections[n].shape[:2] if n in host.sections else host.shape for n in drawings
        }
        series = replace(host, name=name, rgb=False, channel_names=())
    sections = {n: drawing.filled(shapes[n], ids) for n, drawing in drawings.items()}
    return replace(series, sections=sections, labels=True, structures=structures)


def without_overlaps(series: Series, workshop: Workshop) -> list[Series]:
    """The series itself, or else a mask for each structure, so that none covers another."""
    sections = {n: s for n, s in series.sections.items() if isinstance(s, DrawnSection)}
    used = {id_ for section in sections.values() for id_ in section.ids}
    folder = workshop.folder("overlaps", series)
    check = Task(partial(any, map(structures_overlap, sections.values())), folder / "found")
    if len(used) < 2 or not check():
        return [series]
    structures = [structure for structure in series.structures if structure.id in used]
    if len(structures) > MAX_OVERLAPPING:
        raise InputError(
            f"{series.first.origin} and its fellows name {len(structures)} structures, and some "
            f"overlap; the limit is then {MAX_OVERLAPPING}. Give the outlines classes or groups."
        )
    return [
        replace(
            series,
            name=f"{series.name}/{name}",
            sections={n: _mask(section, structure.id) for n, section in sections.items()},
            structures=(structure.model_copy(update={"id": 1, "parent": None}),),
        )
        for name, structure in zip(distinct_names(structures), structures, strict=True)
    ]


def read_drawing(file: Path, unnamed: str) -> Drawing:
    """A file's outlines, with `unnamed` as the name of those that have none."""
    return Drawing(file, [replace(o, name=o.name or unnamed) for o in read_outlines(file)])


def by_plane(drawing: Drawing, count: int) -> list[Drawing]:
    """A drawing that was made on a stack, plane by plane."""
    planes: list[list[Outline]] = [[] for _ in range(count)]
    for outline in drawing.outlines:
        if not 0 <= (outline.plane or 0) < count:
            raise InputError(
                f"{drawing.file} has an outline on plane {(outline.plane or 0) + 1}, but its "
                f"images have {count}. Check that they belong together."
            )
        planes[outline.plane or 0].append(outline)
    return [Drawing(drawing.file, outlines) for outlines in planes]


def spans_stack(drawing: Drawing) -> bool:
    """Whether a lone file of outlines is for a whole stack, not for one numbered section."""
    planes = {outline.plane for outline in drawing.outlines}
    return len(planes) > 1 or (planes != {None} and not re.search(r"\d", drawing.file.stem))


def _by_section(
    files: Sequence[Path],
    layer: SourceSettings,
    defaults: GeometrySettings,
    host: Series | None,
    name: str,
) -> dict[int, Drawing]:
    if len(files) == 1:
        drawing = read_drawing(files[0], name)
        if host and len(host.sections) == 1:
            return dict.fromkeys(host.sections, drawing)
        if spans_stack(drawing):
            count = 1 + max((outline.plane or 0 for outline in drawing.outlines), default=0)
            numbers = list(host.sections if host else range(min(count, MAX_PLANES)))
            return dict(zip(numbers, by_plane(drawing, len(numbers)), strict=True))
        if host and not re.search(r"\d", files[0].stem):
            raise InputError(
                f"Nothing says which section {files[0]} was drawn on. Put its number in the name."
            )
    return {n: read_drawing(f, name) for n, f in order_of(files, layer, defaults).files.items()}


def _structures(
    file: Path, drawings: Mapping[int, Drawing], table: Sequence[Structure]
) -> tuple[tuple[Structure, ...], dict[str, int]]:
    """All structures, and the id for each outline's name: the table's, or else the next free."""
    colors: dict[str, str | None] = {}
    for outline in (outline for drawing in drawings.values() for outline in drawing.outlines):
        colors[outline.name] = colors.get(outline.name) or outline.color
    if not colors:
        raise InputError(f"{file} has no outline of an area. Draw one, or remove the layer.")
    known = {key.casefold(): s for s in table for key in (s.acronym, s.name)}
    structures = {structure.id: structure for structure in table}
    ids = {}
    for name in sorted(colors):
        fresh = Structure(id=1 + max(structures, default=0), name=name)
        found = known.setdefault(name.casefold(), fresh)
        ids[name] = found.id
        structures[found.id] = found.model_copy(update={"color": found.color or colors[name]})
    return tuple(structures.values()), ids


def _on_image(drawing: Drawing, number: int, host: Series, scale: Sequence[float]) -> Drawing:
    low, high = min(host.sections), max(host.sections)
    if not low <= number <= high:
        raise InputError(
            f"{drawing.file} is section {number}, but the sections of '{host.name}' run from "
            f"{low} to {high}. Number each file as its image is."
        )
    scaled = Drawing(drawing.file, [outline.scaled(scale) for outline in drawing.outlines])
    if number in host.sections:
        scaled.check_fit(host.sections[number])
    return scaled


def _extent(drawings: Mapping[int, Drawing]) -> tuple[int, int]:
    boxes = [outline.box for drawing in drawings.values() for outline in drawing.outlines]
    return max(1, *(box.bottom for box in boxes)), max(1, *(box.right for box in boxes))


def _on_blank_sheets(
    name: str,
    file: Path,
    drawings: Mapping[int, Drawing],
    layer: SourceSettings,
    defaults: GeometrySettings,
) -> Series:
    size, spacing = layer.pixel_size or defaults.pixel_size, layer.spacing or defaults.spacing
    if size is None:
        problem = f"{file} does not state the size of the pixels that it was drawn on."
        raise UnstatedError(problem, "pixel_size", "2 um", name)
    if spacing is None and len(drawings) > 1:
        problem = f"Nothing says how far apart {file} and the next drawing are."
        raise UnstatedError(problem, "spacing", "20 um", name)
    return Series(name=name, sections={}, pixel_size_nm=size, spacing_nm=spacing or max(size))


def _mask(section: DrawnSection, id_: int) -> DrawnSection:
    outlines = [o for o, own in zip(section.outlines, section.ids, strict=True) if own == id_]
    ones = {outline.name: 1 for outline in outlines}
    return Drawing(Path(section.origin), outlines).filled(section.shape, ones)
