"""Labels as unsigned ids. Values that might be no ids are all looked at, before the long work."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeVar

import numpy as np

from atlaspress.atlas.errors import InputError
from atlaspress.atlas.geometry import Array
from atlaspress.atlas.manifest import Structure
from atlaspress.conversion.sections import Box, Section, Series
from atlaspress.conversion.series.values import Converted, as_ids, as_image, checked_ids, middle_of
from atlaspress.conversion.tasks import Task
from atlaspress.conversion.workshop import Workshop

T = TypeVar("T")

MAX_COLORS = 256
_BAND_PIXELS = 1_000_000
_TASK_PIXELS = 50_000_000
_WHITE = 0xFFFFFF


@dataclass(frozen=True, kw_only=True)
class _ColorIds(Converted):
    """The id of each pixel's colour."""

    colors: Array  # rising, as 0xRRGGBB
    ids: Array

    def convert(self, pixels: Array) -> Array:
        return self.ids.take(np.searchsorted(self.colors, _packed(pixels)))[..., None]


def as_labels(series: Series, workshop: Workshop) -> Series:
    """The series with ids of one unsigned type, their values unchanged."""
    sections = list(series.sections.values())
    # Programs save each picture in the smallest mode that holds it, so one series may have all.
    modes = {(section.shape[2], section.dtype.name) for section in sections}
    if modes <= {(3, "uint8"), (1, "uint8"), (1, "bool")} and (len(modes) > 1 or max(modes)[0] > 1):
        shown = replace(series, sections={n: as_image(s) for n, s in series.sections.items()})
        colors = np.unique(np.concatenate(_scan(shown, _colors_in, workshop)))
        if (colors % 0x010101).any():
            return _by_color(shown, colors)
        if set(colors.tolist()) <= {0, _WHITE}:
            series = shown
    if not series.structures and {dtype for _, dtype in modes} == {"uint8"}:
        sample = sections[len(sections) // 2]
        Task(partial(_refuse_soft_edges, sample), workshop.folder("edges", sample) / "sharp")()
    doubtful = any(s.dtype.kind in "if" or s.shape[2] > 1 for s in sections)
    largest = max(_scan(series, _largest_id, workshop)) if doubtful else 0
    widths = [s.dtype.itemsize for s in sections if s.dtype.kind != "f" and s.dtype != np.int64]
    dtype = np.dtype(f"u{max(np.min_scalar_type(largest).itemsize, *widths, 1)}")
    return replace(series, sections={n: as_ids(s, dtype) for n, s in series.sections.items()})


def _scan(series: Series, look: Callable[[Sequence[Section]], T], workshop: Workshop) -> list[T]:
    sections, count = (
        list(series.sections.values()),
        max(1, _TASK_PIXELS // math.prod(series.shape)),
    )
    batches = [sections[start : start + count] for start in range(0, len(sections), count)]
    folder = workshop.folder("ids", look.__name__, sections)
    tasks = [Task(partial(look, batch), folder / str(n)) for n, batch in enumerate(batches)]
    return workshop.run(f"Checking the labels of {series.name}", tasks)


def bands_of(section: Section) -> Iterator[Array]:
    """A section, a few rows at a time."""
    rows = max(1, _BAND_PIXELS // section.shape[1])
    return map(section.read, section.box.tiles(rows, section.shape[1]))


def flat_share(planes: Sequence[Array], among: Callable[[Array], Array]) -> float:
    """The share, of the pixels that `among` picks, that equal those to the right and below."""
    picked = [among(plane[:-1, :-1]) for plane in planes]
    flat = ((p[:-1, :-1] == p[:-1, 1:]) & (p[:-1, :-1] == p[1:, :-1]) for p in planes)
    count = sum(np.count_nonzero(a & b) for a, b in zip(picked, flat, strict=True))
    return float(count / max(1, sum(map(np.count_nonzero, picked))))


def _refuse_soft_edges(section: Section) -> None:
    """A brush, or resizing, leaves greys round a white mask, and each would be a structure."""
    plane = middle_of(section)[..., 0]
    counts = np.bincount(plane.ravel(), minlength=256)
    greys = np.count_nonzero(counts[1:255])
    mostly_white = counts[0] and counts[255] > counts[1:255].sum()
    if greys > 16 and mostly_white and flat_share([plane], lambda p: (p > 0) & (p < 255)) < 0.05:
        raise InputError(
            f"{section.origin} is a mask with soft edges, whose {greys} greys would each be a "
            "structure. Export it without smoothing; or list it under [images], and make labels "
            '`from` that with operation = { kind = "threshold", above = 127 }.'
        )


def _largest_id(sections: Sequence[Section]) -> int:
    return max(int(checked_ids(band, s.origin).max()) for s in sections for band in bands_of(s))


def _packed(pixels: Array) -> Array:
    rgb = np.broadcast_to(pixels.astype(np.uint32), (*pixels.shape[:2], 3))
    red, green, blue = np.moveaxis(rgb, -1, 0)
    packed: Array = red << 16 | green << 8 | blue
    return packed


def _colors_in(sections: Sequence[Section]) -> Array:
    colors = np.zeros(0, np.uint32)
    for section in sections:
        for band in bands_of(section):
            packed = _packed(band).ravel()
            colors = np.union1d(colors, packed[np.flatnonzero(np.diff(packed, prepend=-1))])
            if len(colors) > MAX_COLORS:
                raise InputError(
                    f"{section.origin} has over {MAX_COLORS} colours, too many for a drawing of "
                    "structures. Export it without smoothing, or list it under [images]."
                )
    return colors


def _by_color(series: Series, colors: Array) -> Series:
    """Labels painted in colours, on black or white. A table's colours give them their ids."""
    listed = {s.color: s for s in reversed(series.structures) if s.color}
    edge = _packed(series.first.read(Box(0, 0, 1, series.first.shape[1])))
    on_white = 0 not in colors or np.count_nonzero(edge == _WHITE) > np.count_nonzero(edge == 0)
    background = _WHITE if on_white else 0
    fresh = itertools.count(1 + max((s.id for s in series.structures), default=0))
    names = {f"#{color:06x}": color for color in colors.tolist() if color != background}
    new = [Structure(id=next(fresh), name=name, color=name) for name in names if name not in listed]
    if len(new) == len(names) == 1:
        new = [new[0].model_copy(update={"name": series.name})]
    ids = {s.color: s.id for s in (*listed.values(), *new) if s.color in names}
    table = np.array([ids.get(f"#{color:06x}", 0) for color in colors.tolist()])
    dtype = np.min_scalar_type(table.max())
    sections = {
        number: _ColorIds.of(section, dtype, 1, colors=colors, ids=table.astype(dtype))
        for number, section in series.sections.items()
    }
    return replace(series, sections=sections, structures=(*series.structures, *new))
