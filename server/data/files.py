"""Opening files of an atlas folder, and nothing outside it."""

import os
import re
import stat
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
    """A rebuild has removed the part, or the part has lost a file."""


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
    if not _PLAIN_PATH.fullmatch(path) or len(path) > 1000:
        raise NotFoundError
    try:
        real = (root / path).resolve(strict=True)
        if real.is_relative_to(root.resolve()) and stat.S_ISREG(real.stat().st_mode):
            return OpenFile(os.open(real, os.O_RDONLY | getattr(os, "O_BINARY", 0)))
    except (FileNotFoundError, NotADirectoryError):
        pass
    except OSError as error:
        if _was_published(root, path):
            raise  # out of descriptors, say, which must not pass for an empty shard
        raise NotFoundError from error
    raise GoneError if _was_published(root, path) else NotFoundError


def _was_published(root: Path, path: str) -> bool:
    """Whether a file belongs to its part. Raises `GoneError` if the part is not there to say."""
    if not (split := split_part(path)):
        return False
    try:
        return split[1] in _listing(root / split[0])
    except OSError as error:
        raise GoneError from error


@lru_cache(maxsize=1024)
def _listing(part: Path) -> Checksums:
    return read_checksums(part)
