"""PNG, JPEG, JPEG 2000 and BMP: pictures that are decoded whole, or unpacked once if large."""

import math
import shutil
import tempfile
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from PIL import BmpImagePlugin, Jpeg2KImagePlugin, JpegImagePlugin, PngImagePlugin

from atlaspress.atlas.errors import InputError
from atlaspress.atlas.geometry import Array
from atlaspress.conversion.series.raw import PackedVoxels
from atlaspress.conversion.series.stacks import (
    Request,
    SourceFile,
    Stack,
    damaged,
    pixel_size_from_dpi,
)
from atlaspress.conversion.series.streams import streamed_rows
from atlaspress.conversion.series.values import with_palette
from atlaspress.conversion.series.voxels import (
    WHOLE_BYTES,
    Index,
    Voxels,
    planes_of,
    recently_decoded,
)

# Opening by class rather than by `Image.open` avoids Pillow's limit on pixels, which slides exceed.
_OPENERS: dict[bytes, Callable[[Path], Any]] = {
    b"\x89P": PngImagePlugin.PngImageFile,
    b"\xff\xd8": JpegImagePlugin.JpegImageFile,
    b"\0\0": Jpeg2KImagePlugin.Jpeg2KImageFile,
    b"BM": BmpImagePlugin.BmpImageFile,
}
_ENDINGS = {"PNG": b"IEND", "JPEG": b"\xff\xd9", "JPEG2000": b"\xff\xd9"}
_PNG_CHANNELS = {0: 1, 2: 3, 3: 1, 4: 2, 6: 4}  # by colour type


@dataclass(frozen=True, kw_only=True)
class _SmallPicture(Voxels):
    def read(self, index: Index) -> Array:
        decode = partial(_decode, self.file.path, self.shape, self.dtype)
        if all(part == slice(0, size) for part, size in zip(index, self.shape, strict=True)):
            return decode()
        return recently_decoded(self.file, decode)[index]


def read(path: Path, request: Request) -> Stack:
    with _open(path) as picture:
        if picture.mode == "CMYK":
            raise InputError(f"{path} has the colour model CMYK. Save it as RGB or grey.")
        if picture.format == "PNG" and picture.n_frames > 1:
            raise InputError(
                f"{path} is an animation of {picture.n_frames} pictures. Save it as a TIFF stack."
            )
        channels, dtype = _layout(path, picture)
        shape, file = (picture.height, picture.width, channels), SourceFile.at(path)
        voxels: Voxels = _SmallPicture(file=file, shape=shape, dtype=dtype)
        if math.prod(shape) * dtype.itemsize > WHOLE_BYTES:
            voxels = _packed(voxels, picture, request)
        elif not _ends_properly(path, picture.format):
            picture.load()  # some cameras append data, so only decoding tells if it is cut short
        stack = Stack(
            planes=planes_of(voxels, "yxs", request),
            pixel_size=pixel_size_from_dpi(picture.info.get("dpi", (0, 0))),
            unit_nm=1.0,
            rgb=channels >= 3,
            alpha=channels in (2, 4),
            surely_alpha=True,
            lossy=picture.format == "JPEG",
        )
        if picture.mode != "P":
            return stack
        palette = np.array(picture.getpalette() if picture.format != "PNG" else _colors(picture))
        return with_palette(stack, palette.reshape(-1, 3).astype(np.uint8), request.labels)


def _open(path: Path) -> Any:
    with path.open("rb") as file:
        opener = _OPENERS.get(file.read(2))
    if opener is None:
        raise damaged(path, "it does not begin as a picture does")
    return opener(path)


def _colors(picture: Any) -> list[int]:
    """A PNG's palette; `getpalette` would decode the whole picture first."""
    return list(picture.palette.palette)


def _layout(path: Path, picture: Any) -> tuple[int, np.dtype[Any]]:
    """The channels and their type. Pillow reports 16-bit colour as 8-bit."""
    with path.open("rb") as file:
        start = file.read(4096)
    if picture.format == "PNG" and start[24] == 16:
        return _PNG_CHANNELS[start[25]], np.dtype(np.uint16)
    if picture.format == "JPEG2000" and b"ihdr" in start:
        bits = start[start.index(b"ihdr") + 14] + 1
        return len(picture.getbands()), np.dtype(np.uint8 if bits <= 8 else np.uint16)
    return len(picture.getbands()), np.dtype(bool if picture.mode == "1" else np.uint8)


def _ends_properly(path: Path, kind: str) -> bool:
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - 16))
        return kind in _ENDINGS and _ENDINGS[kind] in file.read()


def _decode(path: Path, shape: tuple[int, ...], dtype: np.dtype[Any]) -> Array:
    with _open(path) as picture:
        if dtype.itemsize == 1 and picture.format != "JPEG2000":
            pixels = np.asarray(picture)
            # Pillow's true is the byte 255, which NumPy does not expect of a boolean.
            return (pixels.view(np.uint8) > 0 if pixels.dtype == bool else pixels).reshape(shape)
    import imagecodecs

    decode: Any = imagecodecs.png_decode if picture.format == "PNG" else imagecodecs.jpeg2k_decode
    return np.atleast_3d(decode(path.read_bytes()))[..., : shape[2]].astype(dtype, copy=False)


def _packed(voxels: Voxels, picture: Any, request: Request) -> PackedVoxels:
    pieces: Callable[[Path], Iterator[Any]] = streamed_rows
    held = 0
    if picture.format not in ("PNG", "JPEG"):
        pieces = partial(_whole, voxels.shape, voxels.dtype)
        held = math.prod(voxels.shape) * (
            4 + 2 * voxels.dtype.itemsize
        )  # OpenJPEG decodes to int32
    elif picture.mode in ("P", "1") or "transparency" in picture.info:
        pieces = partial(_stored_values, picture.tile[0].offset - 8)
    return PackedVoxels(**vars(voxels), pieces=pieces, folder=request.unpack_into, held_bytes=held)


def _whole(shape: tuple[int, ...], dtype: np.dtype[Any], path: Path) -> Iterator[Any]:
    yield np.ascontiguousarray(_decode(path, shape, dtype))


def _stored_values(first_data: int, path: Path) -> Iterator[Any]:
    """libvips would apply a PNG's palette and transparent colour, so it gets a copy without."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        with path.open("rb") as file, Path(folder, "bare.png").open("wb") as bare:
            start = bytearray(file.read(29))  # the signature, and IHDR up to its checksum
            bits, indexed = start[24], start[25] == 3
            start[25] = 0 if indexed else start[25]
            bare.write(start + zlib.crc32(start[12:]).to_bytes(4))
            file.seek(first_data)
            shutil.copyfileobj(file, bare)
        stretch = 255 // (2**bits - 1) if bits == 1 or indexed else 1  # of grey, to fill a byte
        for rows in streamed_rows(Path(bare.name)):
            yield np.frombuffer(rows, np.uint8) // stretch
