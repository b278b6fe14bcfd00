"""Structures in JSON: Allen's structure graph, BrainGlobe's list and the Open Anatomy format."""

import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from atlaspress.atlas.errors import InputError
from atlaspress.atlas.manifest import Structure
from atlaspress.atlas.spreadsheets import read_text
from atlaspress.atlas.texts import one_line
from atlaspress.conversion.settings import parse_color
from atlaspress.conversion.tables.colors import color_from_bytes

# Far above the ids that stray voxels have, so that no group claims any, yet within 32 bits.
_FIRST_GROUP_ID = 2_000_000_001


def read_json(path: Path) -> Any:
    """A user's JSON file."""
    try:
        return json.loads(read_text(path))
    except json.JSONDecodeError as error:
        raise InputError(
            f"{path}, line {error.lineno}: this is not whole JSON ({error.msg}). Export it again."
        ) from None
    except RecursionError:
        raise InputError(f"{path} is nested too deeply to be read.") from None


def read_hierarchy(path: Path) -> list[Structure]:
    """The structures of a JSON file."""
    document = read_json(path)
    try:
        if isinstance(document, list) and any("@type" in entry for entry in document):
            return _open_anatomy(document)
        if isinstance(document, dict) and all(map(str.isdecimal, document)):
            return [_entry(_as_entry(id_, value), None) for id_, value in document.items()]
        return list(
            _nested(document.get("msg", [document]) if isinstance(document, dict) else document)
        )
    except (KeyError, TypeError, ValueError, AttributeError, OverflowError) as error:
        raise InputError(
            f"{path} is not a hierarchy of structures ({_cause(error)}). "
            "Each entry needs an 'id' and a 'name', as in Allen's and BrainGlobe's files."
        ) from None


def _cause(error: Exception) -> str:
    if isinstance(error, ValidationError):
        first = error.errors()[0]
        return f"an entry has the {first['loc'][0]} {first['input']!r}"
    return f"an entry lacks {error}" if isinstance(error, KeyError) else str(error)


def group_structures(names: Sequence[str], largest_id: int) -> list[Structure]:
    """Structures, with ids of their own, for parents that a table only names."""
    first = max(_FIRST_GROUP_ID, largest_id + 1)
    return [Structure(id=first + n, name=name) for n, name in enumerate(names)]


def _as_entry(id_: str, value: Any) -> dict[str, Any]:
    return {**(value if isinstance(value, dict) else {"name": value}), "id": id_}


def _nested(entries: Sequence[Any]) -> Iterator[Structure]:
    waiting: list[tuple[Any, int | None]] = [(entry, None) for entry in reversed(entries)]
    while waiting:
        entry, parent = waiting.pop()
        yield (structure := _entry(entry, parent))
        waiting += [(child, structure.id) for child in reversed(entry.get("children") or ())]


def _entry(entry: dict[str, Any], parent: int | None) -> Structure:
    ancestors = entry.get("structure_id_path") or []
    if isinstance(ancestors, str):
        ancestors = ancestors.strip("/").split("/")
    stated = entry.get("parent_structure_id") or entry.get("parent_id") or entry.get("parent")
    above = parent or stated or (ancestors[-2] if len(ancestors) > 1 else None)
    color = entry.get("rgb_triplet") or entry.get("color_hex_triplet") or entry.get("color")
    if isinstance(color, str):
        color = parse_color(color.zfill(6) if "color_hex_triplet" in entry else color)
    elif isinstance(color, list):
        parts = list(map(float, color))
        fractions = any(0 < part < 1 for part in parts[:3])
        color = color_from_bytes(part * (255 if fractions else 1) for part in parts)
    return Structure(
        id=entry["id"],
        name=one_line(str(entry["name"] or "")) or str(entry["id"]),
        color=color,
        parent=int(above) if above and int(above) > 0 else None,
        acronym=one_line(entry.get("acronym") or ""),
        description=entry.get("description") or "",
    )


def _open_anatomy(entries: list[dict[str, Any]]) -> list[Structure]:
    """A structure may be a member of several groups there; the first one becomes its parent."""
    ids = {
        entry["@id"]: selector["dataKey"]
        for entry in entries
        for selector in _listed(entry.get("sourceSelector", []))
        if "dataKey" in selector
    }
    groups = [entry for entry in entries if "member" in entry and entry["@id"] not in ids]
    made = group_structures([group["@id"] for group in groups], max(ids.values(), default=0))
    ids |= {group.name: group.id for group in made}
    parents = {m: ids[e["@id"]] for e in reversed(entries) for m in e.get("member", ())}
    return [
        Structure(
            id=ids[entry["@id"]],
            name=entry.get("annotation", {}).get("name") or entry["@id"].lstrip("#"),
            color=_css_color(entry.get("renderOption", {}).get("color", "")),
            parent=parents.get(entry["@id"]),
        )
        for entry in entries
        if entry["@id"] in ids
    ]


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _css_color(text: str) -> str | None:
    if text.startswith("rgb"):
        return color_from_bytes(map(float, re.findall(r"[\d.]+", text)))
    return parse_color(text) if text else None
