"""Training a segmenter from drawn sections."""

import sys
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from atlaspress.atlas.errors import require_extra
from atlaspress.conversion.models.card import replacing_model, write_card
from atlaspress.conversion.models.scans import Folders, as_paths, open_scans
from atlaspress.conversion.models.tiler import Model
from atlaspress.conversion.segmentation.lineage import Lineage
from atlaspress.conversion.segmentation.plans import (
    Earlier,
    Plan,
    choose_groups,
    choose_preset,
    make_plan,
)
from atlaspress.conversion.segmentation.report import write_report
from atlaspress.conversion.segmentation.scores import Score, validate
from atlaspress.conversion.segmentation.truth import open_drawings
from atlaspress.conversion.tasks import available_cores


@dataclass(frozen=True)
class TrainedSegmenter:
    """What a training leaves. A structure that no validation section shows has no score."""

    model: Path
    report: Path
    scores: dict[str, Score | None]


def train_segmenter(
    images: Folders,
    masks: Folders,
    output: Path | str,
    *,
    table: Path | str | None = None,
    steps: int | None = None,
    seed: int = 0,
    preset: str | None = None,
    coarse: Mapping[str, int] | None = None,
    start_from: Path | str | None = None,
    validation: Sequence[str] = (),
    keep_orientation: bool = False,
    pixel_size: str | None = None,
    batch: int | None = None,
    crop: int | None = None,
    workers: int | None = None,
    quiet: bool = False,
) -> TrainedSegmenter:
    """Train a model that finds the structures drawn in `masks`, and write it with a report.

    `images` is a folder, or a list with one for each channel. `masks` holds a folder for each
    structure, and may be a list too. `coarse` says how many times coarser a large structure may be
    seen. With `keep_orientation`, crops are never turned or mirrored. A stopped
    training resumes when it is called again with the same arguments.
    """
    require_extra("segment", "tensorflow", "Training a segmenter")
    output, workers = Path(output), workers or available_cores()
    say = None if quiet else partial(print, file=sys.stderr)
    earlier = Earlier.read(Path(start_from)) if start_from else None
    recipe = choose_preset(preset, earlier, steps=steps, batch=batch, crop=crop)
    if keep_orientation:
        recipe = replace(recipe, flips=False)
    scans = open_scans(images, pixel_size)
    drawings = open_drawings(as_paths(masks), scans, table)
    groups = choose_groups(sorted(drawings), coarse or {}, recipe, earlier)
    drawn = [scan for scan in scans if any(scan.name in by_scan for by_scan in drawings.values())]
    checkpoint, report = output.with_suffix(".checkpoint.npz"), output.with_suffix(".report.html")

    with (
        replacing_model(output) as unfinished,
        tempfile.TemporaryFile(dir=output.parent) as scratch,
    ):
        plan = make_plan(drawn, drawings, groups, recipe, earlier, validation, scratch, say)
        from atlaspress.conversion.segmentation.fitting import fit

        curves = fit(plan, unfinished, checkpoint, seed=seed, workers=workers, say=say)
        scores = _finish_card(unfinished, plan, seed, workers, quiet)
        title = f"Training of {output.name}"
        write_report(
            report, title, Model(unfinished), plan.training, plan.validation, scores, curves
        )
    checkpoint.unlink()
    return TrainedSegmenter(output, report, scores)


def _finish_card(
    path: Path, plan: Plan, seed: int, workers: int, quiet: bool
) -> dict[str, Score | None]:
    """Validate the very file that users will run, and put the outcome into its card."""
    write_card(path, plan.card)
    model = Model(path)
    model.check()
    found = validate(model, plan.validation, workers=workers, quiet=quiet)
    scores = {head.name: score for head, score in zip(plan.card.structures, found, strict=True)}
    heads = tuple(
        head.model_copy(update={"threshold": score.threshold}) if score else head
        for head, score in zip(plan.card.structures, found, strict=True)
    )
    before = plan.earlier.lineage if plan.earlier else None
    lineage = Lineage(
        preset=plan.preset.name,
        groups=tuple(plan.groups),
        steps=plan.preset.steps + (before.steps if before else 0),
        seed=seed,
        learnt=tuple(
            sorted({e.name for e in plan.training}.union(before.learnt if before else ()))
        ),
        held_out=tuple(example.name for example in plan.validation),
        scores=scores,
    )
    record = {"structures": heads, "training": lineage.model_dump(mode="json")}
    write_card(path, plan.card.model_copy(update=record))
    return scores
