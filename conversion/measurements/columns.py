"""The unit of a column of lengths in a user's table."""

import re

from atlaspress.atlas.errors import InputError
from atlaspress.atlas.spreadsheets import Sheet
from atlaspress.atlas.units import parse_unit


def unit_nm(sheet: Sheet, column: str) -> float:
    """From a heading such as "length (µm)" or "length_mm"."""
    heading = sheet.header[sheet.columns[column]].strip()
    if not (unit := sheet.unit(column) or "".join(re.findall("mm$", heading.lower()))):
        raise InputError(f"{sheet.path}: '{heading}' states no unit. Call it '{heading} (mm)'.")
    return parse_unit(unit)
