"""What a measurement gives, and the folder that the atlas page shows it from."""

import shutil
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from atlaspress.atlas.files import write_bytes, write_json
from atlaspress.atlas.spreadsheets import csv_file


class Table(NamedTuple):
    file: str
    title: str
    note: str
    header: Sequence[str]
    rows: Sequence[Sequence[object]]


class Plot(NamedTuple):
    file: str
    title: str
    note: str
    content: bytes


class Download(NamedTuple):
    """A large file that is already written, elsewhere."""

    file: str
    title: str
    note: str
    path: Path


Result = Table | Plot | Download


def rounded(value: float, digits: int = 5) -> float:
    """A number with no more significant digits than its method warrants."""
    return float(f"{value:.{digits}g}")


def write_results(out: Path, results: Iterable[Result]) -> None:
    """Write each result's file, and `index.json`, which lists them."""
    index: dict[str, list[dict[str, str]]] = {"tables": [], "plots": [], "downloads": []}
    for result in results:
        entry = {"title": result.title, "note": result.note, "file": result.file}
        if isinstance(result, Table):
            write_bytes(out / result.file, csv_file(result.header, result.rows))
            index["tables"].append(entry)
        elif isinstance(result, Plot):
            write_bytes(out / result.file, result.content)
            index["plots"].append(entry)
        else:
            shutil.copyfile(result.path, out / result.file)
            index["downloads"].append(entry)
    write_json(out / "index.json", index)
