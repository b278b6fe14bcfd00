"""Tables with no header: those of ITK-SNAP, 3D Slicer, FreeSurfer and MRIcron, and plain lists."""

import csv
import re
from pathlib import Path

from atlaspress.atlas.errors import InputError
from atlaspress.atlas.manifest import Structure
from atlaspress.atlas.spreadsheets import read_text
from atlaspress.atlas.texts import one_line
from atlaspress.conversion.tables.colors import color_from_bytes

_ID = r"(?P<id>-?\d{1,20})"
_RGB = r"(?P<rgb>\d{1,3}\s+\d{1,3}\s+\d{1,3})"
_WORDED = r"(?=.*[^\W\d])"  # which a row of measurements is not
_LAYOUTS = [
    re.compile(layout)
    for layout in (
        rf'{_ID}\s+{_RGB}\s+[\d.,]+\s+\d\s+\d\s+"(?P<name>.*)"',  # ITK-SNAP
        rf"{_ID}\s+(?P<name>\S.*?)\s+{_RGB}\s+\d{{1,3}}(?:\s+\d)?(?:\s*#.*)?",  # Slicer, FreeSurfer
        rf"{_ID}\s+(?P<name>\S.*?)\s+{_RGB}",
        rf"{_ID}\s+(?P<name>\S+)\s+\d{{4,}}",  # MRIcron, with a code after each name
        rf"{_ID}\s*(?P<mark>[,;]){_WORDED}(?P<name>.*)",
        rf"{_ID}[\s:=]++{_WORDED}(?P<name>.*)",
    )
]
_LONGEST_LINE = 2000
_TITLE_LINES = 10


def read_list(path: Path) -> list[Structure]:
    """The structures on the lines of a text file; none if it is no such list."""
    if path.suffix.lower() in (".xlsx", ".xlsm"):
        return []
    numbered = enumerate(map(str.strip, read_text(path).split("\n")), 1)
    lines = [(n, line) for n, line in numbered if line.strip(",; \t") and line[0] != "#"]
    for start, (_, line) in enumerate(lines[:_TITLE_LINES]):
        if layout := next((layout for layout in _LAYOUTS if _match(layout, line)), None):
            structures = [_structure(path, layout, *entry) for entry in lines[start:]]
            return _with_lookup_table(structures, path.with_suffix(".lut"))
    return []


def _match(layout: re.Pattern[str], line: str) -> re.Match[str] | None:
    return layout.fullmatch(re.sub(r"\s{2,}", " ", line)) if len(line) < _LONGEST_LINE else None


def _structure(path: Path, layout: re.Pattern[str], number: int, line: str) -> Structure:
    match = _match(layout, line)
    fields = match.groupdict() if match else {}
    names = [fields.get("name", "")]
    if fields.get("mark"):
        cells = next(csv.reader(names, delimiter=fields["mark"], skipinitialspace=True))
        names = [cell for cell in cells if cell.strip()]
    if (
        len(names) != 1
        or not re.search(r"\w", names[0])
        or ("rgb" not in fields and "\t" in names[0])
    ):
        raise InputError(
            f"{path}, line {number}: '{line[:80]}' is not an id and a name as on the other lines. "
            "Correct it, or add a header row that names the columns: id, name, color, parent."
        )
    name = one_line(names[0].strip('" '))
    # Slicer writes the spaces of names as underscores.
    name = name.replace("_", " ") if path.suffix.lower() == ".ctbl" else name
    color = color_from_bytes(map(int, fields["rgb"].split())) if "rgb" in fields else None
    return Structure(id=int(fields["id"]), name=name, color=color)


def _with_lookup_table(structures: list[Structure], table: Path) -> list[Structure]:
    """MRIcron keeps the colours beside the names: 256 reds, then the greens, then the blues."""
    if not table.is_file() or table.stat().st_size != 768:
        return structures
    shades = table.read_bytes()
    return [
        s.model_copy(update={"color": color_from_bytes(shades[s.id :: 256])})
        if s.color is None and 0 <= s.id < 256 and any(shades[s.id :: 256])
        else s
        for s in structures
    ]
