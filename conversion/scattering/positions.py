"""Which section each OCT volume belongs to, and where in it the volume lies."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from atlaspress.atlas.errors import InputError
from atlaspress.atlas.spreadsheets import Row, Sheet, read_sheet
from atlaspress.atlas.texts import comparable
from atlaspress.atlas.units import parse_unit
from atlaspress.conversion.scattering.settings import Fit
from atlaspress.conversion.series.files import stem_of
from atlaspress.conversion.series.numbering import number_files

_COLUMNS = {"file": ("tile", "name", "filename"), "section": ("slice",), "x": (), "y": ()}
_PIXELS = ("", "px", "pixel", "pixels", "a-lines")
_WIDEST = 2_000_000  # A-lines across a section


@dataclass(frozen=True)
class Placement:
    """A tile, and the place of its first A-line counted from the corner of all tiles."""

    path: Path
    section: int
    xy: tuple[int, int] = (0, 0)


def place_tiles(files: Sequence[Path], fit: Fit) -> list[Placement]:
    """A placement for every file, from the table of positions or else from the files' numbers."""
    if fit.positions is None:
        return [Placement(path, number) for number, path in number_files(files).items()]
    sheet = read_sheet(fit.positions, _COLUMNS)
    placed: dict[Path, Placement] = {}
    known = _by_name(files)
    for row in sheet.rows:
        path = _named(sheet, row, known)
        if path in placed:
            raise sheet.error(row, "file", "is listed twice. Keep one row for each tile.")
        x, y = (_lines(sheet, row, axis, nm) for axis, nm in zip("xy", fit.pixel_size, strict=True))
        placed[path] = Placement(path, sheet.integer(row, "section"), (x, y))
    for unplaced in (path for path in files if path not in placed):
        raise InputError(f"{fit.positions} has no row for {unplaced}. Add one, or narrow 'source'.")
    left, top = (min(tile.xy[axis] for tile in placed.values()) for axis in (0, 1))
    tiles = [replace(placed[p], xy=(placed[p].xy[0] - left, placed[p].xy[1] - top)) for p in files]
    if (extent := max(max(tile.xy) for tile in tiles)) > _WIDEST:
        raise InputError(
            f"The tiles in {fit.positions} lie {extent:,} A-lines apart. If x and y are lengths, "
            'head their columns with the unit, as in "x (um)".'
        )
    return tiles


def _by_name(files: Sequence[Path]) -> dict[tuple[str, ...], list[Path]]:
    """Files under each ending of their paths, with and without the suffix."""
    known: dict[tuple[str, ...], list[Path]] = {}
    for path in files:
        for name in {path.name, stem_of(path)}:
            parts = tuple(comparable(part) for part in (*path.parts[:-1], name))
            for start in range(len(parts)):
                known.setdefault(parts[start:], []).append(path)
    return known


def _named(sheet: Sheet, row: Row, known: dict[tuple[str, ...], list[Path]]) -> Path:
    parts = tuple(re.split(r"[\\/]", comparable(sheet.text(row, "file"))))
    found = next((known[parts[n:]] for n in range(len(parts)) if parts[n:] in known), [])
    if not found:
        raise sheet.error(row, "file", "is none of the files of 'source'. Correct either.")
    if len(found) > 1:
        raise sheet.error(row, "file", f"could be {found[0]} or {found[1]}. Add its folder.")
    return found[0]


def _lines(sheet: Sheet, row: Row, axis: str, line_nm: float) -> int:
    unit = sheet.unit(axis)
    scale = 1.0 if unit.lower() in _PIXELS else parse_unit(unit) / line_nm
    return round(sheet.number(row, axis) * scale)
