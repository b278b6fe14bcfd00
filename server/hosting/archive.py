"""An atlas as one zip file, made while it is sent."""

import io
import zipfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from atlaspress.atlas.folder import AtlasFolder
from atlaspress.server.hosting.contents import stored_files

_BLOCK_BYTES = 1 << 20


class _Outbox(io.RawIOBase):
    """What a zip writer has written and a response has not yet sent."""

    def __init__(self) -> None:
        self.pieces: list[bytes] = []

    def write(self, data: Any) -> int:
        self.pieces.append(bytes(data))
        return len(self.pieces[-1])

    def take(self) -> bytes:
        pieces, self.pieces = self.pieces, []
        return b"".join(pieces)


def zipped(atlas: AtlasFolder) -> Iterator[bytes]:
    """It breaks off if a rebuild takes a file."""
    return _zip(atlas.manifest.id, stored_files(atlas))


def _zip(folder: str, files: Mapping[str, Path | bytes]) -> Iterator[bytes]:
    outbox = _Outbox()
    with zipfile.ZipFile(outbox, "w") as archive:
        for name, file in files.items():
            source = file.open("rb") if isinstance(file, Path) else io.BytesIO(file)
            with source, archive.open(f"{folder}/{name}", "w", force_zip64=True) as entry:
                while block := source.read(_BLOCK_BYTES):
                    entry.write(block)
                    yield outbox.take()
    yield outbox.take()
