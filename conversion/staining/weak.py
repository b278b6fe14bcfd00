"""Weak pairs as files: images in one folder, and slides of neighbouring sections in another."""

import math
import sys
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np

from atlaspress.atlas.errors import InputError
from atlaspress.atlas.geometry import Array
from atlaspress.conversion.models.pairing import pair_files
from atlaspress.conversion.models.resampling import resampled, scaled_shape
from atlaspress.conversion.models.scans import Scan, open_scans
from atlaspress.conversion.models.suitability import PixelSize, same_size
from atlaspress.conversion.sections import Section, measured
from atlaspress.conversion.staining.levels import overview_shrink
from atlaspress.conversion.staining.preparation import to_grey

MOST_PIXELS = 100_000_000  # of one section
_FEWEST_PIXELS = 32  # of a side
_LIKE_SIZE = 1.5
_SAME_RATIO = 0.02
_COMPARED_PAIRS = 12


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
    unstated = not all(a.pixel_size_nm and b.pixel_size_nm for a, b in matched)
    if unstated and _show_one_field(pairs):
        pairs = [replace(p, slide=resampled(p.slide, p.section.shape[:2])) for p in pairs]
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


def no_tissue(pairs: Sequence[WeakPair]) -> InputError:
    return InputError(
        f"No pair shows tissue in both its pictures, such as {pairs[0].section.origin} and "
        f"{pairs[0].slide.origin}. Check the folders."
    )


def say_blank(pairs: Sequence[WeakPair], kept: Collection[str]) -> None:
    """Name the pairs that are left out."""
    if blank := [pair.name for pair in pairs if pair.name not in kept]:
        print(f"Left out, since they show no tissue: {', '.join(blank)}", file=sys.stderr)


def coarse_correlation(one: Array, other: Array) -> float:
    """Of two grey pictures of one field and any sizes, too coarsely to need alignment."""
    a, b = (
        cv2.resize(picture.astype(np.float32), (12, 12), interpolation=cv2.INTER_AREA)
        for picture in (one, other)
    )
    return float(np.mean((a - a.mean()) * (b - b.mean())) / (a.std() * b.std() or 1.0))


def _show_one_field(pairs: Sequence[WeakPair]) -> bool:
    """Whether slides that are all one multiple of their images have other pixels, not margins."""
    ratios = _ratios(pairs)
    if np.ptp(np.log(ratios)) > _SAME_RATIO or np.abs(np.log(ratios)).max() < _SAME_RATIO:
        return False
    whole = middle = 0.0
    for pair in pairs[:_COMPARED_PAIRS]:
        small, large = sorted((pair.section, pair.slide), key=lambda section: section.shape[0])
        share = small.shape[0] / large.shape[0]
        a, b = (to_grey(s.overview(overview_shrink(s.shape))) for s in (small, large))
        a, b = (measured(grey, 0) for grey in (a, b))
        top, left = (int(side * (1 - share) / 2) for side in b.shape)
        whole += coarse_correlation(a, b)
        middle += coarse_correlation(a, b[top : len(b) - top, left : b.shape[1] - left])
    return abs(whole) >= abs(middle)


def _ratios(pairs: Sequence[WeakPair]) -> Array:
    """The rows and the columns of each slide, over those of its image."""
    return np.array([np.divide(p.slide.shape[:2], p.section.shape[:2]) for p in pairs])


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
    typical = np.median(_ratios(pairs), axis=0)
    if typical.min() > _LIKE_SIZE or typical.max() < 1 / _LIKE_SIZE:
        raise InputError(
            f"Slides such as {pairs[0].slide.origin} are {typical.mean():.2g} times as wide as "
            "their images. Give --pixel-size and --target-pixel-size, or crop both to the tissue."
        )
