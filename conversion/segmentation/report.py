"""The report of a training: scores, learning curves, and truth against prediction."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import astuple
from pathlib import Path

import numpy as np
from markupsafe import Markup

from atlaspress.atlas.geometry import Array
from atlaspress.conversion.models.tiler import Model
from atlaspress.conversion.reports.page import heading, paragraph, picture, row, table, write_page
from atlaspress.conversion.reports.plots import line_plot
from atlaspress.conversion.sections import Box, measured
from atlaspress.conversion.segmentation.examples import INSIDE, UNDRAWN, Example
from atlaspress.conversion.segmentation.scores import Curves, Score

_WHITE, _MAGENTA, _CYAN = (255, 255, 255), (255, 0, 255), (0, 255, 255)
_UNDRAWN_TINT = (0.9, 0.75, 0.3)
_BRIGHTEST_TISSUE = 160  # so that it cannot be taken for the white of agreement
_PICTURE_SIDE = 640


def write_report(
    path: Path,
    title: str,
    model: Model,
    training: Sequence[Example],
    validation: Sequence[Example],
    scores: Mapping[str, Score | None],
    curves: Curves,
) -> None:
    pieces = [
        *_scores(training, validation, scores),
        heading("Truth against prediction"),
        paragraph(
            "White: drawn and found. Magenta: drawn but missed. Cyan: found but not drawn. "
            "Brown: outside the drawn region."
        ),
        row(_overlays(model, training, validation, scores)),
        heading("Learning curves"),
        paragraph(
            "If validation is still improving at the end, more steps will help. If it has stopped "
            "while training still improves, more drawings will."
        ),
        row(_curves(curves), least_width=380),
        heading("Sections"),
        paragraph(f"Training: {', '.join(example.name for example in training)}"),
        paragraph(f"Validation: {', '.join(example.name for example in validation) or 'none'}"),
    ]
    write_page(path, title, pieces)


def overlay(image: Array, truth: Array, found: Array) -> Array:
    """`(rows, columns, channels)` tissue in grey, under one structure's truth and mask."""
    values = measured(image.astype(np.float32), 0)
    low, high = np.percentile(values, (0.5, 99.5), axis=(0, 1))
    grey = np.clip((values - low) / np.where(high > low, high - low, 1), 0, 1).max(axis=2)
    colors = np.repeat(grey[..., None] * _BRIGHTEST_TISSUE, 3, axis=2)
    drawn, undrawn = truth == INSIDE, truth == UNDRAWN
    colors[undrawn] = (40 + colors[undrawn]) * _UNDRAWN_TINT
    colors[found & ~undrawn] = _CYAN
    colors[drawn] = _MAGENTA
    colors[drawn & found] = _WHITE
    return colors.astype(np.uint8)


def _scores(
    training: Sequence[Example], validation: Sequence[Example], scores: Mapping[str, Score | None]
) -> Iterator[Markup]:
    yield paragraph(
        "Scores are over every drawn pixel of the validation sections, which the network never "
        "learnt from. Each threshold is the one with the best Dice there, so new sections may "
        "score a little lower."
    )
    header = ["Structure", "Dice", "Precision", "Recall", "Cross-entropy", "Threshold"]
    rows = []
    for index, (name, score) in enumerate(scores.items()):
        threshold, *measures = astuple(score) if score else (0.5, None, None, None, None)
        counts = (sum(len(e.drawn[index]) > 0 for e in group) for group in (training, validation))
        rows.append([name, *measures, threshold, *counts])
    yield table([*header, "Training sections", "Validation sections"], rows)
    if unscored := [name for name, score in scores.items() if score is None]:
        yield paragraph(f"No validation section shows {', '.join(unscored)}. Draw more sections.")


def _overlays(
    model: Model,
    training: Sequence[Example],
    validation: Sequence[Example],
    scores: Mapping[str, Score | None],
) -> Iterator[Markup]:
    for index, (name, score) in enumerate(scores.items()):
        example = max(validation if score else training, key=lambda e: e.areas[index])
        box = _showing(example, index)
        found = model.predict(example.image, model.card.pixel_size_nm).read(box)[..., index] > 0
        pixels = overlay(example.image.read(box), example.truth.read(box)[..., index], found)
        role = "a validation section" if score else "a training section"
        yield picture(pixels, f"{name} on {example.name}, {role}", lossless=True)


def _showing(example: Example, index: int) -> Box:
    """A window around the spot of a structure that is nearest to its middle."""
    spots = example.inside[index]
    middle = np.average(spots[:, :2], axis=0, weights=spots[:, 2])
    centre = spots[np.abs(spots[:, :2] - middle).sum(axis=1).argmin(), :2]
    last = np.maximum(np.subtract(example.image.shape[:2], _PICTURE_SIDE), 0)
    top, left = np.clip(centre - _PICTURE_SIDE // 2, 0, last).astype(int).tolist()
    return Box(top, left, top + _PICTURE_SIDE, left + _PICTURE_SIDE).clipped(example.image.box)


def _curves(curves: Curves) -> Iterator[Markup]:
    losses = {"training": curves.training_loss, "validation": curves.validation_loss}
    for values, caption, label in (
        (losses, "Loss on crops", "loss"),
        (curves.dice, "Dice on validation crops, at a threshold of 0.5", "Dice"),
    ):
        if lines := {name: (curves.steps, line) for name, line in values.items()}:
            yield line_plot(lines, caption, x_label="step", y_label=label)
