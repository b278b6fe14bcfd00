"""The generated cortex as a lab would hand it over: OCT tiles, positions, a stain and a recipe."""

import io
import shutil
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import tifffile

from atlaspress.atlas.files import replacing, write_bytes
from atlaspress.atlas.spreadsheets import write_csv
from atlaspress.conversion.sections import Box
from atlaspress.conversion.specimens.cortex_anatomy import PIXEL_UM, SECTIONS, SPACING_UM, Cortex
from atlaspress.conversion.specimens.cortex_imaging import (
    DECIBELS_PER_COUNT,
    DEPTH_STEP_UM,
    image_oct,
)

MODEL = Path(__file__).with_name("cortex.onnx")

_TILES = {"left": Box(0, 0, 288, 208), "right": Box(0, 176, 288, 384)}
_MAPS = f'''\
# A recipe says what the sources are and what to make of them. Paths are relative to this file.
# Change something, and run `atlaspress build` again: only what is stale is redone.

title = "Cortex, digitally stained (generated)"
id = "cortex"
description = """
A generated specimen (seed {{seed}}), not real tissue. Four gyri were imaged as serial OCT, and a \\
network turned their scattering into a myelin stain, as in Cheng et al. (2025). The white matter \\
and its vessels were then found in that stain."""

[sections]
spacing = "{SPACING_UM} um"  # the block is imaged before each cut, so nothing needs registering
{{stain}}
[images.scattering]
source = "oct"
description = "The scattering coefficient per millimetre, fitted to each A-line of the OCT."

[images.scattering.fit]
positions = "tiles.csv"
pixel_size = "{PIXEL_UM} um"
depth_step = "{DEPTH_STEP_UM} um"
values = "decibels"
decibels_per_count = {DECIBELS_PER_COUNT}
average = 1  # these A-lines were averaged as they were recorded
despeckle = false  # the stain was trained on maps as the paper fits them
'''
_STAIN = """
[images.gallyas]
from = ["scattering"]
model = "models/cortex.onnx"  # to train another, see `atlaspress train stain --help`
description = "A Gallyas-like stain: the more myelin, the darker."
"""
_FOUND = """
[images.vessel-projection]
from = ["gallyas"]
find = "vessels"
projection = true
description = "The vessel spaces of the white matter, seen through the whole block."

[labels.white-matter]
from = ["gallyas"]
find = "white-matter"

[labels.vessels]
from = ["gallyas"]
find = "vessels"
"""


def write_cortex(folder: Path, seed: int = 0) -> Path:
    """Write the specimen's sources and its recipe, and give the recipe's path."""
    write_oct(folder, seed, range(SECTIONS))
    with replacing(folder / "models" / MODEL.name) as copy:
        shutil.copyfile(MODEL, copy)
    write_bytes(folder / "atlas.toml", (_MAPS.format(seed=seed, stain=_STAIN) + _FOUND).encode())
    return folder / "atlas.toml"


def write_oct(folder: Path, seed: int, numbers: Iterable[int]) -> Path:
    """Write these sections' tiles, with a recipe that only fits them, and give its path."""
    cortex, rows = Cortex(seed), []
    for number in numbers:
        volume = image_oct(cortex.section(number), np.random.default_rng([seed, 1, number]))
        for side, box in _TILES.items():
            rows.append((f"section_{number:02d}_{side}.tif", number, box.left, box.top))
            with replacing(folder / "oct" / rows[-1][0]) as path:
                tifffile.imwrite(path, volume[:, *box.slices], metadata={"axes": "ZYX"})
    table = io.StringIO(newline="")
    write_csv(table, ("file", "section", "x", "y"), rows)
    write_bytes(folder / "tiles.csv", table.getvalue().encode())
    write_bytes(folder / "atlas.toml", _MAPS.format(seed=seed, stain="").encode())
    return folder / "atlas.toml"
