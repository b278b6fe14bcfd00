"""Drawings and label volumes as training truth: a mask for each structure on each image."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from atlaspress.atlas.errors import InputError
from atlaspress.atlas.manifest import Structure
from atlaspress.conversion.sections import Section
from atlaspress.conversion.series.drawings.files import is_drawing
from atlaspress.conversion.series.drawings.layers import (
    Drawing,
    by_plane,
    read_drawing,
    spans_stack,
)
from atlaspress.conversion.series.files import is_image, list_files, open_image, stem_of
from atlaspress.conversion.series.formats import open_stack
from atlaspress.conversion.series.ids import bands_of
from atlaspress.conversion.series.numbering import number_files, planes_by_number
from atlaspress.conversion.series.stacks import Request
from atlaspress.conversion.series.values import checked_ids, mask_of
from atlaspress.conversion.tables.structures import distinct_names, read_structures

Truth = dict[str, dict[Path, Section]]


def holds_drawings(masks: Path) -> bool:
    """Whether `masks` is files of outlines or one volume of labels, rather than mask pictures."""
    return (masks.is_file() and is_image(masks)) or any(
        map(is_drawing, list_files(masks, is_drawing))
    )


def open_truth(masks: Path, images: Sequence[Path], table: Path | None = None) -> Truth:
    """For each structure, a 0/1 mask on each image that was drawn on. Names can be folders'.

    A plane of a volume that has no label at all was not drawn on. Where a table or the volume
    names ids, the others are left out.
    """
    files = [file for file in list_files(masks, is_drawing) if is_drawing(file)]
    if not files:
        return _from_volume(masks, images, read_structures(table) if table else ())
    drawings = _on_images(
        files, images, masks.stem if masks.is_file() or masks.is_dir() else "drawing"
    )
    shapes = {}
    for image, drawing in drawings.items():
        section = open_image(image)
        drawing.check_fit(section)
        shapes[image] = section.shape
    spellings: dict[str, dict[str, int]] = {}
    for name in sorted({o.name for drawing in drawings.values() for o in drawing.outlines}):
        spellings.setdefault(name.casefold(), {})[name] = 1
    structures = [Structure(id=1, name=next(iter(ids))) for ids in spellings.values()]
    return {
        name: {image: drawing.filled(shapes[image], ids) for image, drawing in drawings.items()}
        for name, ids in zip(distinct_names(structures), spellings.values(), strict=True)
    }


def _on_images(files: Sequence[Path], images: Sequence[Path], unnamed: str) -> dict[Path, Drawing]:
    """Each drawing's image: the one with its name, or else the one with its number."""
    drawings = {file: read_drawing(file, unnamed) for file in files}
    named = {key.casefold(): image for image in images for key in (stem_of(image), image.name)}
    if all(stem_of(file).casefold() in named for file in files):
        return {named[stem_of(file).casefold()]: drawing for file, drawing in drawings.items()}
    numbered = number_files(images)
    if len(files) == 1 and len(images) == 1:
        return {images[0]: drawings[files[0]]}
    if len(files) == 1 and spans_stack(drawings[files[0]]):
        planes = zip(numbered.values(), by_plane(drawings[files[0]], len(images)), strict=True)
        return {image: drawing for image, drawing in planes if drawing.outlines}
    paired = {}
    for number, file in number_files(files).items():
        if number not in numbered:
            raise InputError(f"No image has the name or number of {file}. Name it as its image.")
        paired[numbered[number]] = drawings[file]
    return paired


def _from_volume(path: Path, images: Sequence[Path], table: Sequence[Structure]) -> Truth:
    stack = open_stack(path, Request(labels=True))
    planes = _planes_on_images(path, stack.planes, images)
    present = {image: _ids_in(plane, bool(stack.overlapping)) for image, plane in planes.items()}
    ids = set[int]().union(*present.values())
    structures, places = list(stack.structures), list(stack.overlapping)
    if not places:
        named = {structure.id: structure for structure in (*stack.structures, *table)}
        named = named or {id_: Structure(id=id_, name=f"label {id_}") for id_ in sorted(ids)}
        structures = [structure for id_, structure in named.items() if id_ in ids]
        places = [(0, structure.id) for structure in structures]
    return {
        name: {image: mask_of(plane, *place) for image, plane in planes.items() if present[image]}
        for name, place in zip(distinct_names(structures), places, strict=True)
    }


def _planes_on_images(
    path: Path, planes: Sequence[Section], images: Sequence[Path]
) -> Mapping[Path, Section]:
    numbered = number_files(images)
    placed = planes_by_number(planes, list(numbered))
    if placed is None:
        raise InputError(
            f"{path} has {len(planes)} planes, which do not fit the {len(images)} images in "
            f"{images[0].parent}. Give all the sections that it was drawn on."
        )
    for image in images:
        rows, columns, _ = open_image(image).shape
        if (rows, columns) != planes[0].shape[:2]:
            raise InputError(
                f"{path} has planes of {planes[0].shape[1]} × {planes[0].shape[0]} pixels, but "
                f"{image} has {columns} × {rows}. Check that they belong together."
            )
    return {image: placed[number] for number, image in numbered.items()}


def _ids_in(plane: Section, layered: bool) -> set[int]:
    bands = (band if layered else checked_ids(band, plane.origin) for band in bands_of(plane))
    return {int(id_) for band in bands for id_ in np.unique(band[band != 0])}
