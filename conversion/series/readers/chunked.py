"""Arrays that are folders of chunks, read through tensorstore."""

import json
import os
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import tensorstore
import xxhash

from atlaspress.atlas.geometry import Array
from atlaspress.conversion.series.stacks import SourceFile
from atlaspress.conversion.series.voxels import Index, Voxels


@dataclass(frozen=True, kw_only=True)
class ChunkedVoxels(Voxels):
    spec: str  # what tensorstore opens, as JSON

    def read(self, index: Index) -> Array:
        return np.asarray(_open(self.spec, str(self.key))[index].read().result())


def open_chunked(file: SourceFile, spec: dict[str, Any], folder: Path, stamp: str) -> ChunkedVoxels:
    """The array in `folder` that a tensorstore `spec` describes."""
    text = json.dumps(
        {**spec, "kvstore": {"driver": "file", "path": f"{folder.resolve().as_posix()}/"}}
    )
    key = (stamp, folder.name, str(spec))
    store = _open(text, str(key))
    return ChunkedVoxels(
        file=file,
        shape=tuple(store.shape),
        dtype=store.dtype.numpy_dtype,
        key=key,
        chunks=tuple(store.chunk_layout.read_chunk.shape),
        spec=text,
    )


def folder_stamp(folder: Path) -> str:
    """A hash that changes when any chunk does. None is read."""
    digest = xxhash.xxh3_64()
    for parent, folders, names in os.walk(folder):
        folders.sort()
        for name in sorted(names):
            status = Path(parent, name).stat()
            digest.update(os.fsencode(f"{name} {status.st_size} {status.st_mtime_ns}"))
    return digest.hexdigest()


@cache
def _context() -> Any:
    # Workers are the parallelism.
    return tensorstore.Context({"data_copy_concurrency": {"limit": 1}})


@lru_cache(maxsize=32)
def _open(spec: str, _stamp: str) -> Any:
    store: Any = tensorstore.open(json.loads(spec), read=True, context=_context()).result()
    return store.translate_to[0]
