"""The text of a first recipe."""

import json
import math
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from atlaspress.atlas.errors import InputError
from atlaspress.atlas.units import format_length
from atlaspress.conversion.sections import Series

_COMMENTS = {
    "id": "stands in addresses and QR codes: keep it once links are shared",
    "lineage": "tells this atlas's links from those of others with its id: keep it too",
    "dataset": 'one scene or dataset, or "all" if each is a section',
    "spacing": "between consecutive section numbers",
    "unit": "of the sizes that the file states",
    "table": "names, colours, hierarchy",
    "order": "the files in cutting order",
    "timepoint": "counting from 1",
    "focal_plane": "counting from 1",
}
_REGISTER = {
    "none": "no misalignment was measured; or rigid, elastic, blocks",
    "elastic": "neighbours are misaligned; or none, rigid, blocks",
}
_PREFACE = """\
# Text after a # is ignored: delete the # before a line to use it. Paths are relative to this file.
# In the Atlaspress folder, docs/recipe.md explains every key.
"""
_ABOUT = """\
# description = "A sentence or two for visitors."
# authors = ["First Author", "Second Author"]
# license = "CC-BY-4.0"
# citation = ""
"""
_ORIENTATION = """\
# Which side of the specimen is on the right of a scan, at its bottom, and towards the last section.
# Without it, nothing says left or right.
# orientation = "right, ventral, posterior"
"""
_MISSING_SHOWN = 12


@dataclass
class Layer:
    """One table of the recipe in the making."""

    name: str
    labels: bool
    keys: dict[str, object]
    series: Series | None = None
    remarks: list[str] = field(default_factory=list)


def recipe_text(
    top: Mapping[str, str],
    sections: Mapping[str, object],
    layers: Sequence[Layer],
    notes: Sequence[str],
    folder: Path,
) -> str:
    """A commented recipe, with paths relative to `folder`."""
    oriented = "orientation" in top or any(each.series and each.series.oriented for each in layers)
    blocks = [_PREFACE + "".join(_lines(top, folder)) + _ABOUT + _ORIENTATION * (not oriented)]
    if sections:
        blocks.append("[sections]\n" + "".join(_lines(sections, folder)))
    for layer in layers:
        name = layer.name if re.fullmatch(r"[\w-]+", layer.name, re.ASCII) else _toml(layer.name)
        blocks.append(
            f"[{'labels' if layer.labels else 'images'}.{name}]\n"
            + "".join(map(_comment, [*map(describe, filter(None, [layer.series])), *layer.remarks]))
            + "".join(_lines(layer.keys, folder))
        )
    return "\n".join([*blocks, *map(_comment, notes)])


def describe(series: Series) -> str:
    """A layer in a line."""
    numbers, (rows, columns) = list(series.sections), series.shape
    if series.voxel_to_world_nm is not None:
        extent = f"a volume of {columns} × {rows} × {numbers[-1] + 1} voxels"
    else:
        mixed = len({section.shape[:2] for section in series.sections.values()}) > 1
        count = (
            f"{len(numbers)} sections, {numbers[0]} to {numbers[-1]},"
            if numbers[1:]
            else "1 section"
        )
        extent = f"{count} of {'up to ' * mixed}{columns} × {rows} pixels"
    sides = (*series.pixel_size_nm, series.spacing_nm)[: 3 if numbers[1:] else 2]
    parts = [extent, " × ".join(format_length(float(f"{side:.4g}")) for side in sides)]
    if not series.labels:
        channels = ", ".join(series.channel_names) or f"{series.channels} channels"
        kind = "RGB" if series.rgb else channels if series.channels > 1 else "grey"
        parts.append(f"{kind}, {series.dtype.name}")
    step = math.gcd(*(number - numbers[0] for number in numbers)) if numbers[2:] else 1
    if step > 1:
        apart = format_length(step * series.spacing_nm)
        parts.append(f"numbered in steps of {step}, and so {apart} apart")
    expected = range(numbers[0], numbers[-1] + 1, step)
    if len(expected) > len(numbers):
        missing = (n for n in expected if n not in series.sections)
        shown = [str(n) for n, _ in zip(missing, range(_MISSING_SHOWN), strict=False)]
        more = len(expected) - len(numbers) - len(shown)
        parts.append(f"missing: {', '.join(shown)}" + f" and {more} more" * (more > 0))
    return "; ".join(parts)


def _comment(text: str) -> str:
    return "# " + "".join(letter if letter.isprintable() else "?" for letter in text) + "\n"


def _lines(keys: Mapping[str, object], folder: Path) -> Iterator[str]:
    for key, value in keys.items():
        comment = _REGISTER.get(str(value)) if key == "register" else _COMMENTS.get(key)
        line = f"{key} = {_toml(_relative(value, folder) if isinstance(value, Path) else value)}"
        yield f"{line:<26}  # {comment}\n" if comment else f"{line}\n"


def _toml(value: object) -> str:
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")


def _relative(path: Path, folder: Path) -> str:
    """A path from `folder`; or from the root, where the two share nothing more."""
    whole, start = path.absolute(), folder.resolve()
    if not whole.is_relative_to(start) or ".." in whole.parts:
        whole = whole.parent.resolve() / whole.name
    near = whole.parts[:2] == start.parts[:2]
    text = (Path(os.path.relpath(whole, start)) if near else whole).as_posix()
    if re.search("[\ud800-\udfff]", text):  # how Python keeps bytes that it cannot decode
        raise InputError(f"The name {text!a} is not UTF-8, as a recipe must be. Rename it.")
    return text
