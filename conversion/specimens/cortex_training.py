"""Remakes the stain that ships with the demo, from other seeds of the generated cortex.

python -m atlaspress.conversion.specimens.cortex_training
"""

import shutil
import tempfile
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from atlaspress.conversion.scattering.export import fit_maps, write_tiff
from atlaspress.conversion.specimens.cortex import MODEL, write_oct
from atlaspress.conversion.specimens.cortex_anatomy import PIXEL_UM, Cortex
from atlaspress.conversion.specimens.cortex_imaging import gallyas, weak_slide
from atlaspress.conversion.staining.training import train_stain

TRAINING_SEEDS = (1, 2, 3, 4)
STEPS = 3000
_NUMBERS = (3, 16, 29, 42)


def write_pairs(folder: Path, seeds: Iterable[int]) -> None:
    """Write fitted maps to `inputs`, the next sections' slides to `targets`, and `truth`."""
    size = (1e3 * PIXEL_UM, 1e3 * PIXEL_UM)
    (folder / "inputs").mkdir(parents=True, exist_ok=True)
    for seed in seeds:
        cortex, rng = Cortex(seed), np.random.default_rng([seed, 2])
        with tempfile.TemporaryDirectory() as scratch:
            maps = fit_maps(
                write_oct(Path(scratch), seed, _NUMBERS), scratch, workers=1, quiet=True
            )
            for number, path in zip(_NUMBERS, maps, strict=True):
                name = f"block{seed}_section{number}.tif"
                shutil.copyfile(path, folder / "inputs" / name)
                slide = weak_slide(cortex.section(number + 1), rng)
                write_tiff(folder / "targets" / name, slide, size)
                write_tiff(folder / "truth" / name, gallyas(cortex.section(number)), size)


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        write_pairs(folder, TRAINING_SEEDS)
        train_stain(folder / "inputs", folder / "targets", folder / MODEL.name, steps=STEPS)
        shutil.copyfile(folder / MODEL.name, MODEL)


if __name__ == "__main__":
    main()
