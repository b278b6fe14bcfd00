"""Finding the layers and the tables among what the user points at."""

import glob
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from atlaspress.atlas.errors import InputError
from atlaspress.conversion.series.drawings.files import is_drawing
from atlaspress.conversion.series.files import (
    is_clutter,
    is_generated,
    is_image,
    list_files,
    natural_order,
    nothing_found,
    stem_of,
)
from atlaspress.conversion.series.formats import format_of, open_stack
from atlaspress.conversion.series.numbering import number_files
from atlaspress.conversion.series.ordering import find_order_sheet, lists_any
from atlaspress.conversion.series.stacks import Request, UnstatedError
from atlaspress.conversion.starter import patterns
from atlaspress.conversion.starter.kinds import LABEL_WORDS
from atlaspress.conversion.tables.structures import SUFFIXES

MAX_LAYERS = 200
_DEPTH = 3  # of folders within folders
_SLIDE = re.compile(r"slide[ _-]?\d+$", re.I)
_FEW = 4  # so many unnumbered pictures may be layers; more are sections that lack their order


@dataclass(frozen=True)
class Find:
    """The files of one layer."""

    name: str
    source: Path
    files: Sequence[Path]
    order: Path | None = None
    named: bool = False  # by the user, rather than come upon in a folder


@dataclass
class Survey:
    """What has been found so far, and what was passed over."""

    tables: list[Path]  # those that the user named
    finds: list[Find] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    matched_by: dict[Path, Path] = field(default_factory=dict)  # the user's pattern for a file


def survey(sources: Sequence[Path]) -> Survey:
    """The layers in files, folders and patterns."""
    found = Survey([source for source in sources if is_table(source)])
    files = []
    for source in dict.fromkeys(source for source in sources if source not in found.tables):
        if source.is_dir() and not format_of(source):
            before = len(found.finds)
            _search(source, found, _DEPTH)
            if len(found.finds) == before:
                raise nothing_found(source)
        else:
            matches = list_files(source, _is_layer_file)
            if not matches:
                raise nothing_found(source)
            files += matches
            if glob.has_magic(source.name) and not source.exists():
                found.matched_by |= dict.fromkeys(matches, source)
    for together in _by_root(list(dict.fromkeys(files))):
        found.finds += [replace(f, named=True) for f in _sort_out(*together, found)]
    found.finds += _labels_within(found.finds)
    if not found.finds:
        raise InputError(f"{sources[0]} is a table. Give the pictures or labels along with it.")
    if len(found.finds) > MAX_LAYERS:
        raise InputError(
            f"{sources[0]} holds over {MAX_LAYERS} layers. Name those of one specimen."
        )
    return found


def is_table(path: Path) -> bool:
    """Whether a file may be a table, of structures or of sections."""
    return path.suffix.lower() in SUFFIXES and path.is_file() and not is_drawing(path)


def _labels_within(finds: Sequence[Find]) -> list[Find]:
    """The label images that OME-Zarr volumes hold, unless they were named already."""
    volumes = [find.source for find in finds if list(find.files) == [find.source]]
    zarrs = [path for path in volumes if (kind := format_of(path)) and kind.reader == "zarr"]
    if not zarrs:
        return []
    from atlaspress.conversion.series.readers.zarr import label_images

    inner = (path for zarr in zarrs for path in label_images(zarr) if path not in volumes)
    return [Find(path.name, path, [path]) for path in inner]


def _is_layer_file(path: Path) -> bool:
    return is_image(path) or is_drawing(path)


def _by_root(files: Sequence[Path]) -> Iterator[tuple[Path, list[Path]]]:
    """The files by folder, but those of numbered folders, one a section or slide, together."""

    def family(file: Path) -> tuple[Path, str]:
        return file.parent.parent, patterns.skeleton(file.parent)

    for group in patterns.grouped(files, family):
        folders = patterns.grouped(group, lambda file: file.parent)
        name = group[0].parent.name
        repeated = len(folders[0]) > 1 and _numbered(folders[0]) and not _numbered(group)
        repeated = repeated and not _SLIDE.search(name)
        if len(folders) > 1 and not repeated and not patterns.CHANNEL.search(name):
            yield group[0].parent.parent, group
        else:
            yield from ((each[0].parent, each) for each in folders)


def _search(folder: Path, found: Survey, depth: int) -> None:
    for root, files in _by_root(list(_walk(folder, depth))):
        found.finds += _sort_out(root, files, found)


def _walk(folder: Path, depth: int) -> Iterator[Path]:
    files = list_files(folder, _is_layer_file)
    yield from files
    inner = [path for path in folder.iterdir() if path.is_dir() and not is_clutter(path)]
    for path in sorted(set(inner) - set(files), key=natural_order) if depth else ():
        if not is_generated(path):
            yield from _walk(path, depth - 1)


def _sort_out(root: Path, files: list[Path], found: Survey) -> list[Find]:
    """The layers among the files of one folder."""
    layers: list[tuple[list[Path], Path | None]] = []
    for kind in patterns.grouped(
        files, lambda file: (is_drawing(file), found.matched_by.get(file))
    ):
        volumes, pictures = _without_volumes(kind)
        layers += [([volume], None) for volume in volumes]
        for channel in patterns.by_channel(pictures):
            layers += _series_among(channel, root, found)
    series = [files for files, _ in layers if len(files) > 1]
    words = iter(patterns.distinguishing_words(list(map(patterns.shared_name, series))))
    finds = []
    for group, order in layers:
        wanted: Callable[[Path], bool] = is_drawing if is_drawing(group[0]) else _is_layer_file
        source = patterns.source_for(group, root, wanted)
        if source == root and is_drawing(group[0]) and list_files(root, is_image):
            source = root / f"*{group[0].suffix}"
        if source is None:
            raise InputError(
                f"No pattern selects {group[0].name} and the {len(group) - 1} files like it in "
                f"{root} without others. Put each series in a folder of its own."
            )
        if len(group) > 1:
            word = next(words)
            name = word if len(series) > 1 and word else root.resolve().name
        else:
            name = stem_of(group[0]).removesuffix(group[0].suffix * is_drawing(group[0]))
        finds.append(Find(name, source, group, order))
    return finds


def _without_volumes(files: list[Path]) -> tuple[list[Path], list[Path]]:
    """The files that are each a whole layer, and the others."""
    volumes, pictures = [], []
    for group in patterns.grouped(files, lambda f: (patterns.skeleton(f), patterns.channel_of(f))):
        if not is_drawing(group[0]) and _is_volume(group[0], len(group)):
            volumes += group
        else:
            pictures += group
    return volumes, pictures


def _is_volume(file: Path, alike: int) -> bool:
    try:
        stack = open_stack(file, Request())
    except UnstatedError:
        return alike == 1
    if alike > 1 and any(is_image(c.path) and c.path != file.absolute() for c in stack.companions):
        return False  # one stack in several files
    masks = len(stack.planes) > _FEW and LABEL_WORDS.search(stem_of(file)) is not None
    return len(stack.planes) > 1 and (stack.affine is not None or alike < 3 or masks)


def _series_among(
    files: list[Path], root: Path, found: Survey
) -> list[tuple[list[Path], Path | None]]:
    """One series if the files can be numbered as one, and else one for each kind of name."""
    if order := _order_table(files, root, found):
        return [(files, order)]
    kinds = patterns.grouped(files, patterns.skeleton)
    hinted = {bool(LABEL_WORDS.search(stem_of(kind[0]))) for kind in kinds}
    if _numbered(files) and len(hinted) == 1:
        return [(files, None)]
    kinds = [channel for kind in kinds for channel in _channels_among(kind)]
    numbers = {number for file in files for number in re.findall(r"\d+", stem_of(file))[:1]}
    if len(kinds) == len(files) <= _FEW and len(numbers) < 2:  # the layers of a single section
        return [(kind, None) for kind in kinds]
    largest = max(kinds, key=len)
    strays = [kind[0] for kind in kinds if "#" not in patterns.skeleton(kind[0]) and len(kind) == 1]
    if strays and len(largest) > 1:
        found.notes += [f"Left out {stray}, which has no section number." for stray in strays]
        return _series_among([file for file in files if file not in strays], root, found)
    for kind in kinds:
        # A few odd names among many are second scans or copies, not another channel.
        if (2 * len(kind) <= len(largest) or len(largest) == 1) and not LABEL_WORDS.search(
            stem_of(kind[0])
        ):
            number_files([*largest, *kind] if len(largest) > 1 else files)
    return [(kind, _order_table(kind, root, found)) for kind in kinds]


def _channels_among(files: list[Path]) -> list[list[Path]]:
    """Files with like names as several series, if they can be numbered so and not as one."""
    ways = () if _numbered(files) else patterns.by_likely_channel(files)
    return next((way for way in ways if all(map(_numbered, way))), [files])


def _numbered(files: Sequence[Path]) -> bool:
    with suppress(InputError):
        return bool(number_files(files))
    return False


def _order_table(files: Sequence[Path], root: Path, found: Survey) -> Path | None:
    """A table that lists these files, if it says more than their names do."""
    if len(files) < 2:
        return None
    near = [
        path for folder in (root, root.resolve().parent) for path in list_files(folder, is_table)
    ]
    for table in (*found.tables, *near):
        sheet = None
        with suppress(InputError):
            sheet = find_order_sheet(table)
        if sheet is None or not lists_any(sheet, files):
            continue
        telling = len(sheet.columns) > 1 or table in found.tables or "order" in table.stem.lower()
        if telling or not _numbered(files):
            return table
    return None
