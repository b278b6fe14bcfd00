"""Finding and reading files of outlines."""

import importlib
import zipfile
from pathlib import Path

import numpy as np

from atlaspress.atlas.errors import InputError
from atlaspress.conversion.series.drawings.outlines import Outline
from atlaspress.conversion.series.files import is_image, list_files
from atlaspress.conversion.series.stacks import blaming, damaged
from atlaspress.conversion.series.voxels import MAX_SIDE

_READERS = {".geojson": "qupath", ".json": "qupath", ".roi": "imagej", ".zip": "imagej"}


def is_drawing(path: Path) -> bool:
    """Whether a file holds outlines. JSON and zip files are looked into."""
    suffix = path.suffix.lower()
    if suffix not in _READERS or not path.is_file():
        return False
    if suffix == ".json":
        with path.open("rb") as file:
            return b'"Feature' in file.read(4096)
    if suffix == ".zip" and zipfile.is_zipfile(path):
        with blaming(path), zipfile.ZipFile(path) as archive:
            names = archive.namelist()
        return not names or any(name.lower().endswith(".roi") for name in names)
    return True


def list_drawings(source: Path) -> list[Path]:
    """The files of outlines that a source means; none if it means pictures."""
    found = [path for path in list_files(source, is_drawing) if is_drawing(path)]
    if found and source.is_dir() and (pictures := list_files(source, is_image)):
        raise InputError(
            f"{source} holds both outlines ({found[0].name}) and pictures ({pictures[0].name}). "
            f"Say which are the labels with a pattern, such as {source / f'*{found[0].suffix}'}."
        )
    return found


def read_outlines(path: Path) -> list[Outline]:
    """The areas drawn in a file. Points and lines enclose nothing, and are left out."""
    reader = importlib.import_module(f"{__package__}.{_READERS[path.suffix.lower()]}")
    with blaming(path):
        outlines = list(reader.read(path))
    if not all((np.abs(ring) <= MAX_SIDE).all() for outline in outlines for ring in outline.rings):
        raise damaged(path, f"it has a point beyond {MAX_SIDE:,} pixels")
    return outlines
