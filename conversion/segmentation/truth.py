"""What has been drawn on each section: inside a structure, outside it, or not at all."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from atlaspress.atlas.errors import InputError
from atlaspress.atlas.geometry import Array
from atlaspress.conversion.fingerprints import fingerprint
from atlaspress.conversion.models.names import check_distinct, check_structure_name
from atlaspress.conversion.models.pairing import pair_files
from atlaspress.conversion.models.scans import Scan
from atlaspress.conversion.sections import Box, Section
from atlaspress.conversion.segmentation.examples import UNDRAWN
from atlaspress.conversion.series.files import is_clutter, is_image, list_files, open_image
from atlaspress.conversion.series.ids import bands_of
from atlaspress.conversion.series.truth import holds_drawings, open_truth

# Folders or classes that mark where the drawing is complete, and where it is to be passed over.
# "Region*" and "Ignore*" are two of QuPath's own classes.
_ONLY_WITHIN, _NOT_WITHIN = ("drawn", "region"), ("ignore",)

Masks = dict[Path, Section]  # by the first file of their scan


@dataclass(frozen=True)
class Drawing:
    """One structure on one section. Each of these is the union of its masks."""

    inside: tuple[Section, ...]
    only_within: tuple[Section, ...]
    not_within: tuple[Section, ...]


def open_drawings(
    sources: Sequence[Path], scans: Sequence[Scan], table: Path | str | None = None
) -> dict[str, dict[str, Drawing]]:
    """For each structure, its drawing on each of the scans that have one, by their names.

    `table` names the ids of a label volume.
    """
    by_file = {scan.files[0]: scan for scan in scans}
    drawings: dict[str, dict[str, Drawing]] = {}
    for source in sources:
        for structure, by_image in _read_source(source, list(by_file), table):
            known = drawings.setdefault(structure, {})
            for file, drawing in by_image.items():
                _check_size(drawing, by_file[file])
                if known.setdefault(by_file[file].name, drawing) is not drawing:
                    raise InputError(
                        f"'{structure}' is drawn on {file} twice, also in {source}. Keep one."
                    )
    where = " and ".join(map(str, sources))
    if not drawings:
        raise InputError(f"No structure is drawn in {where}. Give each outline a class or name.")
    if empty := [structure for structure, known in drawings.items() if not known]:
        raise InputError(f"In {where}, {empty[0]} holds no masks. Draw some, or remove its folder.")
    check_distinct(list(drawings))
    return drawings


def truth_of(drawings: Sequence[Drawing | None], scan: Scan, shape: tuple[int, int]) -> Section:
    """A channel for each structure, of `OUTSIDE`, `INSIDE` and `UNDRAWN`, at any size."""
    return _Truth(
        drawings=tuple(drawings),
        drawn_shape=scan.section.shape[:2],
        shape=(*shape, len(drawings)),
        dtype=np.dtype(np.uint8),
        stamp=fingerprint(drawings, shape),
        origin=scan.section.origin,
    )


@dataclass(frozen=True, kw_only=True)
class _Truth(Section):
    drawings: tuple[Drawing | None, ...]
    drawn_shape: tuple[int, int]

    def read_inside(self, box: Box) -> Array:
        rows, columns = (
            ((np.arange(span.start, span.stop) + 0.5) * (drawn / size)).astype(int)
            for span, drawn, size in zip(box.slices, self.drawn_shape, self.shape, strict=False)
        )
        source = Box(int(rows[0]), int(columns[0]), int(rows[-1]) + 1, int(columns[-1]) + 1)

        def union(masks: Sequence[Section]) -> Array:
            covered: Array = np.zeros(source.shape, bool)
            for mask in masks:
                covered |= mask.read(source)[..., 0] != 0
            if source.shape != box.shape:
                covered = covered[np.ix_(rows - source.top, columns - source.left)]
            return covered

        planes = np.full((len(self.drawings), *box.shape), UNDRAWN, np.uint8)
        for plane, drawing in zip(planes, self.drawings, strict=True):
            if drawing:
                known = union(drawing.only_within) if drawing.only_within else True
                np.copyto(plane, union(drawing.inside), where=known & ~union(drawing.not_within))
        return planes.transpose(1, 2, 0)


def _read_source(
    source: Path, images: Sequence[Path], table: Path | str | None
) -> Iterator[tuple[str, dict[Path, Drawing]]]:
    if not source.exists():
        raise InputError(f"There are no masks at {source}. Check its name.")
    folders = [folder for folder in _subfolders(source) if not _is_marker(folder.name)]
    shared = _markers(source, images)
    for folder in folders:
        classes = _classes(folder, images)
        outlines = [masks for name, masks in classes.items() if not _is_marker(name)]
        markers = [shared, classes, _markers(folder, images)]
        drawings = {file: _drawing(file, outlines, markers) for file in _drawn_on(classes)}
        yield check_structure_name(folder.name), drawings
    if holds_drawings(source):
        classes = _outlined(source, images, Path(table) if table else None)
        files = _drawn_on(classes)
        for name, masks in classes.items():
            if not _is_marker(name):
                yield name, {file: _drawing(file, [masks], [shared, classes]) for file in files}
    elif not folders:
        raise InputError(
            f"{source} holds no folder of masks. Make one for each structure, such as "
            f"{source / 'bone'}, and put its masks there, named as their images are."
        )


def _drawing(file: Path, outlines: Sequence[Masks], markers: Sequence[dict[str, Masks]]) -> Drawing:
    def marked(names: Sequence[str]) -> tuple[Section, ...]:
        found = (
            masks for group in markers for name, masks in group.items() if _is_marker(name, names)
        )
        return tuple(masks[file] for masks in found if file in masks)

    inside = tuple(masks[file] for masks in outlines if file in masks)
    return Drawing(inside, marked(_ONLY_WITHIN), marked(_NOT_WITHIN))


def _classes(folder: Path, images: Sequence[Path]) -> dict[str, Masks]:
    """The masks in a folder, under no name, or else its outlines by class."""
    if holds_drawings(folder):
        return _outlined(folder, images)
    pairs = pair_files(images, list_files(folder, is_image))
    return {"": {image: open_image(mask, labels=True) for image, mask in pairs.items()}}


def _outlined(source: Path, images: Sequence[Path], table: Path | None = None) -> dict[str, Masks]:
    """Masks by class. A section on which no region was outlined is drawn throughout."""
    classes = open_truth(source, images, table)
    return classes | {
        name: {file: mask for file, mask in masks.items() if any(map(np.any, bands_of(mask)))}
        for name, masks in classes.items()
        if _is_marker(name, _ONLY_WITHIN)
    }


def _markers(parent: Path, images: Sequence[Path]) -> dict[str, Masks]:
    folders = (folder for folder in _subfolders(parent) if _is_marker(folder.name))
    return {
        folder.name: {
            file: mask for m in _classes(folder, images).values() for file, mask in m.items()
        }
        for folder in folders
    }


def _drawn_on(classes: dict[str, Masks]) -> list[Path]:
    return sorted({file for masks in classes.values() for file in masks})


def _is_marker(name: str, markers: Sequence[str] = _ONLY_WITHIN + _NOT_WITHIN) -> bool:
    return name.lower().strip("*_") in markers


def _subfolders(parent: Path) -> list[Path]:
    if not parent.is_dir():
        return []
    return sorted(path for path in parent.iterdir() if path.is_dir() and not is_clutter(path))


def _check_size(drawing: Drawing, scan: Scan) -> None:
    rows, columns, _ = scan.section.shape
    for mask in (*drawing.inside, *drawing.only_within, *drawing.not_within):
        if mask.shape[:2] != (rows, columns):
            raise InputError(
                f"{mask.origin} is {mask.shape[1]} × {mask.shape[0]} pixels, but its image "
                f"{scan.files[0]} is {columns} × {rows}. Export the mask at the size of the image."
            )
