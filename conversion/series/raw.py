"""Plain voxels at a place in a file, and packed ones that are unpacked once to be read so."""

import math
import mmap
import shutil
import tempfile
import threading
import weakref
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import numpy as np
from cachetools import LRUCache, cached

from atlaspress.atlas.errors import InputError
from atlaspress.atlas.files import replacing
from atlaspress.atlas.geometry import Array
from atlaspress.atlas.units import format_bytes
from atlaspress.conversion.fingerprints import fingerprint
from atlaspress.conversion.series.stacks import SourceFile, blaming, damaged
from atlaspress.conversion.series.voxels import Index, Voxels

PIECE_BYTES = 4_000_000


@dataclass(frozen=True, kw_only=True)
class RawVoxels(Voxels):
    """An uncompressed array whose last axis runs fastest."""

    offset: int = 0

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize

    def checked(self) -> "RawVoxels":
        """Itself, if the file is long enough to hold it."""
        size = self.file.path.stat().st_size
        if self.offset < 0 or size < self.offset + self.nbytes:
            needed = max(0, self.offset) + self.nbytes
            raise damaged(self.file.path, f"it has {size:,} of {needed:,} bytes")
        return self

    def read(self, index: Index) -> Array:
        with self.file.path.open("rb") as file:
            return self._read_from(file, self.offset, index)

    def _read_from(self, file: IO[bytes], offset: int, index: Index) -> Array:
        strides = [math.prod(self.shape[i + 1 :]) * self.dtype.itemsize for i in range(len(index))]
        steps = list(zip(index, strides, strict=True))
        first = offset + sum(part.start * stride for part, stride in steps)
        end = offset + sum((part.stop - 1) * stride for part, stride in steps) + self.dtype.itemsize
        start = first - first % mmap.ALLOCATIONGRANULARITY
        shape = [part.stop - part.start for part in index]
        # A mapping that lasted would count as this process's memory, so each read has its own.
        with mmap.mmap(file.fileno(), end - start, access=mmap.ACCESS_READ, offset=start) as mapped:
            return np.ndarray(shape, self.dtype, mapped, first - start, strides).copy()


@dataclass(frozen=True, kw_only=True)
class PackedVoxels(RawVoxels):
    """An array that can only be decoded from its start. `offset` counts decoded bytes."""

    pieces: Callable[[Path], Iterator[Any]]  # decodes the file, as buffers of its plain bytes
    folder: Path | None  # where it is kept; with none, each process unpacks a temporary copy
    held_bytes: int = 0  # the memory that decoding takes, where it cannot go piece by piece

    @property
    def name(self) -> str:
        return fingerprint(self.file.stamp, self.key, self.shape, self.dtype, self.offset)

    @property
    def kept(self) -> Path | None:
        return self.folder / self.name if self.folder else None

    def keep(self) -> None:
        """Unpack it to its lasting place."""
        assert self.kept is not None
        with replacing(self.kept) as partial, partial.open("wb") as out:
            self.unpack(out, self.kept.parent)
            self.file.check()

    def read(self, index: Index) -> Array:
        if (kept := self.kept) and kept.exists():
            with kept.open("rb") as file:
                return self._read_from(file, self.offset, index)
        copy = _temporary_copy(self)
        return self._read_from(copy.file, self.offset, index)

    def unpack(self, out: IO[bytes], folder: Path) -> None:
        """Write its plain bytes to a file in `folder`."""
        needed = self.offset + self.nbytes
        if shutil.disk_usage(folder).free < needed:
            raise InputError(
                f"{self.file.path} unpacks to {format_bytes(needed)}, for which {folder} has no "
                "room. Free some space, or save the picture as a tiled TIFF."
            )
        for piece in self._decoded():
            out.write(piece)
            if out.tell() > needed + PIECE_BYTES:
                break
        if out.tell() < needed:
            raise damaged(self.file.path, f"it unpacks to {out.tell():,} of {needed:,} bytes")
        out.flush()

    def _decoded(self) -> Iterator[Any]:
        with blaming(self.file.path):
            yield from self.pieces(self.file.path)


class _TemporaryCopy:
    """An unpacked array in a nameless file, which goes when nobody needs it."""

    def __init__(self, voxels: PackedVoxels) -> None:
        self.file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self.file.close)
        voxels.unpack(self.file, Path(tempfile.gettempdir()))


@cached(LRUCache(8), key=lambda voxels: voxels.name, lock=threading.Lock())
def _temporary_copy(voxels: PackedVoxels) -> _TemporaryCopy:
    return _TemporaryCopy(voxels)


def inflated(path: Path, start: int = 0) -> Iterator[bytes]:
    """The plain bytes of the zlib stream, or the gzip members, from `start` on."""
    from isal import igzip, isal_zlib

    with path.open("rb") as file:
        file.seek(start)
        if file.peek(2).startswith(b"\x1f\x8b"):
            with igzip.open(file) as members:  # type: ignore[no-untyped-call]
                yield from iter(lambda: members.read(PIECE_BYTES), b"")
            return
        stream = isal_zlib.decompressobj()
        while not stream.eof:
            packed = stream.unconsumed_tail or file.read(PIECE_BYTES // 4)
            plain = stream.decompress(packed, PIECE_BYTES)
            if not packed and not plain:
                raise EOFError("its compressed data ends early")
            yield plain


def companion(header: Path, name: str) -> SourceFile:
    """The file of voxels that a header names."""
    path = header.parent / name.replace("\\", "/")
    if not path.is_file():
        raise InputError(f"{header} keeps its voxels in {path}, which is missing. Put it there.")
    return SourceFile.at(path)
