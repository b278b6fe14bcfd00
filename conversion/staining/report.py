"""The reports of training a stain and of evaluating one."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

import cv2
import numpy as np
from markupsafe import Markup

from atlaspress.atlas.geometry import Array
from atlaspress.conversion.reports.page import heading, paragraph, picture, row, table, write_page
from atlaspress.conversion.reports.plots import line_plot
from atlaspress.conversion.sections import Box, shrunk
from atlaspress.conversion.staining.levels import EMPTY, overview_shrink
from atlaspress.conversion.staining.scores import fidelity, likeness

if TYPE_CHECKING:
    from atlaspress.conversion.staining.trainer import Trainer

SCORES = ("SSIM", "Pearson", "Colour difference (ΔE)", "Fidelity")
MEANING = (
    "SSIM and Pearson's correlation are 1 for equal pictures, and the colour difference is 0. A "
    "neighbouring section differs in its details, so even a perfect stain falls short of that. "
    "Fidelity is the share of the stain's detail that its input explains; the rest is made up."
)
_SHOWN_PAIRS = 6
_SIDE, _DETAIL = 640, 256
_POINTS = 100
_WORST_LIGHTNESS = 5.0


def gallery(name: str, pictures: Mapping[str, Array]) -> Iterator[Markup]:
    """Pictures of one section side by side; for a large one, its centre at full size too."""
    rows, columns = next(iter(pictures.values())).shape[:2]
    shrink = overview_shrink((rows, columns), _SIDE)
    yield heading(name)
    whole = (picture(shrunk(np.atleast_3d(p), shrink), title) for title, p in pictures.items())
    yield row(whole, least_width=220)
    if shrink > 1:
        centre = Box(rows // 2, columns // 2, rows // 2, columns // 2).grown(_DETAIL // 2)
        where = centre.clipped(Box(0, 0, rows, columns)).slices
        yield row((picture(p[where], f"{t}, centre") for t, p in pictures.items()), least_width=220)


def unexplained(left: Array) -> Array:
    """A map from `fidelity` as a picture: black where the input explains all."""
    levels = cv2.convertScaleAbs(left, alpha=255 / _WORST_LIGHTNESS)
    return np.ascontiguousarray(cv2.applyColorMap(levels, cv2.COLORMAP_INFERNO)[..., ::-1])


def write_training_report(path: Path, name: str, trainer: "Trainer") -> None:
    """Settings, curves, and some of the training pairs with their scores."""
    data, scores, shown = trainer.data, [], list[Markup]()
    for index in np.unique(np.linspace(0, len(data.pairs) - 1, _SHOWN_PAIRS).astype(int)):
        pair = data.pairs[index]
        seen = pair.table[pair.levels]
        stained = np.where(
            pair.tissue[..., None], cv2.convertScaleAbs(trainer.stain(seen), alpha=255), 255
        )
        faithful, left = fidelity(stained, pair.levels.astype(np.float32), pair.tissue)
        pictures = {
            "Input, as prepared": cv2.convertScaleAbs(seen, alpha=255),
            "Computed stain": stained,
        }
        like: tuple[float | None, ...] = (None,) * 3
        if trainer.alignment:
            slide = trainer.alignment.registered(index, Box(0, 0, *seen.shape))
            pictures["Slide, prepared and registered"] = slide
            like = likeness(stained, slide, pair.tissue)
        else:
            slide = cv2.resize(pair.slide.pixels, seen.shape[::-1], interpolation=cv2.INTER_AREA)
            pictures["Slide, prepared"] = slide
        scores.append([pair.name, *like, faithful])
        shown += gallery(pair.name, pictures | {"Detail that the input lacks": unexplained(left)})
    write_page(
        path,
        f"Training of {name}",
        [
            *map(paragraph, _summary(trainer)),
            heading("Scores on the training pairs"),
            paragraph(f"{MEANING} For unseen sections, use atlaspress evaluate-stain."),
            table(["Pair", *SCORES], scores),
            heading("Losses"),
            row(_curves(trainer.losses)),
            *shown,
        ],
    )


def _summary(trainer: "Trainer") -> Iterator[str]:
    preparation = trainer.data.preparation
    yield (
        f"{len(trainer.data.pairs)} pairs, {trainer.preset.steps:,} steps, seed {trainer.seed}, "
        f"the {'published' if trainer.preset.published else 'light'} networks. "
        f"Parts: {', '.join(trainer.parts)}. In the inputs, densely stained tissue is "
        f"{'bright' if preparation.bright_tissue else 'dark'}."
    )
    if preparation.background == EMPTY:
        yield "The inputs do not show the tissue's whole outline, so their background is kept."
    if trainer.agreement is not None:
        share = trainer.weight("pseudo") / trainer.preset.weights["pseudo"]
        yield f"Once registered, inputs and optical density correlate by {trainer.agreement:.2f}."
        if share < 0.5:
            yield (
                f"That is weak, so pseudo-supervision has {share:.0%} of its usual weight. Check "
                "the registration below; the inputs may not show what this stain marks."
            )


def _curves(losses: list[dict[str, float]]) -> Iterator[Markup]:
    for name in dict.fromkeys(name for step in losses for name in step):
        points = np.array([(at, step[name]) for at, step in enumerate(losses) if name in step])
        means = [part.mean(axis=0) for part in np.array_split(points, min(_POINTS, len(points)))]
        x, y = np.transpose(means)
        yield line_plot({name: (x, y)}, name.capitalize(), x_label="Step", y_label="Loss")
