"""Scoring a computed stain against physical slides, which need only be of neighbouring sections."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from markupsafe import Markup

from atlaspress.atlas.errors import InputError
from atlaspress.atlas.geometry import Array
from atlaspress.conversion.models.scans import open_scans
from atlaspress.conversion.progress import progress
from atlaspress.conversion.registration.pairwise import align_pair
from atlaspress.conversion.reports.page import paragraph, table, write_page
from atlaspress.conversion.sections import Section, measured
from atlaspress.conversion.staining.preparation import Preparation, prepare_map, to_grey
from atlaspress.conversion.staining.report import MEANING, SCORES, gallery, unexplained
from atlaspress.conversion.staining.scores import fidelity, likeness, mean_colour, unevenness
from atlaspress.conversion.staining.slides import best_glass, glass_colour, prepare_slide
from atlaspress.conversion.staining.weak import (
    WeakPair,
    match_scans,
    no_tissue,
    open_pairs,
    read_slide,
    say_blank,
)

_SHOWN_SECTIONS = 12


class SectionScores(NamedTuple):
    """One section's scores, over the slide's tissue. Fidelity needs the inputs."""

    name: str
    ssim: float
    pearson: float
    colour_difference: float
    fidelity: float | None


@dataclass(frozen=True)
class StainScores:
    """Each section's scores, and how much mean colour varies between sections, in ΔE."""

    sections: list[SectionScores]
    unevenness: float
    slide_unevenness: float

    @property
    def mean(self) -> SectionScores:
        _, *columns = zip(*self.sections, strict=True)
        ssim, pearson, colour = (float(np.mean(column)) for column in columns[:3])
        faithful = None if None in columns[3] else float(np.mean(columns[3]))
        return SectionScores("mean", ssim, pearson, colour, faithful)


def evaluate_stain(
    stained: Path | str,
    targets: Path | str,
    *,
    inputs: Path | str | None = None,
    aligned: bool = False,
    report: Path | str | None = None,
    pixel_size: str | None = None,
    target_pixel_size: str | None = None,
    quiet: bool = False,
) -> StainScores:
    """Score the pictures that `predict` wrote against slides, registering them unless `aligned`.

    The slides are brought to one white, as in training, and their stain is left as it is.
    """
    if report is not None and Path(report).suffix.lower() not in (".html", ".htm"):
        raise InputError(f"'{report}' cannot hold the report. Name a file that ends in .html.")
    pairs, _ = open_pairs(stained, targets, pixel_size, target_pixel_size, quiet=quiet)
    maps = {} if inputs is None else _open_inputs(stained, inputs, pairs)
    white = best_glass([glass_colour(read_slide(pair.slide)) for pair in pairs])
    scores, colours, shown = [], [], list[Markup]()
    with progress("Scoring", len(pairs), quiet=quiet) as advance:
        for pair in pairs:
            ours = read_slide(pair.section)
            theirs, tissue = _slide_on(ours, pair, white, aligned)
            advance()
            if not tissue.any():
                continue
            pictures, faithful = {"Computed stain": ours, "Slide": theirs}, None
            if source := maps.get(pair.name):
                grey = measured(to_grey(source.read()), 0)
                faithful, left = fidelity(ours, grey, tissue)
                pictures = {"Input": _shown(source), **pictures}
                pictures["Detail that the input lacks"] = unexplained(left)
            scores.append(SectionScores(pair.name, *likeness(ours, theirs, tissue), faithful))
            colours.append((mean_colour(ours, tissue), mean_colour(theirs, tissue)))
            if report is not None and len(scores) <= _SHOWN_SECTIONS:
                shown += gallery(pair.name, pictures)
    if not scores:
        raise no_tissue(pairs)
    if not quiet:
        say_blank(pairs, {section.name for section in scores})
    result = StainScores(scores, *map(unevenness, zip(*colours, strict=True)))
    if report is not None:
        scored = table(["Section", *SCORES], [*scores, result.mean])
        pieces = [paragraph(MEANING), scored, paragraph(describe_unevenness(result)), *shown]
        write_page(Path(report), f"Evaluation of {Path(stained).name}", pieces)
    return result


def describe_unevenness(scores: StainScores) -> str:
    """The uniformity between sections, as a sentence."""
    return (
        f"Between sections, mean colour varies by ΔE {scores.unevenness:.2f} in the computed stain "
        f"and by {scores.slide_unevenness:.2f} in the slides."
    )


def _open_inputs(
    stained: Path | str, inputs: Path | str, pairs: list[WeakPair]
) -> dict[str, Section]:
    found = {a.name: b.section for a, b in match_scans(open_scans(stained), open_scans(inputs))}
    for pair in pairs:
        if pair.name not in found or found[pair.name].shape[:2] != pair.section.shape[:2]:
            raise InputError(
                f"{inputs} has no image of the name and size of {pair.section.origin}. "
                "Give the folder that was stained."
            )
    return found


def _slide_on(stained: Array, pair: WeakPair, white: Array, aligned: bool) -> tuple[Array, Array]:
    """The slide under the common white, and its tissue, on the computed stain's pixels."""
    slide = prepare_slide(read_slide(pair.slide))
    pixels, tissue = slide.pixels, slide.tissue
    if not aligned:
        x, y = cv2.split(align_pair(stained, pixels))
        pixels = cv2.remap(pixels, x, y, cv2.INTER_LINEAR, borderValue=(255, 255, 255))
        tissue = cv2.remap(tissue.view(np.uint8), x, y, cv2.INTER_NEAREST).view(bool)
    if pixels.shape != stained.shape:
        raise InputError(
            f"{pair.slide.origin} and {pair.section.origin} differ in size. Omit --aligned."
        )
    return cv2.transform(pixels, np.diag(white / 255)), tissue


def _shown(source: Section) -> Array:
    prepared = prepare_map(source, Preparation(background=255))
    return np.asarray(255 - prepared.levels(prepared.box))
