"""PNG, JPEG, JPEG 2000 and BMP: pictures that are decoded whole, or unpacked once if large."""

import math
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
        channels, dtype = _layout(path, picture)
        shape, file = (picture.height, picture.width, channels), SourceFile.at(path)
        voxels: Voxels = _SmallPicture(file=file, shape=shape, dtype=dtype)
        if math.prod(shape) * dtype.itemsize > WHOLE_BYTES:
            streams = picture.format in ("PNG", "JPEG") and picture.mode != "P"
            pieces = partial(_pieces, shape, dtype, streams and "transparency" not in picture.info)
            voxels = PackedVoxels(
                file=file, shape=shape, dtype=dtype, pieces=pieces, folder=request.unpack_into
            )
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


def _pieces(
    shape: tuple[int, ...], dtype: np.dtype[Any], streams: bool, path: Path
) -> Iterator[Any]:
    if not streams:
        yield np.ascontiguousarray(_decode(path, shape, dtype))
        return
    for rows in streamed_rows(path):
        yield np.frombuffer(rows, np.uint8) > 0 if dtype.kind == "b" else rows
