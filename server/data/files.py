"""Opening files of an atlas folder, and nothing outside it."""

import os
import re
import threading
from functools import lru_cache
from pathlib import Path

from atlaspress.atlas.checksums import Checksums, read_checksums
from atlaspress.server.media_types import split_part

# No segment is hidden, climbs, or names a drive or a stream on Windows.
_PLAIN_PATH = re.compile(r"[\w-][\w. +-]*(/[\w-][\w. +-]*)*")


class NotFoundError(Exception):
    """The atlas never held this. Viewers take a chunk or shard that is not found as empty."""


class GoneError(Exception):
    """A rebuild has removed the part, or a file of it is lost or cut short."""


class OpenFile:
    """A file that many threads read at once. It closes when the last of them lets go."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        self._lock = threading.Lock()
        self.status = os.fstat(descriptor)

    def __del__(self) -> None:
        os.close(self._descriptor)

    if hasattr(os, "pread"):

        def read(self, offset: int, size: int) -> bytes:
            return os.pread(self._descriptor, size, offset)

    else:

        def read(self, offset: int, size: int) -> bytes:
            with self._lock:
                os.lseek(self._descriptor, offset, os.SEEK_SET)
                return os.read(self._descriptor, size)


def open_file(root: Path, path: str) -> OpenFile:
    """The regular file at a relative path. Links that lead out of `root` are not followed."""
    if not _PLAIN_PATH.fullmatch(path):
        raise NotFoundError
    expected = _published_size(root, path)
    try:
        real = (root / path).resolve(strict=True)
        if real.is_relative_to(root.resolve()) and real.is_file():
            file = OpenFile(os.open(real, os.O_RDONLY | getattr(os, "O_BINARY", 0)))
            if expected in (None, file.status.st_size):
                return file
    except OSError as error:
        # Running out of descriptors, say, must pass neither for an empty shard nor a lost one.
        if expected is not None and not isinstance(error, FileNotFoundError):
            raise
    raise NotFoundError if expected is None else GoneError


def _published_size(root: Path, path: str) -> int | None:
    """The size that a file's part lists for it. Raises `GoneError` if the part is not there."""
    if not (split := split_part(path)):
        return None
    try:
        listed = _listing(root / split[0]).get(split[1])
    except (OSError, ValueError) as error:
        raise GoneError from error
    return listed[0] if listed else None


@lru_cache(maxsize=1024)
def _listing(part: Path) -> Checksums:
    return read_checksums(part)
