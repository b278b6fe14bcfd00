"""Finding the pictures that a folder or pattern means, and opening one as a section."""

import glob
import re
import unicodedata
from collections.abc import Callable
from pathlib import Path

import numpy as np

from atlaspress.atlas.errors import InputError
from atlaspress.conversion.sections import Section
from atlaspress.conversion.series.formats import format_of, open_stack, suffix_of, unknown_format
from atlaspress.conversion.series.stacks import Request, SeveralPicturesError, Stack, UnstatedError
from atlaspress.conversion.series.values import as_ids, as_image, without_alpha

_CLUTTER = ("__macosx", "@eadir", "$recycle.bin", "system volume information")
# These mark an atlas, a build cache, an exported site and a virtual environment.
_GENERATED = ("atlas.json", "CACHEDIR.TAG", "atlaspress-files.json", "pyvenv.cfg")


def list_images(folder_or_pattern: Path) -> list[Path]:
    """The pictures in a folder, those that match a pattern, or the one named: at least one.

    They come in natural order, `s2` before `s10`. Hidden files and sidecars are passed over.
    """
    found = list_files(folder_or_pattern, is_image)
    if not found:
        raise nothing_found(folder_or_pattern)
    return found


def open_image(path: Path, *, labels: bool = False) -> Section:
    """The one picture in a file. Its pixels are read when they are asked for."""
    [stack] = without_alpha([_one_section(path, labels)], labels=labels)
    [section] = stack.planes
    if not labels:
        return as_image(section)
    refuse_lossy_labels(stack)
    size = 4 if section.dtype.kind == "f" else section.dtype.itemsize
    return as_ids(section, np.dtype(f"u{size}"))


def stated_pixel_size_nm(path: Path) -> tuple[float, float] | None:
    """The width and height of a pixel, if the file states them."""
    stack = _one_section(path, labels=False)
    size, unit = stack.stated_pixel_size, stack.unit_nm or stack.usual_unit_nm
    return (size[0] * unit, size[1] * unit) if size and unit else None


def list_files(source: Path, wanted: Callable[[Path], bool]) -> list[Path]:
    """As `list_images`, for any kind of file, and empty where there is none."""
    if source.is_file() or (source.is_dir() and format_of(source)):
        return [source]
    found = source.iterdir() if source.is_dir() else _matches(source)
    return sorted((p for p in found if not is_clutter(p) and wanted(p)), key=natural_order)


def is_image(path: Path) -> bool:
    """Whether a path is of a format that is read. One that ends in a number may be: `frog.1`."""
    if suffix_of(path) and not path.is_dir():
        return True
    unnamed = path.is_dir() or not path.suffix or path.suffix[1:].isdecimal()
    return unnamed and path.exists() and format_of(path) is not None


def is_clutter(path: Path) -> bool:
    """Whether a system or an editor left this among the user's files."""
    return path.name.startswith((".", "~$")) or path.name.lower() in _CLUTTER


def is_generated(folder: Path) -> bool:
    """Whether a program filled this folder, so that a search for sources should not enter it."""
    return any((folder / mark).exists() for mark in _GENERATED)


def stem_of(path: Path) -> str:
    """A file's name without the suffix of its format, however many dots that has."""
    name = path.name[: len(path.name) - len(suffix_of(path))]
    return unicodedata.normalize("NFC", name)


def natural_order(path: Path) -> list[tuple[str, int]]:
    """A key that sorts the numbers within names by value."""
    parts = re.findall(r"(\D*)(\d*)", str(path).casefold())
    return [(text, int(digits or -1)) for text, digits in parts] + [(str(path), 0)]


def nothing_found(source: Path) -> InputError:
    """The error for a source that gives no picture."""
    if source.is_dir():
        inner = [p for p in sorted(source.iterdir()) if p.is_dir() and list_files(p, is_image)]
        if inner:
            return InputError(f"The folder {source} holds no pictures. Did you mean {inner[0]}?")
        others = [p for p in source.iterdir() if p.is_file() and not is_clutter(p)]
        if not others:
            return InputError(f"The folder {source} holds no pictures. Check its name.")
        return unknown_format(max(others, key=lambda path: path.stat().st_size))
    if glob.has_magic(str(source)):
        return InputError(f"No picture matches {source}. Check the folder and the pattern.")
    return InputError(f"There is no file or folder {source}. Check its name.")


def refuse_lossy_labels(stack: Stack) -> None:
    """Stop if labels were compressed in a way that changes values."""
    if stack.lossy:
        raise InputError(
            f"{stack.planes[0].origin} is compressed as JPEG, which invents values at every edge, "
            "so it cannot hold labels. Export the labels again as PNG or TIFF."
        )


def _one_section(path: Path, labels: bool) -> Stack:
    try:
        return open_stack(path, Request(labels=labels, one_section=True))
    except SeveralPicturesError as several:
        problem = f"{path} holds {len(several.names)} pictures."
    except UnstatedError as error:
        problem = error.problem
    raise InputError(f"{problem} Save each section as a file of its own.")


def _matches(pattern: Path) -> list[Path]:
    """What a pattern matches, in any letter case and however accents are encoded."""
    root = next((folder for folder in pattern.parents if folder.is_dir()), Path())
    rest = str(pattern.relative_to(root))
    if not glob.has_magic(rest):
        return []
    spellings = {unicodedata.normalize(form, rest) for form in ("NFC", "NFD")}
    spellings |= {text.replace("[", "[[]") for text in spellings}
    names = {
        name
        for spelling in spellings
        for name in glob.glob(_any_case(spelling), root_dir=root, recursive=True)  # noqa: PTH207
    }
    folders = {folder for name in names for folder in Path(name).parents[:-1]}
    shunned = {folder for folder in folders if is_clutter(folder) or is_generated(root / folder)}
    return [root / name for name in names if shunned.isdisjoint(Path(name).parents)]


def _any_case(pattern: str) -> str:
    def either(match: re.Match[str]) -> str:
        return match[0] if len(match[0]) > 1 else f"[{match[0].lower()}{match[0].upper()}]"

    return re.sub(r"\[[^\]]+\]|[A-Za-z]", either, pattern)
