"""Counts of pins: what an anatomist has marked in the viewer, such as foramina."""

import json
from collections import Counter
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from atlaspress.atlas.errors import InputError
from atlaspress.atlas.folder import AtlasFolder
from atlaspress.atlas.geometry import Floats, apply_affine
from atlaspress.atlas.spreadsheets import read_sheet, read_text
from atlaspress.atlas.texts import comparable
from atlaspress.atlas.views import EXTRAS, reference_layer, view_to_world_nm
from atlaspress.atlas.voxels import layer_to_world
from atlaspress.conversion.measurements.columns import unit_nm
from atlaspress.conversion.measurements.results import Table
from atlaspress.conversion.measurements.settings import Split
from atlaspress.conversion.measurements.splits import sides_of


def pins_table(atlas: AtlasFolder, files: Mapping[str, Path], splits: Mapping[str, Split]) -> Table:
    """All the pins of each file, those on each side, and those that share a text."""
    layer = reference_layer(atlas.manifest)
    everywhere = {name: split.model_copy(update={"layers": ()}) for name, split in splits.items()}
    sides = sides_of(atlas, layer, everywhere)
    rows: list[tuple[object, ...]] = []
    for name, path in files.items():
        texts, points = read_pins(path)
        to_world = view_to_world_nm(atlas.manifest) if _is_view(path) else np.eye(4)
        points = apply_affine(np.linalg.inv(layer_to_world(layer)) @ to_world, points)
        repeated = [text for text, count in Counter(texts).items() if text and count > 1]
        for side, conditions in sides.items():
            kept = np.ones(len(texts), bool)
            for divider, sign in conditions:
                kept &= (divider.distances(points) >= 0) == (sign > 0)
            counts = Counter(text for text, on_side in zip(texts, kept, strict=True) if on_side)
            rows.append((name, side, "", counts.total()))
            rows += [(name, side, text, counts[text]) for text in repeated]
    note = "An empty side or text stands for all."
    return Table("pins.csv", "Pins", note, ("name", "side", "text", "pins"), rows)


def read_pins(path: Path) -> tuple[list[str], Floats]:
    """Their texts and points: in a view's own units, or from a table in world nanometres."""
    texts, points = _from_view(path) if _is_view(path) else _from_table(path)
    if not texts:
        raise InputError(f"{path} holds no pins. Place some in the viewer, and save it again.")
    spellings: dict[str, str] = {}
    return [spellings.setdefault(comparable(text), text) for text in texts], points


def _is_view(path: Path) -> bool:
    return path.suffix.lower() == ".json"


def _from_view(path: Path) -> tuple[list[str], Floats]:
    text = read_text(path)
    try:
        state = json.loads(text)
        pins = state.get(EXTRAS, {}).get("pins", [])
        marks = [(str(pin.get("text", "")), pin["point"]) for pin in pins] + [
            (str(mark.get("description", "")), mark["point"])
            for layer in state.get("layers", [])
            for mark in layer.get("annotations", [])
            if mark.get("type") == "point"
        ]
        points = np.array([point for _, point in marks], float).reshape(len(marks), 3)
    except (ValueError, AttributeError, KeyError, TypeError, RecursionError) as error:
        raise InputError(f"{path} is not a saved view ({error}). Save it again.") from error
    return [text.strip() for text, _ in marks], points


def _from_table(path: Path) -> tuple[list[str], Floats]:
    axes = {f"{axis}_mm": (axis,) for axis in "xyz"}
    sheet = read_sheet(path, axes, {"text": ("name", "label", "description")})
    units = {axis: unit_nm(sheet, axis) for axis in axes}
    points = [[sheet.number(row, axis) * nm for axis, nm in units.items()] for row in sheet.rows]
    return [sheet.text(row, "text") for row in sheet.rows], np.array(points)
