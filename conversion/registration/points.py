"""Moves a table of points between the sections as scanned and the atlas."""

from collections import defaultdict
from pathlib import Path

import numpy as np

from atlaspress.atlas.errors import InputError
from atlaspress.atlas.files import replacing
from atlaspress.atlas.folder import AtlasFolder
from atlaspress.atlas.geometry import index_to_nm, nm_to_index
from atlaspress.atlas.manifest import Sections
from atlaspress.atlas.spreadsheets import Sheet, read_sheet, write_csv
from atlaspress.atlas.transforms import to_atlas, to_section

_COLUMNS = {"section": ("slice",), "x": (), "y": ()}
_PIXELS = ("", "px", "pix", "pixel", "pixels")
_FARTHEST_PX = 1e9


def move_points(
    atlas: Path | str, source: Path | str, target: Path | str, *, inverse: bool = False
) -> dict[int, int]:
    """Write a table with `x` and `y` moved from each `section`'s pixels to the atlas's.

    (0, 0) is the centre of the first pixel. Other columns and the order of the rows are kept.
    With `inverse` the points go from the atlas to the sections. The result counts, by section,
    the points on sections that the atlas leaves out, whose places are only rough.
    """
    folder, source, target = AtlasFolder.open(atlas), Path(source), Path(target)
    sections = folder.manifest.sections
    if sections is None:
        raise InputError(
            f"{atlas} was built from volumes, so it has no sections to move points on."
        )
    if target.exists() and source.exists() and target.samefile(source):
        raise InputError(f"{target} is the table that is read. Name another file to write.")
    if target.suffix.lower() in (".xlsx", ".xls"):
        raise InputError(f"{target} would hold CSV. Give it a name that ends in .csv.")
    sheet = read_sheet(source, _COLUMNS)
    require_pixels(sheet)
    cells = [list(row.cells) for row in sheet.rows]
    by_section = _rows_by_section(sheet, sections)
    move, size_nm = to_section if inverse else to_atlas, sections.pixel_size_nm
    for number, indices in by_section.items():
        points = [[sheet.number(sheet.rows[i], axis) for axis in "xy"] for i in indices]
        if np.abs(points).max() > _FARTHEST_PX:
            row = sheet.rows[indices[np.abs(points).max(axis=1).argmax()]]
            raise InputError(
                f"{source}, line {row.line}: the point lies over "
                f"{_FARTHEST_PX:,.0f} pixels away. Give x and y in pixels."
            )
        moved = nm_to_index(move(folder, number, index_to_nm(points, size_nm)), size_nm)
        for index, (x, y) in zip(indices, (moved.round(3) + 0.0).tolist(), strict=True):
            cells[index][sheet.columns["x"]], cells[index][sheet.columns["y"]] = repr(x), repr(y)
    with replacing(target) as partial, partial.open("w", newline="", encoding="utf-8") as out:
        write_csv(out, sheet.header, cells)
    return {n: len(rows) for n, rows in by_section.items() if n in sections.excluded}


def require_pixels(sheet: Sheet) -> None:
    """Refuse a table whose headings give `x` or `y` another unit."""
    for axis in "xy":
        if (unit := sheet.unit(axis)).lower() not in _PIXELS:
            raise InputError(f"{sheet.path}: column '{axis}' is in {unit}. Give it in pixels.")


def _rows_by_section(sheet: Sheet, sections: Sections) -> dict[int, list[int]]:
    known = range(sections.first, sections.last + 1, sections.step)
    missing = set(sections.missing) - set(sections.excluded)
    by_section = defaultdict(list)
    for index, row in enumerate(sheet.rows):
        number = sheet.integer(row, "section")
        if (number not in known or number in missing) and number not in sections.excluded:
            problem = (
                f"is not a section of the atlas, whose numbers run from {sections.first} to "
                f"{sections.last}. Use the number in the file's name, or delete the row."
            )
            raise sheet.error(row, "section", problem)
        by_section[number].append(index)
    return by_section
