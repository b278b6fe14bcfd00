"""Short hashes of a stage's inputs, of a source file's state, and of a file's bytes."""

import dataclasses
import json
from pathlib import Path
from typing import Any

import numpy as np
import xxhash


def fingerprint(*inputs: object) -> str:
    """A hash of plain values, arrays, settings, dataclasses and anything with a `stamp`."""
    return xxhash.xxh3_64_hexdigest(json.dumps(inputs, default=_plain).encode())


def file_stamp(path: Path) -> str:
    """A hash that changes when a file is edited or replaced, without reading it."""
    status = path.stat()
    # Channels in separate folders have files of one name, size and, on some disks, time.
    name = path.absolute().parts[-2:]
    return fingerprint(name, status.st_size, status.st_mtime_ns, status.st_ctime_ns)


def _plain(value: Any) -> object:
    if hasattr(value, "stamp"):
        return value.stamp
    if isinstance(value, np.ndarray):
        return value.shape, value.dtype.str, xxhash.xxh3_64_hexdigest(value.tobytes())
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, Path | np.dtype | range):
        return str(value)
    if isinstance(value, set | frozenset):
        return sorted(value)
    if dataclasses.is_dataclass(value):
        return [getattr(value, field.name) for field in dataclasses.fields(value)]
    return dict(value)  # settings, records and mappings
