"""What a layer's source holds, as far as the files' headers tell."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TypeVar

import numpy as np

from atlaspress.atlas.errors import InputError, suggestion
from atlaspress.conversion.fingerprints import file_stamp
from atlaspress.conversion.sections import Section
from atlaspress.conversion.series.files import list_images, refuse_lossy_labels, stem_of
from atlaspress.conversion.series.formats import open_stack
from atlaspress.conversion.series.numbering import number_files
from atlaspress.conversion.series.ordering import Order, order_files, order_scenes
from atlaspress.conversion.series.scenes import number_scenes, open_scenes
from atlaspress.conversion.series.settings import GeometrySettings, SourceSettings
from atlaspress.conversion.series.stacks import EVERY_SCENE, Request, Stack, UnstatedError
from atlaspress.conversion.series.values import (
    as_image,
    with_channels,
    with_common_ids,
    without_alpha,
)
from atlaspress.conversion.tasks import Task
from atlaspress.conversion.workshop import Workshop

Key = TypeVar("Key")


@dataclass(frozen=True, kw_only=True)
class Contents:
    """A layer's planes, with their values as stored, before it has a size or a place."""

    name: str
    path: Path
    settings: SourceSettings
    labels: bool
    stacks: Mapping[int, Stack]  # by the number of each one's first plane
    numbered: bool  # the numbers come from names or a table, not from counting planes
    listed_spacing_nm: float | None = None  # from a table of positions

    @property
    def stack(self) -> Stack:
        """The first file, which speaks for all."""
        return next(iter(self.stacks.values()))

    @property
    def sections(self) -> dict[int, Section]:
        return {n + z: p for n, stack in self.stacks.items() for z, p in enumerate(stack.planes)}


def read_contents(
    name: str,
    layer: SourceSettings,
    defaults: GeometrySettings,
    *,
    labels: bool,
    unpack_into: Path | None = None,
    workshop: Workshop | None = None,
) -> Contents:
    """List a layer's files, number them, and read their headers; a workshop remembers those."""
    assert layer.source is not None
    request = Request(
        labels=labels,
        dataset=layer.dataset,
        timepoint=layer.timepoint,
        focal_plane=layer.focal_plane,
        axes=layer.axes,
        unpack_into=unpack_into,
    )
    files = list_images(layer.source)
    numbered, spacing_nm = True, None
    if str(layer.dataset).lower() == EVERY_SCENE:
        scenes = _remembered(open_scenes, files, request, workshop)
        if table := _order_table(layer, defaults):
            places, spacing_nm = order_scenes(
                list(scenes), table, layer.spacing or defaults.spacing
            )
        else:
            slides = order_of(list(dict.fromkeys(path for path, _ in scenes)), layer, defaults)
            places = number_scenes(list(scenes), slides.files)
        stacks = {number: scenes[scene] for number, scene in places.items()}
    elif (whole := _one_stack(files, request)) and _is_whole_layer(whole, files[0]):
        stacks, numbered = {0: whole}, False
    else:
        opened = {files[0]: whole} if whole else _remembered(_open_each, files, request, workshop)
        paths, spacing_nm = order_of(list(opened), layer, defaults)
        stacks = {number: opened[path] for number, path in paths.items()}
    for stack in stacks.values() if labels else ():
        refuse_lossy_labels(stack)
    return Contents(
        name=name,
        path=layer.source,
        settings=layer,
        labels=labels,
        stacks=stacks,
        numbered=numbered,
        listed_spacing_nm=spacing_nm,
    )


def order_of(files: Sequence[Path], layer: GeometrySettings, defaults: GeometrySettings) -> Order:
    """The section number of each file, as the recipe wants it found."""
    if table := _order_table(layer, defaults):
        return order_files(files, table, layer.spacing or defaults.spacing)
    return Order(number_files(files, layer.number_after or defaults.number_after))


def with_wanted_channels(contents: Contents) -> Contents:
    """The contents without transparency or unwanted channels, and images in an atlas's types."""
    stacks = with_common_ids(list(contents.stacks.values()))
    stacks = [_taken(stack, contents) for stack in without_alpha(stacks, labels=contents.labels)]
    if not contents.labels:
        stacks = [replace(stack, planes=list(map(as_image, stack.planes))) for stack in stacks]
        _check_alike([stack.planes[0] for stack in stacks])
        if len({stack.channel_names for stack in stacks}) > 1:
            stacks[0] = _with_agreed_names(stacks)
    return replace(contents, stacks=dict(zip(contents.stacks, stacks, strict=True)))


def _order_table(layer: GeometrySettings, defaults: GeometrySettings) -> Path | None:
    return layer.order or (None if layer.number_after else defaults.order)


def _one_stack(files: Sequence[Path], request: Request) -> Stack | None:
    """The one stack that all the files make up, if they do."""
    if len(files) == 1:
        return open_stack(files[0], request)
    try:
        stack = open_stack(files[0], request)
    except UnstatedError:
        return None
    held = _held_by(stack)
    return stack if all(file.resolve() in held for file in files[1:]) else None


def _is_whole_layer(stack: Stack, file: Path) -> bool:
    """Whether a lone file is all there is, rather than the one numbered section that has one."""
    numbered = any(letter.isdecimal() for letter in stem_of(file))
    return len(stack.planes) > 1 or stack.affine is not None or not numbered


def _held_by(stack: Stack) -> set[Path]:
    return {file.path.resolve() for file in stack.companions}


def _remembered(
    opener: Callable[[Sequence[Path], Request], dict[Key, Stack]],
    files: Sequence[Path],
    request: Request,
    workshop: Workshop | None,
) -> dict[Key, Stack]:
    """The headers, which an unchanged series of thousands of files need not wait for again."""
    if workshop is None or any(map(Path.is_dir, files)):  # a folder's stamp misses its content
        return opener(files, request)
    states = [(str(file.absolute()), str(file), file_stamp(file)) for file in files]
    record = workshop.folder("headers", states, request) / "stacks"
    task = Task(partial(opener, files, request), record)
    stacks = task()
    if all(file.unchanged for stack in stacks.values() for file in stack.companions):
        return stacks
    record.unlink()
    return task()


def _open_each(files: Sequence[Path], request: Request) -> dict[Path, Stack]:
    """A section from each file, or from each set of files that describe one picture."""
    stacks: dict[Path, Stack] = {}
    held: set[Path] = set()
    request = replace(request, one_section=True)
    for path in files:
        if not (held and path.resolve() in held):
            stacks[path] = open_stack(path, request)
            held |= _held_by(stacks[path])
    return stacks


def _taken(stack: Stack, contents: Contents) -> Stack:
    wanted, first = contents.settings.use_channels, stack.planes[0]
    if not wanted:
        return stack
    names = stack.channel_names or (("red", "green", "blue") if stack.rgb else ())
    known = {str(n + 1): n for n in range(first.shape[2])}
    known |= {name.casefold(): n for n, name in enumerate(names)}
    for channel in wanted:
        if str(channel).casefold() not in known:
            advice = suggestion(str(channel), known)
            raise InputError(f"{first.origin} has no channel '{channel}'. {advice}")
    taken = [known[str(channel).casefold()] for channel in wanted]
    rgb = stack.rgb and taken == [0, 1, 2]
    return replace(
        stack,
        planes=[with_channels(plane, taken) for plane in stack.planes],
        rgb=rgb,
        channel_names=tuple(names[n] for n in taken) if names and not rgb else (),
    )


def _check_alike(sections: Sequence[Section]) -> None:
    def kind(section: Section) -> str:
        count = section.shape[2]
        return f"{count} channel{'s' * (count > 1)} of {np.dtype(section.dtype).name}"

    first = sections[0]
    for other in sections:
        if (other.shape[2], other.dtype) != (first.shape[2], first.dtype):
            raise InputError(
                f"{first.origin} has {kind(first)}, but {other.origin} has {kind(other)}. "
                "Save all the sections of a layer alike, or move the odd one away."
            )


def _with_agreed_names(stacks: Sequence[Stack]) -> Stack:
    """The first stack, with no channel names since they differ from file to file."""
    first = stacks[0]
    for other in stacks:
        names = other.channel_names
        if names != first.channel_names and sorted(names) == sorted(first.channel_names):
            raise InputError(
                f"{first.planes[0].origin} and {other.planes[0].origin} have their channels in "
                f"different orders. Set use_channels = {list(first.channel_names)} in the recipe."
            )
    return replace(first, channel_names=())
