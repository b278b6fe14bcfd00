"""A label layer that a set operation, a threshold or a closing makes from other layers."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from atlaspress.atlas.errors import InputError, suggestion
from atlaspress.atlas.hierarchy import families, find_structure
from atlaspress.atlas.manifest import Structure
from atlaspress.atlas.units import format_length
from atlaspress.conversion.fingerprints import fingerprint
from atlaspress.conversion.operations import masks
from atlaspress.conversion.operations.settings import Operation, OperationSettings
from atlaspress.conversion.sections import Section, Series
from atlaspress.conversion.workshop import Workshop

S = TypeVar("S", bound=Section)

_WIDEST_DISK_PIXELS = 1000


def derive_layer(
    name: str, layer: OperationSettings, inputs: Sequence[Series], workshop: Workshop
) -> list[Series]:
    """One mask, on the finest of the inputs' pixels and on the sections that they all have."""
    operation = layer.operation or Operation(kind="union")
    try:
        operands = _operands(operation, inputs)
        derived = _combined(operation.kind, operands)
        if operation.disk:
            derived = _closed(derived, operation.disk)
    except InputError as error:
        raise InputError(f"[labels.{name}]: {error}") from None
    if lacking := {n for operand in operands for n in operand.sections} - set(derived.sections):
        workshop.say(f"{name}: {len(lacking)} sections lack one of its inputs, and are left out.")
    return [replace(derived, name=name, labels=True, rgb=False, channel_names=(), structures=())]


def _operands(operation: Operation, inputs: Sequence[Series]) -> list[Series]:
    if operation.kind == "threshold":
        if len(inputs) != 1:
            raise InputError("A threshold looks at one layer. Name only one in 'from'.")
        return [_thresholded(operation, inputs[0])]
    for series in inputs:
        if not series.labels:
            raise InputError(f"'{series.name}' is an image. Make a threshold of it, and use that.")
    chosen = [_select(inputs, wanted) for wanted in operation.structures]
    operands = chosen or [_each(series, masks.Selection, ids=()) for series in inputs]
    if len(operands) < 2 and operation.kind in ("intersection", "difference"):
        raise InputError(
            f"The {operation.kind} needs two operands. Add a layer to 'from', or list 'structures'."
        )
    return operands


def _select(inputs: Sequence[Series], wanted: int | str) -> Series:
    layers = {series.name: series for series in inputs}
    if wanted in layers:
        return _each(layers[str(wanted)], masks.Selection, ids=())
    known = {name: series.structures for name, series in layers.items()}
    # An id needs no name, so it stands for itself wherever it is clear which layer is meant.
    layer, _, last = str(wanted).rpartition("/")
    layer = layer or (inputs[0].name if len(inputs) == 1 else "")
    if last.isdecimal() and layer in known and int(last) not in {s.id for s in known[layer]}:
        known[layer] += (Structure(id=int(last), name=f"Label {last}"),)
    layer, structure = find_structure(known, wanted)
    return _each(layers[layer], masks.Selection, ids=tuple(families(known[layer])[structure.id]))


def _thresholded(operation: Operation, image: Series) -> Series:
    numbers = {str(index + 1): index for index in range(image.channels)}
    names = ("red", "green", "blue") if image.rgb else image.channel_names
    channels = {name.lower(): index for index, name in enumerate(names)} | numbers
    wanted = str(operation.channel or 1).lower()
    if operation.channel is None and image.channels > 1 and not image.rgb:
        raise InputError(f"'{image.name}' has several channels. Set 'channel' to one of them.")
    if wanted not in channels or operation.channel == 0:
        advice = suggestion(wanted, channels)
        raise InputError(f"'{image.name}' has no channel '{operation.channel}'. {advice}")
    return _each(
        image,
        masks.Threshold,
        channel=None if image.rgb and operation.channel is None else channels[wanted],
        above=-math.inf if operation.above is None else operation.above,
        below=math.inf if operation.below is None else operation.below,
    )


def _combined(kind: str, operands: Sequence[Series]) -> Series:
    if len(operands) == 1:
        return operands[0]
    finest = min(operands, key=lambda series: math.prod(series.pixel_size_nm))
    numbers = [n for n in finest.sections if all(n in series.sections for series in operands)]
    if not numbers or not all(finest.lies_with(series) for series in operands):
        names = " and ".join(f"'{series.name}'" for series in operands)
        raise InputError(f"{names} share no sections or voxels. Name layers of one series.")
    sections = {}
    for number in numbers:
        parts = tuple(_on_pixels_of(finest, series, number) for series in operands)
        shape = finest.sections[number].shape
        sections[number] = _mask(
            masks.Combination, parts[0].origin, shape, operands=parts, kind=kind
        )
    return replace(finest, sections=sections)


def _on_pixels_of(finest: Series, series: Series, number: int) -> Section:
    section = series.sections[number]
    if series.pixel_size_nm == finest.pixel_size_nm:
        return section
    across, down = np.divide(finest.pixel_size_nm, series.pixel_size_nm).tolist()
    shape = finest.sections[number].shape
    return _mask(masks.Enlarged, section.origin, shape, source=section, steps=(down, across))


def _closed(series: Series, disk_nm: float) -> Series:
    width, height = series.pixel_size_nm
    if not 2 <= disk_nm / min(width, height) <= _WIDEST_DISK_PIXELS:
        raise InputError(
            f"A disk of {format_length(disk_nm)} must be from 2 to {_WIDEST_DISK_PIXELS} pixels "
            f"wide, and a pixel is {format_length(width)}. Check its unit."
        )
    return _each(series, masks.Closing, radius=disk_nm / 2 / width, height=height / width)


def _each(series: Series, kind: type[Section], **fields: Any) -> Series:
    sections = {
        number: _mask(kind, section.origin, section.shape, source=section, **fields)
        for number, section in series.sections.items()
    }
    return replace(series, sections=sections)


def _mask(kind: type[S], origin: str, shape: tuple[int, int, int], /, **fields: Any) -> S:
    stamp = fingerprint(kind.__name__, shape[:2], fields)
    return kind(
        shape=(*shape[:2], 1), dtype=np.dtype(np.uint8), stamp=stamp, origin=origin, **fields
    )
