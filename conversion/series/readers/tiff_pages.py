"""Regions of TIFF pages, decoding only the strips or tiles that they touch."""

import itertools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path
from typing import IO, Any

import numpy as np
import tifffile

from atlaspress.atlas.geometry import Array
from atlaspress.conversion.sections import Box
from atlaspress.conversion.series.raw import RawVoxels
from atlaspress.conversion.series.stacks import SourceFile
from atlaspress.conversion.series.streams import streamed_rows
from atlaspress.conversion.series.voxels import Index, Voxels, recently_decoded

_STREAMED_COMPRESSIONS = (5, 8, 32773, 32946)  # LZW, Deflate, PackBits and Deflate's older code


@dataclass(frozen=True)
class _Page:
    """Where a page's segments lie, and how they are decoded."""

    decode: Callable[..., Any]
    offsets: Array
    lengths: Array
    shape: tuple[int, int, int, int, int]  # separate samples, depth, rows, columns, samples
    segment: tuple[int, int, int]  # depth, rows, columns
    plain: RawVoxels | None  # the whole page, if it is stored uncompressed in one run
    streams: bool  # libvips decodes it row by row, to the same values


@dataclass(frozen=True, kw_only=True)
class TiffVoxels(Voxels):
    """An array whose leading axes count pages, which may lie in several files."""

    pages: tuple[tuple[SourceFile, int], ...]  # with the place of each page's directory
    page_axes: str
    page_shape: tuple[int, ...]

    def read(self, index: Index) -> Array:
        outer = max(
            n
            for n in range(len(self.shape) - 1)
            if math.prod(self.shape[:n]) == len(self.pages)
            and math.prod(self.shape[n:]) == math.prod(self.page_shape)
        )
        long = iter(
            part for part, n in zip(index[outer:], self.shape[outer:], strict=True) if n > 1
        )
        sides = zip(self.page_axes, self.page_shape, strict=True)
        within = {axis: next(long) if size > 1 else slice(0, 1) for axis, size in sides}
        numbers = np.arange(len(self.pages)).reshape(self.shape[:outer])[index[:outer]]
        blocks = [self._read_page(int(number), within) for number in np.ravel(numbers)]
        block = blocks[0] if len(blocks) == 1 else np.stack(blocks)
        return block.reshape([part.stop - part.start for part in index])

    def _read_page(self, number: int, within: dict[str, slice]) -> Array:
        file, offset = self.pages[number]
        if file != self.file:
            file.check()
        page = _page(file, offset)
        samples, depth = within.get("S", slice(0, 1)), within.get("Z", slice(0, 1))
        separate, joined = (samples, slice(0, 1)) if page.shape[0] > 1 else (slice(0, 1), samples)
        if page.plain:
            return page.plain.read((separate, depth, within["Y"], within["X"], joined))
        box = Box(within["Y"].start, within["X"].start, within["Y"].stop, within["X"].stop)
        planes = list(
            itertools.product(range(page.shape[0])[separate], range(page.shape[1])[depth])
        )
        out = np.empty((len(planes), *box.shape, page.shape[4]), self.dtype)
        with file.path.open("rb", buffering=0) as stream:
            for target, (sample, z) in zip(out, planes, strict=True):
                _fill(target, box, page, (sample, z), stream, (file, offset))
        return out[..., joined]


def plain_pages(voxels: TiffVoxels, _: Path) -> Iterator[Any]:
    """The plain bytes of pages whose strips are too large to decode for each region."""
    whole = {a: slice(0, n) for a, n in zip(voxels.page_axes, voxels.page_shape, strict=True)}
    if _streams(voxels):
        yield from streamed_rows(voxels.file.path)
    else:
        for number in range(len(voxels.pages)):
            yield np.ascontiguousarray(voxels._read_page(number, whole))


def unpacking_bytes(voxels: TiffVoxels) -> int:
    """The memory that `plain_pages` takes: a strip as it is stored, and as it is decoded."""
    page = _page(*voxels.pages[0])
    decoded = 0 if _streams(voxels) else math.prod(voxels.page_shape) * voxels.dtype.itemsize
    return int(page.lengths.max()) + 2 * decoded


def _streams(voxels: TiffVoxels) -> bool:
    return len(voxels.pages) == 1 and _page(*voxels.pages[0]).streams


def _fill(
    out: Array, box: Box, page: _Page, plane: tuple[int, int], stream: IO[bytes], key: object
) -> None:
    depth, rows, columns = page.segment
    layers, down, across = (-(-n // m) for n, m in zip(page.shape[1:4], page.segment, strict=True))
    layer, z = divmod(plane[1], depth)
    for row in range(box.top // rows, -(-box.bottom // rows)):
        for column in range(box.left // columns, -(-box.right // columns)):
            number = ((plane[0] * layers + layer) * down + row) * across + column
            cell = Box(row * rows, column * columns, (row + 1) * rows, (column + 1) * columns)
            part = cell.clipped(box)
            if not page.lengths[number]:
                out[part.within(box).slices] = 0
                continue
            decode = partial(_decode, page, number, stream)
            held = cell.clipped(Box(0, 0, *page.shape[2:4]))
            mostly_unused = 2 * math.prod(part.shape) <= depth * math.prod(held.shape)
            pixels = recently_decoded((key, number), decode) if mostly_unused else decode()
            out[part.within(box).slices] = pixels[z][part.within(cell).slices]


def _decode(page: _Page, number: int, stream: IO[bytes]) -> Array:
    stream.seek(page.offsets[number])
    pixels: Array = page.decode(stream.read(page.lengths[number]), number)[0]
    return pixels


@lru_cache(maxsize=128)
def _page(file: SourceFile, offset: int) -> _Page:
    with tifffile.TiffFile(file.path) as tiff:
        page: Any = tiff.pages.first
        if page.offset != offset:
            tiff.filehandle.seek(offset)
            page = tifffile.TiffPage(tiff, index=0)
        dtype = np.dtype(tiff.byteorder + page.dtype.char)
        plain = RawVoxels(file=file, shape=page.shaped, dtype=dtype, offset=page.dataoffsets[0])
        tile = (page.tiledepth, page.tilelength, page.tilewidth)
        return _Page(
            decode=partial(page.decode, jpegtables=page.jpegtables, jpegheader=page.jpegheader),
            offsets=np.array(page.dataoffsets),
            lengths=np.array(page.databytecounts),
            shape=page.shaped,
            segment=tile if page.is_tiled else (1, page.rowsperstrip, page.imagewidth),
            plain=plain if page.is_final else None,
            streams=page is tiff.pages.first
            and page.compression in _STREAMED_COMPRESSIONS
            and page.photometric in (1, 2)
            and page.shaped[:2] == (1, 1)
            and page.bitspersample == 8 * dtype.itemsize
            and dtype.name in ("uint8", "uint16", "int16", "uint32", "float32")
            and 1 not in page.extrasamples,
        )
