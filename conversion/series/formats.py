"""The kinds of file that are read. A new one takes a module in `readers` and a row here.

The module has a function `read(path, request) -> Stack`, and is imported only when it is needed.
"""

import importlib
from pathlib import Path
from typing import NamedTuple

from atlaspress.atlas.errors import InputError, require_extra
from atlaspress.conversion.series.stacks import Request, Stack, blaming, damaged


class Format(NamedTuple):
    """How to know a kind of file, and what reads it."""

    title: str
    reader: str
    suffixes: tuple[str, ...]
    signatures: tuple[bytes, ...] = ()  # first bytes, which count for more than a suffix
    markers: tuple[str, ...] = ()  # for a format that is a folder: files that mark it
    needs: str | None = None  # a module of the extra `formats`


FORMATS = (
    Format(
        "TIFF",
        "tiff",
        (".ome.tif", ".ome.tiff", ".tif", ".tiff", ".btf", ".tf8", ".svs", ".qptiff", ".lsm"),
        (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"),
    ),
    Format("PNG", "pictures", (".png",), (b"\x89PNG",)),
    Format("JPEG", "pictures", (".jpg", ".jpeg"), (b"\xff\xd8\xff",)),
    Format("JPEG 2000", "pictures", (".jp2",)),
    Format("BMP", "pictures", (".bmp",)),
    Format("PGM", "netpbm", (".pgm", ".ppm", ".pnm"), (b"P2", b"P3", b"P5", b"P6")),
    Format("NIfTI", "nifti", (".nii.gz", ".nii")),
    Format("NRRD", "nrrd", (".seg.nrrd", ".nrrd", ".nhdr"), (b"NRRD",)),
    Format("MetaImage", "metaimage", (".mha", ".mhd")),
    Format("Amira", "amira", (".am",), (b"# AmiraMesh", b"# Avizo")),
    Format("OME-Zarr", "zarr", (".ome.zarr", ".zarr"), markers=(".zattrs", ".zarray", "zarr.json")),
    Format("precomputed", "precomputed", (), markers=("info",)),
    Format("MATLAB", "matlab", (".mat",)),
    Format("HDF5", "hdf5", (".h5", ".hdf5", ".hdf"), needs="h5py"),
    Format("CZI", "czi", (".czi",), needs="pylibCZIrw"),
    Format("ND2", "nd2", (".nd2",), needs="nd2"),
)


def suffix_of(path: Path) -> str:
    """The end of a name that tells its format, in lower case; empty if none does."""
    name = path.name.lower()
    return next((s for kind in FORMATS for s in kind.suffixes if name.endswith(s)), "")


def format_of(path: Path) -> Format | None:
    """The format of a file or folder, if it is one that is read."""
    if path.is_dir():
        return next((k for k in FORMATS if any((path / m).is_file() for m in k.markers)), None)
    with path.open("rb") as file:
        start = file.read(16)
    suffix = suffix_of(path)
    signed = (kind for kind in FORMATS if start.startswith(kind.signatures))
    return next(signed, None) or next((k for k in FORMATS if suffix in k.suffixes), None)


def unknown_format(path: Path) -> InputError:
    """The error for a file that no reader knows."""
    titles = ", ".join(kind.title for kind in FORMATS)
    return InputError(
        f"{path} is in no format that is read. Save it as one of: {titles}. "
        "QuPath and Fiji export other scanners' files as OME-TIFF."
    )


def open_stack(path: Path, request: Request) -> Stack:
    """What a file holds. Only its header is read."""
    if not path.exists():
        raise InputError(f"There is no file {path}. Check its name.")
    if path.is_file() and not path.stat().st_size:
        raise damaged(path, "it is empty")
    kind = format_of(path)
    if kind is None:
        raise unknown_format(path)
    if kind.needs:
        require_extra("formats", kind.needs, f"Reading {path}")
    reader = importlib.import_module(f"{__package__}.readers.{kind.reader}")
    with blaming(path):
        stack: Stack = reader.read(path, request)
    return stack
