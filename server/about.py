"""The facts and tables on an atlas's own page, and its schema.org record."""

import csv
import io
import json
import re
from dataclasses import dataclass
from itertools import islice
from typing import Any
from urllib.parse import quote

from atlaspress.atlas.folder import AtlasFolder
from atlaspress.atlas.manifest import MANIFEST, Layer, Manifest
from atlaspress.atlas.spreadsheets import csv_file
from atlaspress.atlas.units import format_length
from atlaspress.atlas.views import reference_layer
from atlaspress.server.data.files import open_file
from atlaspress.server.page_data import Hosting, data_folder, volume_folder

_MOST_ROWS = 200
_HEAD_BYTES = 1 << 20  # of a table, which hold those rows
_POWERS = str.maketrans("23", "²³")
_CREATIVE_COMMONS = re.compile(r"cc[ -](by(?:[ -](?:nc|nd|sa))*)[ -](\d\.\d)")

Entry = dict[str, str]


@dataclass(frozen=True)
class Table:
    """The head of a measurement's CSV file."""

    title: str
    note: str
    address: str
    header: list[str]
    rows: list[list[tuple[str, bool]]]  # each cell's text, and whether it is a number
    complete: bool


def length_text(nm: float) -> str:
    return format_length(float(f"{nm:.4g}")).replace("um", "µm")


def voxel_text(layer: Layer) -> str:
    return " × ".join(length_text(side) for side in layer.voxel_size_nm)


def structure_count(manifest: Manifest) -> int:
    present = (s for layer in manifest.layers for s in layer.structures if s.voxels)
    return sum(not structure.unnamed for structure in present)


def facts(manifest: Manifest) -> dict[str, str]:
    layer = reference_layer(manifest)
    extent = (count * side for count, side in zip(layer.size_xyz, layer.voxel_size_nm, strict=True))
    found = {"Size": " × ".join(map(length_text, extent)), "Voxel": voxel_text(layer)}
    if sections := manifest.sections:
        absent = len(sections.absent)
        filled = f", of which {absent} filled in" if absent else ""
        found["Sections"] = f"{layer.size_xyz[2]:,}{filled}"
        found["Alignment"] = sections.registration.replace("none", "as scanned")
    if count := structure_count(manifest):
        found["Structures"] = f"{count:,}"
    return found


def license_url(name: str) -> str | None:
    """The page of a licence that is given as an address, or is one of Creative Commons's."""
    if re.fullmatch(r"https?://\S+", name):
        return name
    if re.fullmatch(r"cc0([ -]1\.0)?", name.lower()):
        return "https://creativecommons.org/publicdomain/zero/1.0/"
    if match := _CREATIVE_COMMONS.fullmatch(name.lower()):
        return f"https://creativecommons.org/licenses/{match[1].replace(' ', '-')}/{match[2]}/"
    return None


def citation(manifest: Manifest, hosting: Hosting) -> str:
    """The authors' own citation, or else one made of their names, the title and the address."""
    address = hosting.public_url and f"{hosting.public_url}/a/{manifest.id}/"
    parts = ", ".join(manifest.authors), manifest.title, "3D atlas", address
    return manifest.citation or ". ".join(part.rstrip(".") for part in parts if part)


def picture(atlas: AtlasFolder, name: str) -> str | None:
    """The address of one of the pictures that the build drew, relative to the gallery."""
    folder = atlas.manifest.pictures
    return folder and f"{data_folder(atlas)}{folder}/{name}.jpg"


def volume_address(atlas: AtlasFolder, layer: Layer, hosting: Hosting) -> str:
    """Where other programs open a layer, relative to the gallery."""
    if hosting.chunked and not hosting.api:
        return volume_folder(atlas, hosting) + quote(layer.data)
    return f"{data_folder(atlas)}layers/{quote(layer.name)}"


def dataset(atlas: AtlasFolder, hosting: Hosting) -> dict[str, Any]:
    """The schema.org Dataset that search engines read."""
    manifest, base = atlas.manifest, hosting.public_url or "../.."
    preview = picture(atlas, "preview")
    download = {
        "@type": "DataDownload",
        "encodingFormat": "application/json",
        "contentUrl": f"{base}/{data_folder(atlas)}{MANIFEST}",
    }
    record = {
        "@context": "https://schema.org",
        "@type": "Dataset",
        "name": manifest.title,
        "description": summary(manifest),
        "identifier": manifest.id,
        "url": f"{base}/a/{manifest.id}/",
        "creator": [{"@type": "Person", "name": name} for name in manifest.authors],
        "license": license_url(manifest.license) or manifest.license,
        "citation": manifest.citation,
        "image": preview and f"{base}/{preview}",
        "isAccessibleForFree": not manifest.private,
        "distribution": [download],
    }
    return {key: value for key, value in record.items() if value not in ("", [], None)}


def summary(manifest: Manifest) -> str:
    return manifest.description or f"{manifest.title}: a 3D atlas to explore in your browser."


def measurements(atlas: AtlasFolder) -> tuple[list[Table], list[Entry], list[Entry]]:
    """The tables, the plots and the other files that the build measured."""
    if not (part := atlas.manifest.measurements):
        return [], [], []

    def head(name: str) -> str:
        content = open_file(atlas.path, f"{part}/{name}").read(0, _HEAD_BYTES)
        return content.decode("utf-8-sig", errors="replace")

    index, folder = json.loads(head("index.json")), f"{data_folder(atlas)}{part}/"
    tables = []
    for entry in index["tables"]:
        header, *rows = islice(csv.reader(io.StringIO(head(entry["file"]))), _MOST_ROWS + 2)
        cells = [list(map(_cell, header, row)) for row in rows[:_MOST_ROWS]]
        address = folder + quote(entry["file"])
        complete = len(rows) <= _MOST_ROWS
        tables.append(Table(entry["title"], entry["note"], address, header, cells, complete))
    plots, downloads = (
        [entry | {"address": folder + quote(entry["file"])} for entry in index.get(kind, [])]
        for kind in ("plots", "downloads")
    )
    return tables, plots, downloads


def heading(column: str) -> str:
    """A CSV column's name for people: "volume_mm3" becomes "Volume (mm³)"."""
    unit = re.compile(r"(?<!_per)_([munµ]m)([23]?)$")
    named = unit.sub(lambda m: f" ({m[1].replace('u', 'µ')}{m[2].translate(_POWERS)})", column)
    return named[:1].upper() + named[1:].replace("_", " ")


def _cell(column: str, text: str) -> tuple[str, bool]:
    if column in ("layer", "name", "id", "parent"):
        return text, text.isdecimal()
    if re.fullmatch(r"-?\d*\.?\d+(e[+-]?\d+)?", text):
        return (f"{value:,.0f}" if abs(value := float(text)) >= 1e4 else f"{value:.4g}"), True
    return text, False


def structures_csv(manifest: Manifest) -> bytes:
    rows = (
        (layer.name, s.id, s.name, s.acronym, s.parent, s.color, s.description)
        for layer in manifest.layers
        for s in layer.structures
    )
    return csv_file(("layer", "id", "name", "acronym", "parent", "color", "description"), rows)
