"""Remakes the demo's segmenter, from other individuals than the demo's own.

python -m atlaspress.conversion.specimens.segmenter conversion/specimens/olfactory.onnx
"""

import argparse
import tempfile
from pathlib import Path

from atlaspress.atlas.files import write_bytes
from atlaspress.conversion.models.card import read_card, write_card
from atlaspress.conversion.segmentation.training import train_segmenter
from atlaspress.conversion.specimens.olfactory import write_olfactory
from atlaspress.conversion.specimens.olfactory_recipe import CHANNELS, STRUCTURES

TRAINING_SEEDS = range(1001, 1009)
VALIDATION_SEED = 1009
STEPS = 2000


def remake_segmenter(out: Path) -> None:
    """Train, and give the structures the names that visitors read."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for seed in (*TRAINING_SEEDS, VALIDATION_SEED):
            _add_individual(folder, seed)
        trained = train_segmenter(
            [folder / "scans" / channel for channel in CHANNELS],
            folder / "masks",
            folder / "model.onnx",
            steps=STEPS,
            validation=[path.stem for path in folder.glob(f"scans/*/{VALIDATION_SEED}_*")],
        )
        card = read_card(trained.model)
        heads = tuple(
            head.model_copy(
                update={
                    "title": legend.name,
                    "color": legend.color,
                    "description": legend.description,
                }
            )
            for head, legend in ((head, STRUCTURES[head.name]) for head in card.structures)
        )
        description = "Trained on generated olfactory specimens only; not for real tissue."
        write_card(
            trained.model, card.model_copy(update={"structures": heads, "description": description})
        )
        write_bytes(out, trained.model.read_bytes())


def _add_individual(folder: Path, seed: int) -> None:
    own = folder / str(seed)
    # Each is cut at other depths.
    write_olfactory(own, seed, sections=12, spacing_um=1000 - 20 * (seed % 10))
    for path in sorted(own.rglob("*.tif")):
        target = folder / path.parent.relative_to(own) / f"{seed}_{path.name}"
        target.parent.mkdir(parents=True, exist_ok=True)
        path.rename(target)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Remake the demo's segmenter.")
    parser.add_argument("out", type=Path)
    remake_segmenter(parser.parse_args().out)
