"""Weak pairs as files: images in one folder, and slides of neighbouring sections in another."""

import math
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from atlaspress.atlas.errors import InputError
from atlaspress.atlas.geometry import Array
from atlaspress.conversion.models.pairing import pair_files
from atlaspress.conversion.models.resampling import resampled, scaled_shape
from atlaspress.conversion.models.scans import Scan, open_scans
from atlaspress.conversion.models.suitability import PixelSize, same_size
from atlaspress.conversion.sections import Section

MOST_PIXELS = 100_000_000  # of one section
_FEWEST_PIXELS = 32  # of a side
_LIKE_SIZE = 1.5


@dataclass(frozen=True)
class WeakPair:
    """A section, and the slide of a neighbour at the same pixel size. Neither is read yet."""

    name: str
    section: Section
    slide: Section


def match_scans(ours: Sequence[Scan], theirs: Sequence[Scan]) -> list[tuple[Scan, Scan]]:
    """The scans that belong together. The longer list may have some to spare."""
    by_file = {scan.files[0]: scan for scan in (*ours, *theirs)}
    one, other = ([scan.files[0] for scan in scans] for scans in (ours, theirs))
    if len(one) == len(other) == 1:
        return [(ours[0], theirs[0])]
    if len(one) >= len(other):
        partners = pair_files(one, other)
    else:
        partners = {mine: yours for yours, mine in pair_files(other, one).items()}
    return [(by_file[path], by_file[partners[path]]) for path in one if path in partners]


def open_pairs(
    images: Path | str,
    slides: Path | str,
    pixel_size: str | None,
    slide_pixel_size: str | None,
    *,
    quiet: bool,
) -> tuple[list[WeakPair], PixelSize | None]:
    """The pairs in two folders, all at the pixel size of the first image, and that size."""
    ours, theirs = open_scans(images, pixel_size), open_scans(slides, slide_pixel_size)
    matched = match_scans(ours, theirs)
    if (spare := max(len(ours), len(theirs)) - len(matched)) and not quiet:
        print(f"Using {len(matched)} pairs; {spare} more files have no partner.", file=sys.stderr)
    size = next(filter(None, (scan.pixel_size_nm for scan, _ in matched)), None)
    pairs = [WeakPair(a.name, _at(a, size), _at(b, size)) for a, b in matched]
    for pair in pairs:
        _check_size(pair.section)
        _check_size(pair.slide)
    _check_scale(pairs)
    return pairs, size


def read_slide(section: Section) -> Array:
    """A slide as uint8 RGB, whether it is stored in grey or colour, in 8 or 16 bits or in 0–1."""
    pixels = np.nan_to_num(section.read())
    if section.shape[2] not in (1, 3):
        raise InputError(f"{section.origin} has {section.shape[2]} channels. Save it as RGB.")
    if pixels.dtype != np.uint8:
        top = float(pixels.max())
        full = 1.0 if top < 2 else 2.0 ** max(8, math.ceil(math.log2(top + 1))) - 1
        pixels = np.clip(pixels * (255 / full) + 0.5, 0, 255).astype(np.uint8)
    return np.ascontiguousarray(np.broadcast_to(pixels, (*section.shape[:2], 3)))


def _at(scan: Scan, size: PixelSize | None) -> Section:
    own = scan.pixel_size_nm
    if size is None or own is None or same_size(own, size):
        return scan.section
    shrink = size[0] / own[0], size[1] / own[1]
    return resampled(scan.section, scaled_shape(scan.section, shrink))


def _check_size(section: Section) -> None:
    rows, columns, _ = section.shape
    if min(rows, columns) < _FEWEST_PIXELS or rows * columns > MOST_PIXELS:
        raise InputError(
            f"{section.origin} comes to {columns} × {rows} pixels. A pair needs at least "
            f"{_FEWEST_PIXELS} a side and at most {MOST_PIXELS:,} in all. Check the pixel sizes, "
            "or cut it up."
        )


def _check_scale(pairs: Sequence[WeakPair]) -> None:
    """Stop if the slides are all much larger or smaller than their images."""
    ratios = np.array([np.divide(p.slide.shape[:2], p.section.shape[:2]) for p in pairs])
    typical = np.median(ratios, axis=0)
    if typical.min() > _LIKE_SIZE or typical.max() < 1 / _LIKE_SIZE:
        raise InputError(
            f"Slides such as {pairs[0].slide.origin} are {typical.mean():.2g} times as wide as "
            "their images. Give --pixel-size and --target-pixel-size, or crop both to the tissue."
        )
