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
from atlaspress.conversion.models.resampling import scaled_shape
from atlaspress.conversion.operations import masks
from atlaspress.conversion.operations.settings import Operation, OperationSettings
from atlaspress.conversion.sections import Section, Series
from atlaspress.conversion.workshop import Workshop

S = TypeVar("S", bound=Section)

_WIDEST_DISK_PIXELS = 1000


def derive_layer(
    name: str, layer: OperationSettings, inputs: Sequence[Series], workshop: Workshop
) -> list[Series]:
    """One mask, on the finest of the inputs' pixels."""
    operation = layer.operation or Operation(kind="union")
    try:
        operands = _operands(operation, inputs)
        derived = _combined(operation.kind, operands)
        if operation.disk:
            derived = _closed(derived, operation.disk)
    except InputError as error:
        raise InputError(f"[labels.{name}]: {error}") from None
    span, given = _span(derived), {n for operand in operands for n in operand.sections}
    if lacking := {n for n in given - set(derived.sections) if n in span}:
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
    names = " and ".join(f"'{series.name}'" for series in operands)
    if not all(finest.lies_with(series) for series in operands):
        raise InputError(
            f"{names} share no sections or grid of voxels. Name layers of one series, or volumes "
            "that were saved with one affine."
        )
    sections = {}
    for number in _known_numbers(kind, operands, names):
        parts = tuple(_on_pixels_of(finest, s, number) for s in operands if number in s.sections)
        rows, columns, _ = np.max([(1, 1, 1), *(part.shape for part in parts)], axis=0).tolist()
        origin = parts[0].origin if parts else f"{names}, section {number}"
        sections[number] = _mask(
            masks.Combination, origin, (rows, columns, 1), operands=parts, kind=kind
        )
    return replace(finest, sections=sections)


def _known_numbers(kind: str, operands: Sequence[Series], names: str) -> list[int]:
    """The sections of the result. An operand is empty beyond its ends, and unknown in its gaps.

    Gaps cannot be bridged here, since the sections are not yet registered.
    """
    spans, given = list(map(_span, operands)), sorted({n for s in operands for n in s.sections})
    if kind == "union":  # between operands that do not meet, there is nothing to bridge
        step = math.gcd(*(n - given[0] for n in given)) or 1
        wanted = list(range(given[0], given[-1] + 1, step))
    else:
        needed = spans if kind == "intersection" else spans[:1]
        wanted = [n for n in given if all(n in span for span in needed)]
    pairs = list(zip(operands, spans, strict=True))
    known = [n for n in wanted if all(n in s.sections or n not in span for s, span in pairs)]
    common = {n for n in wanted if all(n in span for span in spans)}
    sparsest = min(len(common.intersection(series.sections)) for series in operands)
    if not known or 2 * len(common.intersection(known)) < sparsest:
        raise InputError(f"{names} share too few sections. Draw them on the same ones.")
    return known


def _span(series: Series) -> range:
    return range(min(series.sections), max(series.sections) + 1)


def _on_pixels_of(finest: Series, series: Series, number: int) -> Section:
    section = series.sections[number]
    if series.pixel_size_nm == finest.pixel_size_nm:
        return section
    across, down = np.divide(finest.pixel_size_nm, series.pixel_size_nm).tolist()
    shape = (*scaled_shape(section, (across, down)), 1)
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
