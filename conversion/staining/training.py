"""`train stain`: from two folders to a model and its report, by way of checkpoints."""

import math
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import psutil
from pydantic import JsonValue

from atlaspress.atlas.errors import InputError, require_extra, suggestion
from atlaspress.atlas.files import replacing
from atlaspress.atlas.geometry import Array
from atlaspress.conversion.fingerprints import fingerprint
from atlaspress.conversion.models.card import replacing_model
from atlaspress.conversion.models.resampling import resampled, scaled_shape
from atlaspress.conversion.models.steps import take_steps
from atlaspress.conversion.series.files import open_image
from atlaspress.conversion.staining.export import write_model
from atlaspress.conversion.staining.levels import overview_shrink
from atlaspress.conversion.staining.pairs import TrainingSet, prepare_pairs
from atlaspress.conversion.staining.presets import PARTS, PRESETS, Equalise, Part, Preset
from atlaspress.conversion.staining.report import write_training_report
from atlaspress.conversion.staining.weak import WeakPair, open_pairs, read_slide, say_blank
from atlaspress.conversion.tasks import available_cores

if TYPE_CHECKING:
    from atlaspress.conversion.staining.trainer import Trainer

_BYTES_A_PIXEL = 12  # of a prepared pair, with what preparing it needs


def train_stain(
    inputs: Path | str,
    targets: Path | str,
    output: Path | str,
    *,
    steps: int | None = None,
    seed: int = 0,
    preset: str = "light",
    without: Collection[str] = (),
    equalise: Equalise | None = None,
    repair_vessels: bool | None = None,
    reference: Path | str | None = None,
    pixel_size: str | None = None,
    target_pixel_size: str | None = None,
    workers: int | None = None,
    quiet: bool = False,
) -> Path:
    """Learn a stain from weak pairs, write it to `output`, and give the path of its report.

    A run that was interrupted resumes, if its files and options are the same.
    """
    require_extra("stain", "torch", "Training a stain")
    chosen, parts = _preset(preset, steps, equalise, repair_vessels), _parts(without)
    path = Path(output)
    pairs, size = open_pairs(inputs, targets, pixel_size, target_pixel_size, quiet=quiet)
    _check_inputs(pairs)
    slide = None if reference is None else _read_reference(Path(reference))
    key = fingerprint(pairs, slide, chosen, parts, seed)[:8]
    checkpoint, report = path.with_suffix(f".{key}.checkpoint"), path.with_suffix(".report.html")
    record: dict[str, JsonValue] = {
        "preset": preset,
        "parts": list(parts),
        "steps": chosen.steps,
        "seed": seed,
        "pairs": len(pairs),
    }
    with replacing_model(path) as unfinished:
        data = prepare_pairs(pairs, chosen, slide)
        if not quiet:
            say_blank(pairs, {pair.name for pair in data.pairs})
        trainer = _train(data, chosen, parts, seed, checkpoint, workers, quiet)
        white = tuple(round(value) for value in data.white)
        write_model(unfinished, trainer.finished(), data.preparation, size, white, record)
    write_training_report(report, path.name, trainer)
    checkpoint.unlink()
    return report


def _preset(
    name: str, steps: int | None, equalise: Equalise | None, repair_vessels: bool | None
) -> Preset:
    if name not in PRESETS:
        raise InputError(f"'{name}' is not a preset. {suggestion(name, PRESETS)}")
    if steps is not None and steps < 1:
        raise InputError(f"Training takes at least one step, not {steps}.")
    if equalise not in (None, "together", "each"):
        raise InputError(f"'{equalise}' is no way to equalise. Choose 'together' or 'each'.")
    preset = PRESETS[name]
    return replace(
        preset,
        steps=steps or preset.steps,
        equalise=equalise or preset.equalise,
        repair_vessels=preset.repair_vessels if repair_vessels is None else repair_vessels,
    )


def _parts(without: Collection[str]) -> list[Part]:
    for unknown in (name for name in without if name not in PARTS):
        raise InputError(f"'{unknown}' is no part of the training. {suggestion(unknown, PARTS)}")
    parts = [part for part in PARTS if part not in without]
    if parts in ([], ["contrastive"]):
        raise InputError(
            "With those parts off, nothing learns from the slides. "
            "Keep one of adversarial, pseudo and registration."
        )
    return parts


def _check_inputs(pairs: Sequence[WeakPair]) -> None:
    first = pairs[0].section
    for section in (pair.section for pair in pairs):
        if section.dtype != first.dtype:
            raise InputError(
                f"{first.origin} is {first.dtype} and {section.origin} is {section.dtype}. "
                "Save all inputs on one scale."
            )
        if section.shape[2] not in (1, 3):
            raise InputError(
                f"{section.origin} has {section.shape[2]} channels, and a stain is learned from "
                "one. Save that channel alone."
            )
    grey_slides = pairs[0].slide.shape[2] == 1
    if grey_slides and np.ptp(first.overview(overview_shrink(first.shape)), axis=2).any():
        raise InputError(
            f"{first.origin} is in colour and its target is grey. Exchange --inputs and "
            "--targets, or save the inputs as grey."
        )
    pixels = sum(math.prod(pair.slide.shape[:2]) for pair in pairs)
    if pixels * _BYTES_A_PIXEL > psutil.virtual_memory().total:
        raise InputError(
            f"The pairs hold {pixels:,} pixels, more than fit into this machine's memory. "
            "Train on fewer: the paper used nine."
        )


def _read_reference(path: Path) -> Array:
    whole = open_image(path)
    shrink = overview_shrink(whole.shape, 4096)
    return read_slide(resampled(whole, scaled_shape(whole, (shrink, shrink))))


def _train(
    data: TrainingSet,
    preset: Preset,
    parts: Sequence[Part],
    seed: int,
    checkpoint: Path,
    workers: int | None,
    quiet: bool,
) -> "Trainer":
    import torch

    from atlaspress.conversion.staining.trainer import Trainer

    # In a container torch would start a thread for every core of the host.
    torch.set_num_threads(workers or min(torch.get_num_threads(), available_cores()))
    trainer = Trainer(data, preset, parts, seed)
    if checkpoint.exists():
        trainer.restore(torch.load(checkpoint, map_location="cpu", weights_only=True))

    def save() -> None:
        with replacing(checkpoint) as unfinished:
            torch.save(trainer.state(), unfinished)

    title = f"Training the stain on the {'GPU' if trainer.device.type == 'cuda' else 'CPU'}"
    left = range(len(trainer.losses), trainer.total)
    take_steps(title, left, lambda _: trainer.step(), save, quiet=quiet)
    return trainer
