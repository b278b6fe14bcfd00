"""Lengths and memory sizes as people type them. Inside Atlaspress every length is in nanometres."""

import re

from atlaspress.atlas.errors import InputError

_METRIC = {"nm": ("nano", 1.0), "um": ("micro", 1e3), "mm": ("milli", 1e6), "cm": ("centi", 1e7)}
_NANOMETRES = {"m": 1e9, "metre": 1e9, "meter": 1e9, "micron": 1e3, "inch": 2.54e7} | {
    name: nm
    for symbol, (prefix, nm) in _METRIC.items()
    for name in (symbol, f"{prefix}metre", f"{prefix}meter")
}
_QUANTITY = re.compile(r"\s*(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?\s*([^\d\s]*)\s*")
_AMBIGUOUS_COMMA = re.compile(r"[1-9]\d{0,2},\d{3}")


def parse_unit(text: str) -> float:
    """The nanometres in one `text`, such as "um", "µm" or "microns"."""
    # Case folding turns the micro sign into the Greek letter.
    name = text.strip().casefold().replace("μ", "u").removesuffix("s")
    if name not in _NANOMETRES:
        raise InputError(f"'{text}' is not a unit of length. Use nm, um, mm, cm or m.")
    return _NANOMETRES[name]


def parse_length(text: str) -> float:
    """The nanometres in a positive length such as "1.097 um"."""
    value, unit = _parse_quantity(text, example="10 um")
    return round(value * parse_unit(unit), 6)


def format_length(nm: float) -> str:
    """A length in its handiest unit, in a form that `parse_length` reads."""
    unit = "mm" if nm >= 1e6 else "um" if nm >= 1e3 else "nm"
    return f"{nm / _NANOMETRES[unit]:.7g} {unit}"


def parse_bytes(text: str) -> int:
    """The bytes in a size such as "4 GB", "500M" or "2GiB"."""
    value, unit = _parse_quantity(text, example="4GB")
    match = re.fullmatch(r"([kmgt])(i?)b?", unit.lower())
    if not match:
        raise InputError(f"'{text}' is not a size. Write it as 500MB or 4GB.")
    base: int = 1024 if match[2] else 1000
    return int(value * base ** (1 + "kmgt".index(match[1])))


def format_bytes(count: float) -> str:
    """A size with three significant digits, such as "1.25 GB"."""
    for unit in ("bytes", "kB", "MB", "GB"):
        if count < 999.5:
            return f"{count:.3g} {unit}"
        count /= 1000
    return f"{count:.3g} TB"


def _parse_quantity(text: str, example: str) -> tuple[float, str]:
    match = _QUANTITY.fullmatch(text)
    if not match or not match[3]:
        raise InputError(f"'{text}' must be a positive number and a unit, such as \"{example}\".")
    number = match[1]
    if _AMBIGUOUS_COMMA.fullmatch(number):
        raise InputError(
            f"The comma in '{text}' is ambiguous. "
            f"Write {number.replace(',', '.')} or {number.replace(',', '')}."
        )
    value = float(number.replace(",", ".") + (match[2] or ""))
    if not 0 < value < float("inf"):
        raise InputError(f"'{text}' must be a finite number above zero.")
    return value, match[3]
