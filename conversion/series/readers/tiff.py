"""TIFF and its kin: BigTIFF, OME-TIFF, ImageJ hyperstacks, pyramids and Aperio slides."""

import logging
import math
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from tifffile import COMPRESSION, PHOTOMETRIC

from atlaspress.atlas.errors import InputError
from atlaspress.conversion.series.raw import PackedVoxels, RawVoxels
from atlaspress.conversion.series.readers.tiff_metadata import described
from atlaspress.conversion.series.readers.tiff_pages import TiffVoxels, plain_pages, unpacking_bytes
from atlaspress.conversion.series.stacks import Request, SourceFile, Stack, damaged
from atlaspress.conversion.series.values import Inverted, with_palette
from atlaspress.conversion.series.voxels import WHOLE_BYTES, Voxels, planes_of

_AXES = {"Y": "y", "X": "x", "Z": "z", "C": "c", "S": "s", "T": "t", "R": "p", "P": "p", "M": "p"}
_SIDE_PICTURES = ("thumbnail", "label", "macro", "overview", "label image", "macro image")
_FEW_CHANNELS = 12
_JPEG = (COMPRESSION.JPEG, COMPRESSION.OJPEG, COMPRESSION.APERIO_JP2000_YCBC)
_COMPLAINTS: ContextVar[list[logging.LogRecord] | None] = ContextVar("complaints", default=None)


def read(path: Path, request: Request) -> Stack:
    with _complaints() as complaints, tifffile.TiffFile(_master(path)) as tiff:
        index = _choose_series(tiff, path, request)
        series, page = tiff.series[index], tiff.series[index].keyframe
        _check_page(path, page)
        voxels, *reduced = (_voxels(path, level, request) for level in series.levels)
        _check_complaints(path, complaints)
        planes = planes_of(voxels, _axes(series, request), request, reduced)
        colour = page.photometric in (PHOTOMETRIC.RGB, PHOTOMETRIC.YCBCR)
        untagged = colour and page.samplesperpixel == 4 and not page.extrasamples  # by OpenCV
        alpha = page.extrasamples in ((1,), (2,)) or untagged
        stack = Stack(
            planes=planes,
            rgb=colour and planes[0].shape[2] == 3 + alpha,
            alpha=alpha and planes[0].shape[2] == (4 if colour else 2),
            lossy=page.compression in _JPEG,
            companions=tuple(_files(series)) if series.is_multifile else (),
        )
        inverted = page.photometric == PHOTOMETRIC.MINISWHITE and series.dtype.kind in "bu"
        if inverted and not request.labels:
            brightest = 2**page.bitspersample - 1
            stack = replace(stack, planes=[Inverted.of(p, brightest=brightest) for p in planes])
        # ImageJ and Bio-Formats store a channel's lookup table as a palette; its values are data.
        indexed = page.photometric == PHOTOMETRIC.PALETTE and not (tiff.is_imagej or tiff.is_ome)
        if indexed and page.colormap is not None:
            palette = page.colormap.T >> (8 if page.colormap.max() > 255 else 0)
            stack = with_palette(stack, palette.astype(np.uint8), keep_indices=request.labels)
        return described(stack, tiff, index)


def _master(path: Path) -> Path:
    """The file that describes this one, which is another in some OME-TIFFs of several files."""
    if ".ome." not in path.name.lower():
        return path
    from xml.etree import ElementTree

    with tifffile.TiffFile(path) as tiff:
        xml = tiff.ome_metadata
    pointer = ElementTree.fromstring(xml).find("{*}BinaryOnly") if xml else None
    master = path if pointer is None else path.with_name(pointer.get("MetadataFile", path.name))
    return master if master.is_file() and master.suffix.lower() in (".tif", ".tiff") else path


def _choose_series(tiff: Any, path: Path, request: Request) -> int:
    if not tiff.series:
        raise damaged(path, "it holds no picture")
    largest = max(series.size for series in tiff.series)
    pictures = [
        index
        for index, series in enumerate(tiff.series)
        if series.size == largest
        or not (series.name.lower() in _SIDE_PICTURES or series.keyframe.is_reduced)
    ]
    unexplained = all(set(s.axes) <= set("IQYXS") and not s.is_pyramidal for s in tiff.series)
    if request.scenes and unexplained and len(pictures) == len(tiff.series) and not tiff.is_ome:
        # tifffile gathers plain pages by their size, which loses their order.
        pages = [page.aspage() for page in tiff.pages]
        tiff.series[:] = [tifffile.TiffPageSeries([p], p.shape, p.dtype, p.axes) for p in pages]
        pictures = list(range(len(pages)))
    elif len(pictures) > 1 and not tiff.is_ome and request.dataset is None:
        # A stack that was written page by page has a series for each page.
        pages = list(tiff.pages)
        if len(pages) == len(pictures) and len({(p.shape, p.dtype) for p in pages}) == 1:
            first = tiff.series[0].keyframe
            shape, axes = (len(pages), *first.shape), f"I{first.axes}"
            tiff.series[:] = [tifffile.TiffPageSeries(pages, shape, first.dtype, axes)]
            return 0
    return pictures[request.choose(path, [str(n + 1) for n in range(len(pictures))], "pictures")]


def _axes(series: Any, request: Request) -> str:
    """tifffile stores an array of rows, columns and a few channels as a narrow page a row."""
    arrayed = series.kind == "shaped" and series.axes == "Q" * (2 - request.one_section) + "YX"
    if arrayed and series.shape[-1] <= _FEW_CHANNELS < min(series.shape[-3:-1]):
        return "?yxs"[-series.ndim :]
    return "".join(_AXES.get(axis, "?") for axis in series.axes)


def _check_page(path: Path, page: Any) -> None:
    grey = (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.MINISWHITE, PHOTOMETRIC.PALETTE)
    decoded_to_rgb = page.photometric == PHOTOMETRIC.YCBCR and page.compression in _JPEG
    if page.photometric not in (*grey, PHOTOMETRIC.RGB) and not decoded_to_rgb:
        kind = getattr(page.photometric, "name", page.photometric)
        raise InputError(f"{path} has the colour model {kind}. Save it as RGB or grey.")
    if page.compression != COMPRESSION.NONE and page.compression not in tifffile.TIFF.DECOMPRESSORS:
        kind = getattr(page.compression, "name", page.compression)
        raise InputError(f"{path} has the compression {kind}. Save it with LZW or ZIP instead.")


def _voxels(path: Path, series: Any, request: Request) -> Voxels:
    page = series.keyframe
    if not series.is_multifile and series.dataoffset is not None:
        return RawVoxels(
            file=SourceFile.at(_file_of(page)),
            shape=series.shape,
            dtype=np.dtype(page.parent.byteorder + series.dtype.char),
            offset=series.dataoffset,
            key=series.dataoffset,
        ).checked()
    pages = list(series)
    if None in pages or len(pages) * page.size != series.size:
        raise InputError(
            f"{path} lacks some of its planes. If it is one file of a set, keep the set together "
            "under its original names; otherwise copy or export it again."
        )
    for each in pages:
        ends = np.add(each.dataoffsets, each.databytecounts)
        if len(ends) < math.prod(each.keyframe.chunked) or ends.max() > each.parent.filehandle.size:
            raise damaged(_file_of(each), "it ends before its pixels do")
    files = {file.path: file for file in _files(series)}
    voxels = TiffVoxels(
        file=files[_file_of(page)],
        shape=series.shape,
        dtype=series.dtype,
        key=(page.offset, sorted(file.stamp for file in files.values())),
        pages=tuple((files[_file_of(each)], each.offset) for each in pages),
        page_axes=page.axes,
        page_shape=page.shape,
    )
    if math.prod(page.chunks) * series.dtype.itemsize <= WHOLE_BYTES or page.is_final:
        return voxels
    return PackedVoxels(
        file=voxels.file,
        shape=voxels.shape,
        dtype=voxels.dtype,
        key=voxels.key,
        pieces=partial(plain_pages, voxels),
        folder=request.unpack_into,
        held_bytes=unpacking_bytes(voxels),
    )


def _file_of(page: Any) -> Path:
    return Path(page.parent.filehandle.path)


def _files(series: Any) -> set[SourceFile]:
    pages = series if series.is_multifile else [series.keyframe]
    return {SourceFile.at(path) for path in set(map(_file_of, pages))}


def _check_complaints(path: Path, complaints: list[logging.LogRecord]) -> None:
    """tifffile reads what it can of a stack that was cut short, and only logs the loss."""
    for message in (record.getMessage() for record in complaints):
        if any(sign in message for sign in ("page offset", "corrupted", "does not match")):
            raise damaged(path, "some of its planes cannot be found")


@contextmanager
def _complaints() -> Iterator[list[logging.LogRecord]]:
    records: list[logging.LogRecord] = []
    token = _COMPLAINTS.set(records)
    try:
        yield records
    finally:
        _COMPLAINTS.reset(token)


def _collect(record: logging.LogRecord) -> bool:
    records = _COMPLAINTS.get()
    if records is not None:
        records.append(record)
    return records is None


logging.getLogger("tifffile").addFilter(_collect)
