"""Folders of images, one for each channel, as the sections that a model takes."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from atlaspress.atlas.errors import InputError
from atlaspress.atlas.units import parse_length
from atlaspress.conversion.models.inputs import stacked
from atlaspress.conversion.models.pairing import pair_files
from atlaspress.conversion.models.suitability import PixelSize
from atlaspress.conversion.sections import Section
from atlaspress.conversion.series.files import (
    list_images,
    open_image,
    stated_pixel_size_nm,
    stem_of,
)

Folders = Path | str | Sequence[Path | str]


@dataclass(frozen=True)
class Scan:
    """One section with all its channels."""

    name: str  # the stem of its first file
    files: tuple[Path, ...]
    section: Section
    pixel_size_nm: PixelSize | None
    channel_names: tuple[str, ...]  # those of its folders, where each holds one of several channels


def as_paths(folders: Folders) -> list[Path]:
    """One path or several, as a list of at least one."""
    paths = [Path(one) for one in ([folders] if isinstance(folders, Path | str) else folders)]
    if not paths:
        raise InputError("The list of folders is empty. Name at least one.")
    return paths


def open_scans(images: Folders, pixel_size: str | None = None) -> list[Scan]:
    """The sections of a folder, pattern or file, or of one for each channel, in natural order."""
    sources = as_paths(images)
    given = (parse_length(pixel_size),) * 2 if pixel_size else None
    first = list_images(sources[0])
    _check_stems(first)
    partners = [_partners(first, source) for source in sources[1:]]
    names = tuple(source.resolve().name for source in sources if source.is_dir())
    scans = []
    for path in first:
        files = (path, *(pairs[path] for pairs in partners))
        section = stacked([open_image(file) for file in files])
        named = len(set(names)) == section.shape[2] > 1
        size = given or next(filter(None, map(stated_pixel_size_nm, files)), None)
        scans.append(Scan(stem_of(path), files, section, size, names if named else ()))
    return scans


def _check_stems(paths: Sequence[Path]) -> None:
    seen: dict[str, Path] = {}
    for path in paths:
        if (other := seen.setdefault(stem_of(path).casefold(), path)) != path:
            raise InputError(f"{other} and {path} have one name. Rename or remove one of them.")


def _partners(first: Sequence[Path], source: Path) -> dict[Path, Path]:
    others = list_images(source)
    if len(first) == len(others) == 1:
        return {first[0]: others[0]}
    pairs = pair_files(first, others)
    if lacking := [path for path in first if path not in pairs]:
        raise InputError(
            f"{source} has no image for {lacking[0]}. Each channel needs a file for every section."
        )
    return pairs
