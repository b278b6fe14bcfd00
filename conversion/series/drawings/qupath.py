"""Annotations in GeoJSON, as QuPath exports them, in the pixels of the image."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from atlaspress.atlas.texts import one_line
from atlaspress.conversion.series.drawings.outlines import Outline
from atlaspress.conversion.tables.colors import color_from_bytes
from atlaspress.conversion.tables.hierarchies import read_json


def read(path: Path) -> Iterator[Outline]:
    """The areas of a file, named by their class, or else by their own name."""
    document = read_json(path)
    features = document.get("features", [document]) if isinstance(document, dict) else document
    for feature in features:
        geometry, properties = (
            feature.get("geometry", feature) or {},
            feature.get("properties") or {},
        )
        kind = properties.get("classification") or {}
        kind = {"name": kind} if isinstance(kind, str) else kind
        name = kind.get("name") or ": ".join(kind.get("names", ())) or properties.get("name") or ""
        color, plane = _color(kind) or _color(properties), geometry.get("plane", {}).get("z")
        for polygon in _polygons(geometry):
            if rings := tuple(np.array(ring, float)[:, :2] for ring in polygon if len(ring) > 2):
                yield Outline(rings, one_line(str(name)), color, plane)


def _polygons(geometry: dict[str, Any]) -> list[Any]:
    if geometry.get("type") == "GeometryCollection":
        return [polygon for part in geometry["geometries"] for polygon in _polygons(part)]
    if geometry.get("type") == "MultiPolygon":
        return list(geometry["coordinates"])
    return [geometry["coordinates"]] if geometry.get("type") == "Polygon" else []


def _color(holder: dict[str, Any]) -> str | None:
    color = holder.get("color", holder.get("colorRGB"))
    if isinstance(color, int):
        return f"#{color & 0xFFFFFF:06x}"
    return color_from_bytes(map(float, color)) if isinstance(color, list) else None
