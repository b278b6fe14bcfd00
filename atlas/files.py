"""Writing files so that no reader, and no later run, ever meets half of one."""

import json
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

PARTIAL = ".partial-"


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A path to write to, with the same suffix, that takes the place of `path` on success."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f"{PARTIAL}{secrets.token_hex(4)}{''.join(path.suffixes)}")
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_bytes(path: Path, data: bytes) -> None:
    """Write a whole file, or nothing."""
    with replacing(path) as partial:
        partial.write_bytes(data)


def write_json(path: Path, value: object) -> None:
    """Write a whole JSON file, or nothing."""
    write_bytes(path, json.dumps(value, separators=(",", ":"), allow_nan=False).encode())


def delete(path: Path) -> None:
    """Delete a file or a folder. A folder is renamed first, so half of it never passes for it."""
    if path.is_dir():
        shutil.rmtree(path.rename(path.with_name(f"{PARTIAL}{secrets.token_hex(4)}")))
    else:
        path.unlink()
