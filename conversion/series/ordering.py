"""Which section each file or scene is, by a table that lists them."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from atlaspress.atlas.errors import InputError
from atlaspress.atlas.spreadsheets import Columns, Row, Sheet, find_sheet, read_sheet
from atlaspress.atlas.texts import comparable
from atlaspress.atlas.units import format_length, parse_unit
from atlaspress.conversion.series.numbering import by_number, name_of, number_files
from atlaspress.conversion.series.scenes import Scene

_FILE_COLUMN = {"file": ("file name", "image", "path", "sample id", "name")}
_SCENE_COLUMN = {"scene": ("dataset", "series")}
_UNITS = ("nm", "um", "µm", "mm", "micron", "microns")
_PLACE_COLUMNS: Columns = {
    "section": ("section number", "slice", "number", "order"),
    "position": [
        f"{word} {unit}"
        for word in ("position", "z", "z position", "depth")
        for unit in ("", *_UNITS, *(f"in {unit}" for unit in _UNITS))
    ],
}


class Order(NamedTuple):
    """Files by section number, and the spacing that their positions imply, if a table has any."""

    files: dict[int, Path]
    spacing_nm: float | None = None


def order_files(paths: Sequence[Path], table: Path, spacing_nm: float | None) -> Order:
    """The files as a table orders them. A row without a file keeps its section's place."""
    sheet = read_sheet(table, _FILE_COLUMN, {**_PLACE_COLUMNS, **_SCENE_COLUMN})
    numbers, implied = _row_numbers(sheet, spacing_nm)
    names = [_file(sheet, row) for row in sheet.rows]
    of_slides = "scene" in sheet.columns and len(set(names)) < len(names)
    if of_slides and not lists_any(sheet, paths):  # masks, which bear their sections' numbers
        return Order(number_files(paths), implied)
    key = name_of if len(set(map(name_of, paths))) == len(paths) else _name_with_folder
    listed: dict[str, int] = {}
    for row, name, number in zip(sheet.rows, names, numbers, strict=True):
        if name.name and listed.setdefault(key(name), number) != number:
            remedy = 'Give its layer dataset = "all".' if of_slides else "Keep one row."
            raise sheet.error(row, "file", f"is listed twice. {remedy}")
    if not any(key(path) in listed for path in paths):
        listed = _by_likeness(listed, paths)
    for path in paths:
        if key(path) not in listed:
            raise InputError(f"{table} has no row for {path}. Add one, or move the file away.")
    return Order(by_number([listed[key(path)] for path in paths], paths), implied)


def order_scenes(
    scenes: Sequence[Scene], table: Path, spacing_nm: float | None
) -> tuple[dict[int, Scene], float | None]:
    """As `order_files`, by a table with a row for each scene."""
    sheet = read_sheet(table, {**_FILE_COLUMN, **_SCENE_COLUMN}, _PLACE_COLUMNS)
    numbers, implied = _row_numbers(sheet, spacing_nm)
    listed: dict[tuple[str, int], int] = {}
    for row, number in zip(sheet.rows, numbers, strict=True):
        name = name_of(_file(sheet, row))
        if name and listed.setdefault((name, sheet.integer(row, "scene")), number) != number:
            raise sheet.error(row, "scene", "is listed twice for this file. Keep one row.")
    placed: dict[int, Scene] = {}
    for path, scene in scenes:
        if (place := listed.get((name_of(path), scene))) is None:
            raise InputError(
                f"{table} has no row for scene {scene} of {path}. Add one; scenes count from 1."
            )
        if placed.setdefault(place, (path, scene)) != (path, scene):
            raise InputError(f"{table} makes two scenes section {place}. Correct one.")
    return dict(sorted(placed.items())), implied


def find_order_sheet(table: Path) -> Sheet | None:
    """A table as a list of files, if it has a column for them."""
    return find_sheet(table, _FILE_COLUMN, _PLACE_COLUMNS)


def lists_any(sheet: Sheet, paths: Sequence[Path]) -> bool:
    """Whether such a list names one of these files."""
    return not {name_of(_file(sheet, row)) for row in sheet.rows}.isdisjoint(map(name_of, paths))


def _row_numbers(sheet: Sheet, spacing_nm: float | None) -> tuple[list[int], float | None]:
    """Each row's section number, and the spacing that the rows' positions imply."""
    if not any(sheet.text(row, "file") for row in sheet.rows):
        raise InputError(f"{sheet.path} lists no files. Add a row for each section.")
    for row in sheet.rows:
        if sheet.text(row, "file").casefold() in ("total", "sum"):
            raise sheet.error(row, "file", "is no section. Delete the row.")
    numbers = list(range(1, len(sheet.rows) + 1))
    if "section" in sheet.columns:
        numbers = [sheet.integer(row, "section") for row in sheet.rows]
    return _on_grid(sheet, numbers, spacing_nm) if "position" in sheet.columns else (numbers, None)


def _file(sheet: Sheet, row: Row) -> Path:
    return Path(sheet.text(row, "file").replace("\\", "/"))


def _name_with_folder(path: Path) -> str:
    return f"{comparable(path.parent.name)}/{name_of(path)}"


def _by_likeness(listed: Mapping[str, int], paths: Sequence[Path]) -> dict[str, int]:
    """The table's numbers for the files of another channel or of masks, by their names' numbers."""
    try:
        theirs = number_files([Path(name) for name in listed])
        ours = number_files(paths)
    except InputError:
        return {}
    return {name_of(path): listed[theirs[n].name] for n, path in ours.items() if n in theirs}


def _on_grid(sheet: Sheet, numbers: list[int], spacing_nm: float | None) -> tuple[list[int], float]:
    """The sections' numbers and spacing, from positions that must lie on an even grid."""
    heading = sheet.header[sheet.columns["position"]].strip().casefold()
    stated = sheet.unit("position") or next(
        (u for u in _UNITS if heading.endswith(u.casefold())), ""
    )
    if not stated:
        raise InputError(f"{sheet.path} gives positions with no unit. Head them 'position (um)'.")
    unit = parse_unit(stated)
    positions = [unit * sheet.number(row, "position") for row in sheet.rows]
    low, extent = min(positions), max(positions) - min(positions)
    gaps = [b - a for a, b in pairwise(sorted(set(positions)))]
    if not gaps:
        raise InputError(f"{sheet.path} gives all sections one position. Correct them.")
    if "section" in sheet.columns:
        step = extent / max(1, max(numbers) - min(numbers))
        start = positions[numbers.index(min(numbers))]
        for row, number, position in zip(sheet.rows, numbers, positions, strict=True):
            if abs(abs(position - start) / step - (number - min(numbers))) > 0.25:
                raise sheet.error(row, "position", "does not go with its section. Keep one column.")
        return numbers, step
    steps = [spacing_nm] if spacing_nm else [min(gaps) / parts for parts in range(1, 11)]
    for rough in steps:
        step = spacing_nm or extent / sum(round(gap / rough) for gap in gaps)
        places = [(position - low) / step for position in positions]
        if spacing_nm or all(abs(place - round(place)) <= 0.1 for place in places):
            return [1 + round(place) for place in places], step
    raise InputError(
        f"The positions in {sheet.path} lie on no even grid. Set `spacing` in the recipe, to "
        f"{format_length(min(gaps))} or less, and each section will take the nearest plane."
    )
