"""The registration report: resliced views, quality along z, the worst pairs, and what was found."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from pathlib import Path

import cv2
import numpy as np
from markupsafe import Markup

from atlaspress.atlas.geometry import Array, Floats
from atlaspress.atlas.transforms import Transform, read_transform
from atlaspress.conversion.registration.findings import Finding
from atlaspress.conversion.registration.matching import Matcher, Stored
from atlaspress.conversion.registration.pictures import (
    Picture,
    blurred,
    correlation,
    shift,
    texture,
)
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

    transforms: Path
    frame: Picture
    middle_nm: Floats  # of the plane
    colors: Floats  # (channels of the first layer, rgb)
    brightfield: bool

    def stain(self, number: int, stored: Stored) -> list[Array]:
        """A section's channels: as scanned, but centred, and as registered."""
        portrait = stored.load()
        channels = portrait.channels.resampled(self.frame.pixel_nm)
        scanned = Transform(shift(portrait.sketch.size_nm / 2 - self.middle_nm))
        registered, centres = read_transform(self.transforms, number), self.frame.centres()
        return [channels.at(t.to_section(centres)) for t in (scanned, registered)]

    def painted(self, stain: Array) -> Array:
        light = np.clip(stain[..., : len(self.colors)] @ self.colors, 0, 1)
        return np.asarray(255 * (1 - 0.8 * light if self.brightfield else light**0.8), np.uint8)


def compose_report(
    matcher: Matcher,
    transforms: Path,
    numbers: Sequence[int],
    size_nm: tuple[float, float],
    findings: Mapping[int, Finding],
    layer: Series,
    method: str,
) -> list[Markup]:
    """The pieces of the page, for the `numbers` that are in the atlas."""
    view = _choose_view(matcher, transforms, numbers, size_nm, layer)
    runs = [numbers[start : start + _RUN + 1] for start in range(0, len(numbers), _RUN)]
    tasks = [Task(partial(_inspect, view, {n: matcher.portraits[n] for n in run})) for run in runs]
    results = matcher.workshop.run("Checking the alignment", tasks)
    cuts = [cut for own, _ in results for cut in own[:_RUN]]
    scores = np.concatenate([own for _, own in results])
    left_out = sum(finding.left_out for finding in findings.values())
    pieces = [
        page.paragraph(
            f'Sections aligned with register = "{method}": {len(numbers)}. '
            f"Left out: {left_out}. Put right or flagged: {len(findings) - left_out}."
        ),
        page.heading("Resliced views"),
        *_reslices(view, cuts, numbers, layer.spacing_nm),
    ]
    if len(scores):
        pieces += _quality(matcher, view, numbers, scores)
    return [*pieces, *_findings(matcher, findings, view)]


def _choose_view(
    matcher: Matcher,
    transforms: Path,
    numbers: Sequence[int],
    size_nm: tuple[float, float],
    layer: Series,
) -> _View:
    sketches = {number: matcher.sketches[number] for number in numbers}
    outlines = np.concatenate(
        [read_transform(transforms, n).to_atlas(s.outline_nm[::3]) for n, s in sketches.items()]
    )
    low, high = np.quantile(outlines, [0.002, 0.998], axis=0)
    span = max(float((high - low).max()), 16 * max(layer.pixel_size_nm))
    pixel_nm = max(1.1 * span / _SIDE_PX, min(layer.pixel_size_nm))
    columns, rows = np.maximum((high - low + 0.1 * span) / pixel_nm, 16).astype(int)
    frame = Picture(np.zeros((rows, columns), bool), low - 0.05 * span, pixel_nm)
    colors = np.eye(3) if layer.rgb else np.resize(_CHANNEL_COLORS, (layer.channels, 3))
    colors = np.ones((1, 3)) if layer.channels == 1 else colors
    brightfield = bool(np.mean([sketch.brightfield for sketch in sketches.values()]) > 0.5)
    return _View(transforms, frame, np.array(size_nm) / 2, colors, brightfield)


def _inspect(view: _View, sections: Mapping[int, Stored]) -> tuple[list[list[Array]], Floats]:
    """Each section's lines across and down, before and after; each pair's scores likewise."""
    cuts, scores, previous = [], [], None
    for number, stored in sections.items():
        planes = view.stain(number, stored)
        rows, columns = view.frame.pixels.shape
        # A little off the middle, which in a symmetric specimen is often a cleft.
        lines = [p[:, columns * 9 // 20] for p in planes] + [p[rows // 2] for p in planes]
        cuts.append([view.painted(line) for line in lines])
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
) -> list[Markup]:
    places = np.linspace(numbers[0] - 0.5, numbers[-1] + 0.5, _SHOWN_PX)
    nearest = np.rint(np.interp(places, numbers, np.arange(len(numbers)))).astype(int)
    depth_nm = (numbers[-1] - numbers[0] + 1) * spacing_nm
    figures = []
    for index in range(4):
        pixels = np.stack([cuts[rank][index] for rank in nearest], axis=1)
        height = np.clip(len(pixels) * view.frame.pixel_nm / depth_nm, 0.3, 1) * _SHOWN_PX
        shown = cv2.resize(pixels, (_SHOWN_PX, int(height)))
        when, axis = ("As scanned", "Registered")[index % 2], "yx"[index // 2]
        figures.append(page.picture(shown, f"{when}: sections run to the right, {axis} downwards"))
    return [page.row(pair, least_width=480) for pair in (figures[:2], figures[2:])]


def _quality(matcher: Matcher, view: _View, numbers: Sequence[int], scores: Floats) -> list[Markup]:
    pairs = list(pairwise(numbers))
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
        first, second = (view.stain(n, matcher.portraits[n])[1] for n in pairs[index])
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


def _findings(matcher: Matcher, findings: Mapping[int, Finding], view: _View) -> list[Markup]:
    if not findings:
        return [page.heading("Flagged sections"), page.paragraph("None.")]
    rows = [(str(n), f.reason, *_remedy(n, f)) for n, f in findings.items()]
    gravest = sorted(findings, key=lambda n: (not findings[n].left_out, not findings[n].bridged))
    pictures = []
    for number in sorted(gravest[:_MOST_PICTURED]):
        channels = matcher.portraits[number].load().channels
        small = channels.resampled(channels.pixel_nm * max(channels.size) / _SIDE_PX)
        caption = f"Section {number}, as scanned: {findings[number].fault}"
        pictures.append(page.picture(view.painted(small.pixels), caption))
    return [
        page.heading("Flagged sections"),
        page.paragraph(
            "To change what was done, add the line to the recipe under [sections], or add the "
            "number to a list that is there already. Only that section's pairs are matched again."
        ),
        page.table(("Section", "Found", "Done", "To change it"), rows),
        page.row(pictures, least_width=160),
    ]


def _remedy(number: int, finding: Finding) -> tuple[str, Markup]:
    """What was done with a section, and the line of the recipe that changes it."""
    if finding.left_out:
        done, line = "Left out, like a missing section", f"keep = [{number}]"
    elif finding.bridged:
        done, line = "Fitted between its neighbours, without moving them", f"exclude = [{number}]"
    elif finding.fault == "face down":
        done, line = "Put right", f"keep = [{number}]"
    else:
        done, line = "Put right", 'landmarks = "landmarks.csv"'
    return done, Markup('<code style="white-space: nowrap">{}</code>').format(line)


def _enlarged(pixels: Array) -> Array:
    factor = 1.5 * _SIDE_PX / max(pixels.shape)
    return cv2.resize(pixels, None, fx=factor, fy=factor, interpolation=cv2.INTER_CUBIC)
