"""Structures in CSV, TSV or xlsx under a header row, Allen's and BrainGlobe's among them."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

from atlaspress.atlas.errors import InputError
from atlaspress.atlas.manifest import Structure
from atlaspress.atlas.spreadsheets import Row, Sheet, find_sheet
from atlaspress.atlas.texts import comparable, one_line
from atlaspress.conversion.settings import parse_color
from atlaspress.conversion.tables.colors import color_from_bytes
from atlaspress.conversion.tables.hierarchies import group_structures

_COUNTERS = ("index", "idx", "number", "no", "nr")
_REQUIRED = {
    "id": (
        *("label id", "structure id", "region id", "class id", "label value", "pixel value"),
        *("gray value", "grey value", "index", "idx", "value", "number", "no", "nr", "label"),
    ),
    "name": (
        *("label name", "structure name", "region name", "class name", "full name"),
        *("structure", "region", "label", "organ", "tissue"),
    ),
}
_OPTIONAL = {
    "label": (),
    "color": (
        *("colour", "color hex triplet", "hex", "hex code", "rgb triplet", "rgb"),
        *("hex color", "color hex", "rgb color", "color rgb", "color code"),
        *("hex colour", "colour hex", "rgb colour", "colour rgb", "colour code"),
    ),
    "red": ("r", "color r"),
    "green": ("g", "color g"),
    "blue": ("b", "color b"),
    "parent": (
        *("parent id", "parent structure id", "parent name", "parent acronym"),
        *("parent structure", "parent region", "part of", "group"),
    ),
    "path": ("structure id path",),
    "acronym": ("abbreviation", "abbr", "short name"),
    "description": ("definition",),
}
_NOTHING = ("", "na", "n/a", "nan", "null", "none", "-")
_TRIPLET = re.compile(r"[\[(]?(\d*\.?\d+)" + r"[ ,;]+(\d*\.?\d+)" * 2 + r"(?:[ ,;]+[\d.]+)?[\])]?")


def read_columns(path: Path) -> list[Structure]:
    """The structures of a table; none if it has no header with an id and a name."""
    sheet = find_sheet(path, _REQUIRED, _OPTIONAL)
    if sheet is None:
        return []
    if sheet.rows and not any(sheet.text(r, c) for r in sheet.rows for c in ("name", "acronym")):
        raise InputError(f"{path} has nothing in its column of names. Fill it in.")
    ids = _ids(sheet)
    known = {
        comparable(sheet.text(row, column)): id_
        for column in ("acronym", "name")
        for row, id_ in zip(sheet.rows, ids, strict=True)
    }
    _check_parents(sheet, ids)
    groups = _groups(sheet, known, max(ids, default=0))
    known |= {comparable(group.name): group.id for group in groups}
    colors = _colors(sheet)
    return groups + [
        Structure(
            id=id_,
            name=one_line(sheet.text(row, "name")) or sheet.text(row, "acronym") or str(id_),
            color=color,
            parent=_parent(sheet, row, id_, known),
            acronym=sheet.text(row, "acronym"),
            description=sheet.text(row, "description"),
        )
        for row, id_, color in zip(sheet.rows, ids, colors, strict=True)
    ]


def _ids(sheet: Sheet) -> list[int]:
    """Under "No., Label, Name" the first column only counts rows, and the second holds the ids."""
    counts = sheet.header[sheet.columns["id"]].lower().strip(" .#") in _COUNTERS
    labelled = counts and all(_is_numeric(sheet.text(row, "label")) for row in sheet.rows)
    return [sheet.integer(row, "label" if labelled else "id") for row in sheet.rows]


def _filled(sheet: Sheet, row: Row, column: str) -> str:
    text = sheet.text(row, column)
    return "" if text.lower() in _NOTHING else text


def _is_numeric(text: str) -> bool:
    return re.fullmatch(r"[-+\d.,eE]*\d", text) is not None


def _check_parents(sheet: Sheet, ids: Sequence[int]) -> None:
    """Tables with a left and a right side often have each name twice."""
    bearers = defaultdict(set)
    for row, id_ in zip(sheet.rows, ids, strict=True):
        bearers[comparable(sheet.text(row, "name"))].add(id_)
    for row in sheet.rows:
        name = comparable(_filled(sheet, row, "parent"))
        if name and not _is_numeric(name) and len(bearers[name]) > 1:
            raise sheet.error(row, "parent", "is the name of several structures. Give the id.")


def _groups(sheet: Sheet, known: Mapping[str, int], largest_id: int) -> list[Structure]:
    """Parents that are only named, and have no row of their own."""
    named = [_filled(sheet, row, "parent") for row in reversed(sheet.rows)]
    by_id = any(map(_is_numeric, named))
    for row, name in zip(reversed(sheet.rows), named, strict=True):
        unknown = name and not _is_numeric(name) and comparable(name) not in known
        if unknown and (by_id or name.startswith("#")):
            raise sheet.error(row, "parent", "is no structure's id or name. Correct it.")
    new = {comparable(n): one_line(n) for n in named if n and not _is_numeric(n)}
    return group_structures(sorted(new[key] for key in new.keys() - known.keys()), largest_id)


def _parent(sheet: Sheet, row: Row, id_: int, known: Mapping[str, int]) -> int | None:
    text = _filled(sheet, row, "parent")
    if "parent" not in sheet.columns:
        ancestors = [int(digits) for digits in re.findall(r"\d{1,20}", sheet.text(row, "path"))]
        return next((each for each in reversed(ancestors) if each != id_), None)
    if not text:
        return None
    parent = sheet.integer(row, "parent") if _is_numeric(text) else known[comparable(text)]
    return parent if parent > 0 and parent != id_ else None


def _colors(sheet: Sheet) -> list[str | None]:
    """Each row's colour. Numbers run to 255, unless none in the whole table is above 1."""
    found = [_color(sheet, row) for row in sheet.rows]
    scale = 255 if max((max(c) for c in found if isinstance(c, list)), default=0) <= 1 else 1
    return [color_from_bytes(scale * n for n in c) if isinstance(c, list) else c for c in found]


def _color(sheet: Sheet, row: Row) -> str | list[float] | None:
    text, columns = _filled(sheet, row, "color"), ("red", "green", "blue")
    if (
        not text
        and set(columns) <= sheet.columns.keys()
        and any(_filled(sheet, row, c) for c in columns)
    ):
        parts = [sheet.number(row, column) for column in columns]
    elif triplet := _TRIPLET.fullmatch(text):
        parts, columns = [float(part) for part in triplet.groups()], ("color",) * 3
    else:
        return _named_color(sheet, row, text) if text else None
    for part, column in zip(parts, columns, strict=True):
        if not 0 <= part <= 255:
            raise sheet.error(row, column, "is outside 0 to 255.")
    return parts


def _named_color(sheet: Sheet, row: Row, text: str) -> str:
    try:
        # Spreadsheets drop the leading zeros of hex digits, and so does Allen's own table.
        return parse_color(text.zfill(6) if re.fullmatch(r"[\dA-Fa-f]{5}|\d{1,4}", text) else text)
    except InputError:
        raise sheet.error(row, "color", "is not a colour. Write #ff8800 or orange.") from None
