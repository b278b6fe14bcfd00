"""Writing a prediction as compressed TIFF files, tile by tile and in bounded memory."""

import math
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from isal import isal_zlib

from atlaspress.atlas.files import replacing
from atlaspress.atlas.geometry import Array
from atlaspress.conversion.models.suitability import PixelSize
from atlaspress.conversion.models.tiler import TILE_MULTIPLE, Prediction
from atlaspress.conversion.sections import Box

Mapper = Callable[[Callable[[Any], Any], Iterable[Any]], Iterable[Any]]  # `map`, or a pool's

_SOFTWARE = "Atlaspress prediction"
_STRIP_ROWS = 64
LARGEST_IN_STRIPS = 100_000_000  # bytes of all files together
_BIGTIFF_BYTES = 4_000_000_000


def write_prediction(
    prediction: Prediction,
    paths: Sequence[Path],
    pixel_size_nm: PixelSize | None,
    mapper: Mapper = map,
) -> None:
    """Write a stain to one file, or each structure to its own as 0 and 255.

    Files are in strips, which ImageJ itself opens, unless that would hold too much in memory.
    """
    write = _write_strips if math.prod(prediction.shape) <= LARGEST_IN_STRIPS else _write_tiles
    write(prediction, paths, partial(_write_tiff, prediction, pixel_size_nm), mapper)


def is_untouched_prediction(path: Path) -> bool:
    """Whether a file was written here. Programs that edit pictures save it under their own name."""
    try:
        with tifffile.TiffFile(path) as file:
            return bool(file.pages.first.software == _SOFTWARE)
    except tifffile.TiffFileError:
        return False


def _pictures(prediction: Prediction, tile: Box) -> Array:
    """`(files, rows, columns, channels)` pixels."""
    pixels = prediction.read(tile)
    if prediction.card.kind == "stain":
        return pixels[None]
    return pixels.transpose(2, 0, 1)[..., None] * np.uint8(255)


def _encode(pixels: Array) -> bytes:
    return isal_zlib.compress(np.ascontiguousarray(pixels).data, 1)


def _write_strips(
    prediction: Prediction, paths: Sequence[Path], write: Callable[..., None], mapper: Mapper
) -> None:
    rows, columns, channels = prediction.shape
    whole = np.zeros((len(paths), rows, columns, channels // len(paths)), np.uint8)

    def fill(tile: Box) -> None:
        for picture, pixels in zip(whole, _pictures(prediction, tile), strict=True):
            picture[tile.slices] = pixels

    list(mapper(fill, prediction.needed_tiles()))
    for path, picture in zip(paths, whole, strict=True):
        strips = [picture[top : top + _STRIP_ROWS] for top in range(0, rows, _STRIP_ROWS)]
        write(path, iter(mapper(_encode, strips)), rowsperstrip=_STRIP_ROWS)


def _write_tiles(
    prediction: Prediction, paths: Sequence[Path], write: Callable[..., None], mapper: Mapper
) -> None:
    side = TILE_MULTIPLE

    def encode(tile: Box) -> dict[tuple[int, Box], bytes]:
        chunks = {}
        for index, pixels in enumerate(_pictures(prediction, tile)):
            for chunk in tile.tiles(side, side):
                if (part := pixels[chunk.within(tile).slices]).any():
                    padding = ((0, side - part.shape[0]), (0, side - part.shape[1]), (0, 0))
                    chunks[index, chunk] = _encode(np.pad(part, padding))
        return chunks

    blank = _encode(np.zeros((side, side, prediction.shape[2] // len(paths)), np.uint8))
    paths[0].parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryFile(dir=paths[0].parent) as spool:
        places: dict[tuple[int, Box], tuple[int, int]] = {}
        for chunks in mapper(encode, prediction.needed_tiles()):
            places |= {key: (spool.tell(), spool.write(data)) for key, data in chunks.items()}

        def spooled(index: int) -> Iterator[bytes]:
            for chunk in prediction.box.tiles(side, side):
                start, size = places.get((index, chunk), (0, 0))
                spool.seek(start)
                yield spool.read(size) or blank

        for index, path in enumerate(paths):
            write(path, spooled(index), tile=(side, side))


def _write_tiff(
    prediction: Prediction,
    pixel_size_nm: PixelSize | None,
    path: Path,
    chunks: Iterator[bytes],
    **layout: Any,
) -> None:
    channels = prediction.shape[2] if prediction.card.kind == "stain" else 1
    shape = prediction.shape if channels > 1 else prediction.shape[:2]
    if pixel_size_nm:
        layout |= {"resolution": [1e7 / nm for nm in pixel_size_nm], "resolutionunit": "CENTIMETER"}
    with replacing(path) as unfinished:
        tifffile.imwrite(
            unfinished,
            chunks,
            shape=shape,
            dtype=np.uint8,
            photometric="rgb" if channels == 3 else "minisblack",
            planarconfig="contig" if channels > 1 else None,
            compression="zlib",
            bigtiff=math.prod(shape) > _BIGTIFF_BYTES,
            software=_SOFTWARE,
            metadata=None,
            **layout,
        )
