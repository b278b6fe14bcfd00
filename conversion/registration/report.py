"""The registration report: resliced views, quality along z, the worst pairs, and what was found."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise

import cv2
import numpy as np
from markupsafe import Markup

from atlaspress.atlas.geometry import Array, Floats
from atlaspress.atlas.transforms import Transform
from atlaspress.conversion.registration.findings import Finding
from atlaspress.conversion.registration.grids import Stack
from atlaspress.conversion.registration.matching import Matcher, Stored
from atlaspress.conversion.registration.pictures import (
    Picture,
    blurred,
    correlation,
    shift,
    texture,
)
from atlaspress.conversion.registration.settings import RegistrationSettings
from atlaspress.conversion.reports import page
from atlaspress.conversion.reports.plots import line_plot
from atlaspress.conversion.sections import Series
from atlaspress.conversion.tasks import Task

_SIDE_PX = 256
_SHOWN_PX = 720
_RUN = 32  # sections for one task
_FAINTEST = 0.08  # of the strongest stain
_WORST_PAIRS = 6
_MOST_PICTURED = 48
_CHANNEL_COLORS = np.array([(0.2, 0.4, 1), (0, 1, 0), (1, 0.1, 0.1), (1, 0, 1), (1, 0.8, 0)])


@dataclass(frozen=True)
class _View:
    """The part of the atlas's plane that is shown, and how stain is coloured."""

    frame: Picture
    middle_nm: Floats  # of the plane
    colors: Floats  # (channels of the first layer, rgb)

    def stain(self, stored: Stored, transforms: Sequence[Transform | None]) -> list[Array]:
        """A section's channels through each transform; for None, as scanned and centred."""
        portrait = stored.load()
        channels = portrait.channels.resampled(self.frame.pixel_nm)
        scanned = Transform(shift(portrait.sketch.size_nm / 2 - self.middle_nm))
        centres = self.frame.centres()
        return [channels.at((t or scanned).to_section(centres)) for t in transforms]

    def painted(self, stain: Array, brightfield: bool) -> Array:
        light = np.clip(stain[..., : len(self.colors)] @ self.colors, 0, 1)
        return np.asarray(255 * (1 - 0.8 * light if brightfield else light**0.8), np.uint8)


def compose_report(
    matcher: Matcher,
    stack: Stack,
    size_nm: tuple[float, float],
    findings: Mapping[int, Finding],
    layer: Series,
    settings: RegistrationSettings,
) -> list[Markup]:
    """The pieces of the page, for the sections that are in the atlas."""
    numbers, view = list(stack), _choose_view(matcher, stack, size_nm, layer)
    runs = [numbers[start : start + _RUN + 1] for start in range(0, len(numbers), _RUN)]
    tasks = [
        Task(partial(_inspect, view, [(matcher.portraits[n], stack[n]) for n in run]))
        for run in runs
    ]
    results = matcher.workshop.run("Checking the alignment", tasks)
    cuts = [cut for own, _ in results for cut in own[:_RUN]]
    scores = np.concatenate([own for _, own in results])
    brightfield = bool(np.mean([matcher.sketches[n].brightfield for n in numbers]) > 0.5)
    left_out = sum(finding.left_out for finding in findings.values())
    pieces = [
        page.paragraph(
            f'{len(numbers)} sections were aligned with register = "{settings.method}". '
            f"{left_out} more were left out, and {len(findings) - left_out} carry a remark."
        ),
        page.heading("Resliced views"),
        *_reslices(view, cuts, numbers, layer.spacing_nm, brightfield),
    ]
    if len(scores):
        pieces += _quality(matcher, view, stack, scores)
    return [*pieces, *_findings(matcher, findings, view, brightfield)]


def _choose_view(
    matcher: Matcher, stack: Stack, size_nm: tuple[float, float], layer: Series
) -> _View:
    outlines = np.concatenate(
        [stack[n].to_atlas(matcher.sketches[n].outline_nm[::3]) for n in stack]
    )
    low, high = np.quantile(outlines, [0.002, 0.998], axis=0)
    span = max(float((high - low).max()), 16 * max(layer.pixel_size_nm))
    pixel_nm = max(1.1 * span / _SIDE_PX, min(layer.pixel_size_nm))
    columns, rows = np.maximum((high - low + 0.1 * span) / pixel_nm, 16).astype(int)
    frame = Picture(np.zeros((rows, columns), bool), low - 0.05 * span, pixel_nm)
    colors = np.eye(3) if layer.rgb else np.resize(_CHANNEL_COLORS, (layer.channels, 3))
    return _View(frame, np.array(size_nm) / 2, np.ones((1, 3)) if layer.channels == 1 else colors)


def _inspect(
    view: _View, sections: Sequence[tuple[Stored, Transform]]
) -> tuple[list[list[Array]], Floats]:
    """Each section's lines across and down, before and after; each pair's scores likewise."""
    cuts, scores, previous = [], [], None
    for stored, transform in sections:
        planes = view.stain(stored, (None, transform))
        rows, columns = view.frame.pixels.shape
        # A little off the middle, which in a symmetric specimen is often a cleft.
        lines = [p[:, columns * 9 // 20] for p in planes] + [p[rows // 2] for p in planes]
        cuts.append([line.copy() for line in lines])
        means = [np.einsum("yxc->yx", plane) / plane.shape[2] for plane in planes]
        # The empty slide has texture too, which no two slides share.
        textures = [texture(mean) * (blurred(np.abs(mean), 1.5) > _FAINTEST) for mean in means]
        if previous:
            scores.append([correlation(*pair) for pair in zip(previous, textures, strict=True)])
        previous = textures
    return cuts, np.array(scores).reshape(-1, 2)


def _reslices(
    view: _View,
    cuts: Sequence[Sequence[Array]],
    numbers: Sequence[int],
    spacing_nm: float,
    brightfield: bool,
) -> list[Markup]:
    places = np.linspace(numbers[0] - 0.5, numbers[-1] + 0.5, _SHOWN_PX)
    nearest = np.rint(np.interp(places, numbers, np.arange(len(numbers)))).astype(int)
    depth_nm = (numbers[-1] - numbers[0] + 1) * spacing_nm
    figures = []
    for index in range(4):
        pixels = view.painted(np.stack([cut[index] for cut in cuts], axis=1), brightfield)
        height = np.clip(len(pixels) * view.frame.pixel_nm / depth_nm, 0.3, 1) * _SHOWN_PX
        shown = cv2.resize(pixels[:, nearest], (_SHOWN_PX, int(height)))
        when, axis = ("As scanned", "Registered")[index % 2], "yx"[index // 2]
        figures.append(page.picture(shown, f"{when}: sections run to the right, {axis} downwards"))
    return [page.row(pair, least_width=480) for pair in (figures[:2], figures[2:])]


def _quality(matcher: Matcher, view: _View, stack: Stack, scores: Floats) -> list[Markup]:
    pairs = list(pairwise(stack))
    later = [b for _, b in pairs]
    before, after = np.median(scores, axis=0)
    plot = line_plot(
        {"Registered": (later, scores[:, 1]), "As scanned": (later, scores[:, 0])},
        f"The median rose from {before:.2f} to {after:.2f}."
        if after > before + 0.005
        else f"The median is {after:.2f}, and was {before:.2f} as scanned.",
        x_label="Section",
        y_label="Correlation with the one before",
    )
    overlays = []
    for index in _worst(scores[:, 1]):
        first, second = (view.stain(matcher.portraits[n], [stack[n]])[0] for n in pairs[index])
        light = np.clip(np.stack([first, second, first], axis=2).mean(axis=3), 0, 1) ** 0.7
        caption = "Sections {} and {}: {:.2f}".format(*pairs[index], scores[index, 1])
        overlays.append(page.picture(_enlarged((255 * light).astype(np.uint8)), caption))
    return [
        page.heading("Quality along the series"),
        page.paragraph("How well the fine structure of neighbours agrees: 1 is the same picture."),
        plot,
        page.heading("The worst pairs"),
        page.paragraph(
            "The earlier section is magenta and the later one green, so grey is agreement. If a "
            'pair is misplaced, pin it with landmarks = "landmarks.csv" under [sections].'
        ),
        page.row(overlays, least_width=260),
    ]


def _worst(scores: Floats) -> list[int]:
    """The lowest scores, spread out so that one poor stretch of a long series does not take all."""
    chosen: list[int] = []
    for index in np.argsort(scores, kind="stable").tolist():
        if all(abs(index - other) > len(scores) // 60 for other in chosen):
            chosen.append(index)
        if len(chosen) == _WORST_PAIRS:
            break
    return chosen


def _findings(
    matcher: Matcher, findings: Mapping[int, Finding], view: _View, brightfield: bool
) -> list[Markup]:
    if not findings:
        return [page.heading("Flagged sections"), page.paragraph("None.")]
    rows = [(str(n), f.reason, *_remedy(n, f)) for n, f in findings.items()]
    gravest = sorted(findings, key=lambda n: (not findings[n].left_out, not findings[n].bridged))
    pictures = []
    for number in sorted(gravest[:_MOST_PICTURED]):
        channels = matcher.portraits[number].load().channels
        small = channels.resampled(channels.pixel_nm * max(channels.size) / _SIDE_PX)
        caption = f"Section {number}, as scanned: {findings[number].fault}"
        pictures.append(page.picture(view.painted(small.pixels, brightfield), caption))
    return [
        page.heading("Flagged sections"),
        page.paragraph(
            "To change what was done, add the line to the recipe under [sections], or add the "
            "number to a list that is there already. Only that section's pairs are matched again."
        ),
        page.table(("Section", "Found", "Done", "To change it"), rows),
        page.row(pictures, least_width=160),
    ]


def _remedy(number: int, finding: Finding) -> tuple[str, str]:
    if finding.left_out:
        return "Left out and bridged", f"keep = [{number}]"
    if finding.bridged:
        return "Bridged, then fitted between its neighbours", f"exclude = [{number}]"
    if finding.fault == "face down":
        return "Put right", f"keep = [{number}]"
    return "Put right", 'landmarks = "landmarks.csv"'


def _enlarged(pixels: Array) -> Array:
    factor = 1.5 * _SIDE_PX / max(pixels.shape)
    return cv2.resize(pixels, None, fx=factor, fy=factor, interpolation=cv2.INTER_CUBIC)
