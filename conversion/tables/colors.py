"""Colours as other programs' files give them."""

from collections.abc import Iterable


def color_from_bytes(rgb: Iterable[float]) -> str:
    """The hex form of red, green and blue in 0–255. Anything after those is ignored."""
    return "#" + "".join(f"{min(255, max(0, round(part))):02x}" for part in list(rgb)[:3])


def color_from_fractions(text: str) -> str | None:
    """The colour of a text such as "1 0.5 0", or None if it is empty."""
    parts = [255 * float(part) for part in text.strip('" ').split()]
    return color_from_bytes(parts) if len(parts) >= 3 else None
