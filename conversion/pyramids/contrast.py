"""Display ranges, taken from a sample of the data."""

from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
from isal import isal_zlib

from atlaspress.atlas.geometry import Array
from atlaspress.conversion.sections import Box, Section, Series, measured
from atlaspress.conversion.tasks import Task

if TYPE_CHECKING:  # workers are spared the import of pydantic
    from atlaspress.conversion.workshop import Workshop

_PIXELS_READ = 16_000_000
_SECTIONS_READ = (4, 32)
_SAMPLE_SIDE = 128
_LARGE_SECTION = 32_000_000  # pixels; of a larger one only a grid of patches is read
_PATCHES, _PATCH_SIDE = 8, 128
_WINDOW_PERCENTILES = (0.5, 99.7)
_LIMIT_PERCENTILE = 99.99
_DARKEST_STAIN_PERCENTILE, _SLIDE_PERCENTILE = 0.02, 90
_LEAST_STAINED_SHARE = 0.45  # of the range; a stronger stretch would make a pale stain garish
_HEADROOM = 1.2  # unsampled sections may be brighter

Range = tuple[float, float]


@dataclass(frozen=True)
class Contrast:
    """How a layer's values are best shown. The ranges are those of `manifest.Channel`."""

    windows: tuple[Range, ...]
    limits: tuple[Range, ...]
    brightfield: bool
    packed_share: float  # of its size that the sample keeps when compressed


def measure_contrast(series: Series, workshop: "Workshop") -> Contrast:
    """Ranges that show the tissue, whatever part of its data type it uses."""

    def measure() -> Contrast:
        sections = list(series.sections.values())
        wanted = np.clip(_PIXELS_READ // np.prod(series.shape), *_SECTIONS_READ)
        count = min(len(sections), int(wanted))
        chosen = (sections[(2 * i + 1) * len(sections) // (2 * count)] for i in range(count))
        tasks = [Task(partial(_sample, section)) for section in chosen]
        return _contrast(workshop.run(f"{series.name}: sampling brightness", tasks), series.rgb)

    return Task(measure, workshop.folder("contrast", series) / "record")()


def _sample(section: Section) -> Array:
    """Pixels on a coarse grid, not averaged, so that small bright things keep their values."""
    rows, columns, _ = section.shape
    if rows * columns <= _LARGE_SECTION:
        step = max(1, round((rows * columns) ** 0.5 / _SAMPLE_SIDE))
        return section.read()[::step, ::step].copy()
    step = _PATCHES * _PATCH_SIDE // _SAMPLE_SIDE
    tops, lefts = (np.linspace(0, n - _PATCH_SIDE, _PATCHES, dtype=int) for n in (rows, columns))
    boxes = [[Box(t, x, t + _PATCH_SIDE, x + _PATCH_SIDE) for x in lefts] for t in tops]
    return np.vstack([np.hstack([section.read(b)[::step, ::step] for b in row]) for row in boxes])


def _contrast(samples: list[Array], rgb: bool) -> Contrast:
    samples = [measured(sample, np.nan) for sample in samples]
    values = np.concatenate([sample.reshape(-1, sample.shape[2]) for sample in samples])
    if rgb:  # one range for all three keeps the hues
        top = 255.0 if values.dtype == np.uint8 else _ranges(values.ravel())[1][1]
        ranges = [((0.0, top), (0.0, top))] * 3
    else:
        ranges = [_ranges(channel) for channel in values.T]
    windows, limits = zip(*ranges, strict=True)
    edges = np.concatenate([edge for s in samples for edge in (s[0], s[-1], s[:, 0], s[:, -1])])
    low, high = np.transpose(windows)
    slide, inside = np.median(edges, axis=0), values.mean(axis=0, dtype=float)
    brightfield = bool(np.all(slide > low + 0.75 * (high - low)) and np.all(slide >= inside))
    if rgb and brightfield:
        windows = (_stained_window(values, windows[0]),) * 3
    packed = isal_zlib.compress(values.T.tobytes(), 1)
    return Contrast(windows, limits, brightfield, len(packed) / values.nbytes)


def _stained_window(values: Array, whole: Range) -> Range:
    """From the darkest stain to the bare slide, which thus shows as white."""
    low = float(np.nanpercentile(values, _DARKEST_STAIN_PERCENTILE))
    high = float(np.nanpercentile(values, _SLIDE_PERCENTILE, axis=0).max())
    return min(low, high - _LEAST_STAINED_SHARE * (whole[1] - whole[0])), high


def _ranges(values: Array) -> tuple[Range, Range]:
    """The window and the limits of one channel."""
    ordered = np.sort(values[np.isfinite(values)])
    least = float(ordered[0]) if ordered.size else 0.0
    above = ordered[ordered > least]  # the background may be most of the picture
    if not above.size:
        flat = min(least, 0.0), least if least > 0 else 1.0
        return flat, (0.0, 255.0) if values.dtype == np.uint8 else flat
    low = _percentile(ordered, _WINDOW_PERCENTILES[0])
    high = _percentile(above, _WINDOW_PERCENTILES[1])
    window = (low if low < high else least), high
    # A few hot pixels must not squeeze the tissue into a few grey levels.
    brightest = min(_percentile(above, _LIMIT_PERCENTILE), least + 3 * (high - least))
    top = least + _HEADROOM * (brightest - least)
    if values.dtype == np.uint8 and top > 127:
        return window, (0.0, 255.0)
    return window, (least, top)


def _percentile(ordered: Array, percent: float) -> float:
    return float(ordered[round(percent / 100 * (ordered.size - 1))])
