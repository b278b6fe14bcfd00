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
from atlaspress.conversion.series.formats import open_stack
from atlaspress.conversion.series.stacks import Request

Folders = Path | str | Sequence[Path | str]


@dataclass(frozen=True)
class Scan:
    """One section with all its channels."""

    name: str  # the stem of its first file
    files: tuple[Path, ...]
    section: Section
    pixel_size_nm: PixelSize | None
    channel_names: tuple[str, ...]  # of several channels, from their folders or their file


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
    groups = [(path, *(pairs[path] for pairs in partners)) for path in first]
    sections = [stacked([open_image(file) for file in files]) for files in groups]
    names = _channel_names(sources, first[0])
    return [
        Scan(
            name=stem_of(files[0]),
            files=files,
            section=section,
            pixel_size_nm=given or next(filter(None, map(stated_pixel_size_nm, files)), None),
            channel_names=names if len(set(names)) == section.shape[2] > 1 else (),
        )
        for files, section in zip(groups, sections, strict=True)
    ]


def _channel_names(sources: Sequence[Path], first: Path) -> tuple[str, ...]:
    if len(sources) == 1:
        return tuple(open_stack(first, Request(one_section=True)).channel_names)
    return tuple(source.resolve().name for source in sources if source.is_dir())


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
