"""Writes a layer's pyramids. Series come here aligned, and numbered by plane from zero."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from atlaspress.atlas.geometry import Array, FloatXYZ, IntXYZ
from atlaspress.atlas.manifest import DisplayCopy
from atlaspress.atlas.precomputed import Volume
from atlaspress.conversion.pyramids.bridging import bridge_labels
from atlaspress.conversion.pyramids.contrast import Range
from atlaspress.conversion.pyramids.feeds import ImageFeed, LabelFeed
from atlaspress.conversion.pyramids.levels import block_levels, plane_levels
from atlaspress.conversion.pyramids.passes import Pyramid, write_pyramids
from atlaspress.conversion.sections import Series
from atlaspress.conversion.workshop import Workshop

_BYTE = np.dtype(np.uint8)


@dataclass(frozen=True)
class StoredImage:
    """The addresses of an image layer's volumes."""

    data: str
    display: tuple[DisplayCopy, ...]


@dataclass(frozen=True)
class StoredLabels:
    """The addresses of a label layer's volumes."""

    data: str
    coverage: str | None


def build_image(
    series: Series,
    workshop: Workshop,
    *,
    depth: int | None = None,
    limits: tuple[Range, ...] = (),
    tones: Mapping[int, Array] | None = None,
) -> StoredImage:
    """The lossless pyramid and, given each channel's `limits`, the display copies."""
    size, nm = _extent(series, depth)
    groups = ((0, 1, 2),) if series.rgb else tuple((c,) for c in range(series.channels))
    feed = ImageFeed(series, groups if limits else (), limits, (tones or {}) if limits else {})
    parents = {"data": f"layers/{series.name}"}
    for index in range(len(feed.groups)):
        parents |= dict.fromkeys((f"blocks{index}", f"planes{index}"), f"display/{series.name}")

    def make(outs: Mapping[str, Path], scratch: Path) -> None:
        lossless = block_levels(size, nm, "raw")
        volumes = [Volume(outs["data"], "image", series.dtype, series.channels, lossless)]
        forms = {"blocks": block_levels(size, nm, "jpeg"), "planes": plane_levels(size, nm)}
        volumes += [
            Volume(outs[f"{form}{index}"], "image", _BYTE, len(group), levels)
            for index, group in enumerate(feed.groups)
            for form, levels in forms.items()
        ]
        write_pyramids(series.name, [Pyramid(v) for v in volumes], feed, scratch, workshop)

    at, _ = workshop.parts(parents, (feed, size), make)
    display = tuple(
        DisplayCopy(channels=group, blocks=at[f"blocks{index}"], planes=at[f"planes{index}"])
        for index, group in enumerate(feed.groups)
    )
    return StoredImage(at["data"], display)


def build_labels(
    series: Series, workshop: Workshop, *, depth: int | None = None, display: bool = True
) -> StoredLabels:
    """The pyramid of ids, with gaps bridged, and for `display` that of their coverage."""
    size, nm = _extent(series, depth)
    parents = {"data": f"layers/{series.name}"}
    if display:
        parents["coverage"] = f"display/{series.name}"

    def make(outs: Mapping[str, Path], scratch: Path) -> None:
        levels = block_levels(size, nm, "raw")
        ids = Volume(outs["data"], "segmentation", series.dtype, 1, levels)
        coverage = Volume(outs["coverage"], "image", _BYTE, 1, levels) if display else None
        feed = LabelFeed(bridge_labels(series))
        write_pyramids(series.name, [Pyramid(ids, coverage)], feed, scratch, workshop)

    at, _ = workshop.parts(parents, (series, size), make)
    return StoredLabels(at["data"], at.get("coverage"))


def _extent(series: Series, depth: int | None) -> tuple[IntXYZ, FloatXYZ]:
    rows, columns = series.shape
    size = columns, rows, depth or max(series.sections) + 1
    return size, (*series.pixel_size_nm, series.spacing_nm)
