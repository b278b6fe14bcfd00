"""Weak pairs, made ready for training: one scale of levels, one colour, and pseudo-inputs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from atlaspress.atlas.errors import InputError
from atlaspress.atlas.geometry import Array, Floats
from atlaspress.conversion.sections import measured
from atlaspress.conversion.staining.levels import (
    EMPTY,
    histogram,
    matching_levels,
    overview_shrink,
    ranks,
    smoothed,
    triangle_threshold,
)
from atlaspress.conversion.staining.lookup import colour_table
from atlaspress.conversion.staining.preparation import Preparation, prepare_map, to_grey, to_levels
from atlaspress.conversion.staining.presets import Preset
from atlaspress.conversion.staining.slides import (
    Slide,
    best_glass,
    colour_statistics,
    density_levels,
    prepare_slide,
    transfer_colour,
)
from atlaspress.conversion.staining.weak import WeakPair, coarse_correlation, no_tissue, read_slide

_LEAST_SHOWN = 0.85  # of the slides' tissue, that the inputs must show for their outline to count
_HEADROOM = 0.15
_FEWEST_TISSUE_PIXELS = 100


@dataclass(frozen=True)
class Pair:
    """A prepared pair. The slide and its pseudo-input keep their own frame."""

    name: str
    levels: Array
    tissue: Array
    table: Array  # the network's input for each level
    slide: Slide
    pseudo: Array  # the slide's optical density, as the levels that an input would have


@dataclass(frozen=True)
class TrainingSet:
    """Everything that training draws from."""

    pairs: list[Pair]
    preparation: Preparation
    noise: Array  # at each level, the deviation that pseudo-inputs lack
    colours: Array  # the lookup table, from level to colour
    white: Floats  # the colour that the finished stain gives to glass


def prepare_pairs(
    weak: Sequence[WeakPair], preset: Preset, reference: Array | None = None
) -> TrainingSet:
    """Prepare the pairs that show tissue. All slides take the colours of a `reference` slide."""
    slides = [prepare_slide(read_slide(pair.slide)) for pair in weak]
    preparation = _choose_preparation(weak, slides, preset)
    found = (_prepared(pair, slide, preparation) for pair, slide in zip(weak, slides, strict=True))
    if not (pairs := [pair for pair in found if pair]):
        raise no_tissue(weak)
    counts = sum(histogram(pair.levels[pair.tissue]) for pair in pairs) + np.zeros(256)
    together = preset.equalise == "together"
    if together:
        # Half equalised: full equalisation would merge the rare darkest structures.
        table = np.asarray((ranks(counts) + np.linspace(0, 1, 256)) / 2, np.float32)
        preparation = preparation.model_copy(update={"table": tuple(table.tolist())})
        pairs = [replace(pair, table=table) for pair in pairs]
    model = None if reference is None else prepare_slide(reference)
    wanted = _wanted_colours(pairs, counts if together else None, model)
    pairs = [
        replace(pair, slide=transfer_colour(pair.slide, statistics))
        for pair, statistics in zip(pairs, wanted, strict=True)
    ]
    masked = preparation.background != EMPTY
    groups = [pairs] if together else [[pair] for pair in pairs]
    pairs = [pair for group in groups for pair in _with_pseudo(group, masked, preset.published)]
    return TrainingSet(
        pairs,
        preparation,
        np.zeros(256, np.float32) if preset.published else _missing_noise(pairs),
        colour_table(counts, [pair.slide.sample() for pair in pairs]),
        np.full(3, 255.0)
        if preset.published
        else best_glass([s.glass for s in ([model] if model else slides)]),
    )


def _choose_preparation(
    weak: Sequence[WeakPair], slides: Sequence[Slide], preset: Preset
) -> Preparation:
    """Polarity, scale and background, from all the inputs together."""
    overviews = [pair.section.overview(overview_shrink(pair.section.shape)) for pair in weak]
    greys = [measured(to_grey(overview), 0) for overview in overviews]
    densities = (EMPTY - density_levels(slide.pixels) for slide in slides)
    bright = sum(map(coarse_correlation, greys, densities)) >= 0
    low, high = np.percentile(np.concatenate([g[::2, ::2].ravel() for g in greys]), (0.02, 99.98))
    if low == high:
        raise InputError(f"{weak[0].section.origin} and the other inputs are blank. Check them.")
    room = _HEADROOM * (high - low)
    limits = (_ground(low, high, slides), high + room) if bright else (low - room, high)
    pooled = Preparation(bright_tissue=bright, limits=limits, dtype=weak[0].section.dtype.name)
    levels = [smoothed(to_levels(overview, pooled)) for overview in overviews]
    threshold = triangle_threshold(sum(map(histogram, levels)) + np.zeros(256))
    shown = sum(
        np.mean(o <= threshold) * np.prod(p.section.shape[:2])
        for o, p in zip(levels, weak, strict=True)
    )
    if shown < _LEAST_SHOWN * sum(np.count_nonzero(slide.tissue) for slide in slides):
        threshold = EMPTY  # as with collagen alone: much of the tissue is as dark as the ground
    if preset.equalise == "each":
        chosen = Preparation(bright_tissue=bright, background=EMPTY if threshold == EMPTY else None)
    else:
        chosen = pooled.model_copy(update={"background": threshold})
    return chosen.model_copy(update={"repair_vessels": preset.repair_vessels})


def _ground(low: float, high: float, slides: Sequence[Slide]) -> float:
    """The value of no tissue in bright inputs: zero, unless a detector has added much to it."""
    if low < _HEADROOM * (high - low):
        return min(low, 0.0)
    if all(slide.glass is not None for slide in slides):
        return low
    return max(0.0, 2 * low - high)  # the dimmest pixels may be tissue


def _prepared(weak: WeakPair, slide: Slide, preparation: Preparation) -> Pair | None:
    prepared = prepare_map(weak.section, preparation)
    tissue = prepared.tissue(prepared.box)
    if min(map(np.count_nonzero, (tissue, slide.tissue))) < _FEWEST_TISSUE_PIXELS:
        return None
    levels = prepared.levels(prepared.box)
    return Pair(weak.name, levels, tissue, prepared.table, slide, density_levels(slide.pixels))


def _wanted_colours(pairs: Sequence[Pair], counts: Floats | None, model: Slide | None) -> Floats:
    """The `(n, 2, 3)` colour statistics for each slide: the reference's, or the set's mean.

    A section rich in dense tissue ought to be darker than others. Where the inputs share a scale
    (`counts` is their histogram), each slide keeps the difference that its input predicts.
    """
    samples = [pair.slide.sample() for pair in pairs]
    typical = np.mean([colour_statistics(s) for s in ([model.sample()] if model else samples)], 0)
    wanted: Floats = np.tile(typical, (len(pairs), 1, 1))
    if counts is not None:
        colours = colour_table(counts, samples)
        stained = (colours[smoothed(pair.levels)[pair.tissue][::3, None]] for pair in pairs)
        predicted = np.array([colour_statistics(pixels) for pixels in stained])
        wanted[:, 0] += predicted[:, 0] - predicted[:, 0].mean(axis=0)
        wanted[:, 1] *= predicted[:, 1] / predicted[:, 1].mean(axis=0)
    return wanted


def _with_pseudo(pairs: Sequence[Pair], masked: bool, plain: bool) -> list[Pair]:
    """Match the slides' density to the inputs' levels, speckle left aside unless `plain`."""
    densities = [density_levels(pair.slide.pixels) for pair in pairs]
    found, wanted = np.zeros((2, 256))
    for pair, density in zip(pairs, densities, strict=True):
        ours, theirs = (a if plain else smoothed(a) for a in (density, pair.levels))
        found += histogram(ours[pair.slide.tissue] if masked else ours)
        wanted += histogram(theirs[pair.tissue])
    matched = np.rint(matching_levels(found, wanted)).astype(np.uint8)
    return [
        replace(pair, pseudo=np.where(pair.slide.tissue | (not masked), matched[density], EMPTY))
        for pair, density in zip(pairs, densities, strict=True)
    ]


def _missing_noise(pairs: Sequence[Pair]) -> Array:
    """How much grainier inputs are than pseudo-inputs, at each level."""
    real, pseudo = _grain([p.levels for p in pairs]), _grain([p.pseudo for p in pairs])
    noise = np.sqrt(np.maximum(real**2 - pseudo**2, 0), dtype=np.float32)
    noise[EMPTY] = 0
    return np.asarray(noise)


def _grain(pictures: Sequence[Array]) -> Floats:
    """The deviation of noise at each level, by Immerkær's second differences."""
    kernel = np.array([1, -2, 1]) / np.sqrt(6)
    total, count = np.zeros((2, 256))
    for picture in pictures:
        level = smoothed(picture).ravel()
        residue = np.abs(cv2.sepFilter2D(picture, cv2.CV_32F, kernel, kernel)).ravel()
        total += np.bincount(level, residue, 256)
        count += np.bincount(level, minlength=256)
    total[EMPTY] = count[EMPTY] = 0  # removed background
    total, count = (np.convolve(sums, np.hanning(17), "same") for sums in (total, count))
    return np.asarray(np.sqrt(np.pi / 2) * total / np.maximum(count, 1))
