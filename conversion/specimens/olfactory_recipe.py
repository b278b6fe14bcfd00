"""The recipe of the generated olfactory specimen, commented for a first-time reader."""

import shutil
from pathlib import Path
from typing import NamedTuple

from atlaspress.atlas.files import write_bytes
from atlaspress.conversion.specimens.olfactory_tour import olfactory_tour

MASK_VALUE = 255


class Legend(NamedTuple):
    """How a channel or a structure is shown."""

    name: str
    color: str
    description: str


CHANNELS = {
    "hoechst": Legend("Hoechst", "#8f9fc0", "Hoechst: the nuclei of all cells."),
    "uea1": Legend("UEA1", "#20d060", "UEA1 lectin: epithelium, glands and arteries."),
    "omp": Legend("OMP", "#ff30a0", "Olfactory marker protein: sensory neurons and their axons."),
    "vglut2": Legend("VGLUT2", "#20a0ff", "VGLUT2: axon terminals, densest in the glomeruli."),
}
STRUCTURES = {
    "epithelium": Legend(
        "Olfactory epithelium", "#3fb8a5", "Lines the upper septum and the turbinates."
    ),
    "nerves": Legend(
        "Nerve fascicles", "#ffd23f", "Bundles of axons that cross the cribriform plate."
    ),
    "glomeruli": Legend("Glomeruli", "#ff6fc8", "Where the axons end, in the bulbs' surface."),
    "bulbs": Legend("Olfactory bulbs", "#7f8cf0", "The first relay of smell in the brain."),
    "arteries": Legend("Arteries", "#e5383b", "They branch under the lining and over the bulbs."),
    "bone": Legend("Bone", "#e8dfc8", "Cribriform plate, septum, turbinates and palate."),
}

_HEAD = '''\
# A recipe says what the sources are and what to make of them. Paths are relative to this file.
# Change something, and run `atlaspress build` again: only what is stale is redone.

title = "Olfactory projection (generated)"
id = "olfactory"
description = """
A generated specimen (seed {seed}), not real tissue. Sensory neurons line the scrolls of the two \\
nasal cavities, and send their axons through the cribriform plate to the olfactory bulbs. \\
The stains and structures follow Low et al. (2024); the proportions are for show."""
# Where the columns, the rows and the section numbers lead.
orientation = "left, ventral, posterior"
{tours}
[sections]
pixel_size = "{pixel_um:g} um"
spacing = "{spacing_um:g} um"  # between consecutive numbers; missing sections keep their place
register = "elastic"  # try "none" to see the sections as they were mounted

# One image layer for each fluorescence channel.
'''

_TOURS = """\
# Tours are made in the browser, under Tours, once you have signed in as the author.
tours = ["smell.tour.json"]
"""

_IMAGE = """\
[images.{layer}]
source = "scans/{layer}"
color = "{color}"
description = "{description}"
"""

_MASK = """\
[labels.{layer}]
source = "masks/{layer}"
name = "{name}"
color = "{color}"
description = "{description}"
"""

_SEGMENTED = """
# A model finds the six structures in the scans. To train another on the true masks, see
# `atlaspress train segment --help`.
[labels.anatomy]
from = [{channels}]
model = "models/olfactory.onnx"
"""


def write_recipe(
    folder: Path, seed: int, pixel_um: float, spacing_um: float, model: Path | None
) -> Path:
    """Write `atlas.toml` and its tour, with labels from a copy of `model`, or from any masks."""
    labelled = model is not None or (folder / "masks").is_dir()
    tours = _TOURS if labelled else ""
    text = _HEAD.format(seed=seed, pixel_um=pixel_um, spacing_um=spacing_um, tours=tours)
    text += _tables(_IMAGE, CHANNELS)
    if model is not None:
        (folder / "models").mkdir(parents=True, exist_ok=True)
        shutil.copyfile(model, folder / "models" / "olfactory.onnx")
        text += _SEGMENTED.format(channels=", ".join(f'"{name}"' for name in CHANNELS))
    elif labelled:
        text += "\n# One folder of masks for each structure. They may overlap.\n"
        text += _tables(_MASK, STRUCTURES)
    if labelled:
        prefix, number = ("anatomy/", 1) if model else ("", MASK_VALUE)
        structures = {key: (prefix + key, number, one.name) for key, one in STRUCTURES.items()}
        write_bytes(folder / "smell.tour.json", olfactory_tour(structures).to_file())
    write_bytes(folder / "atlas.toml", text.encode())
    return folder / "atlas.toml"


def _tables(template: str, legends: dict[str, Legend]) -> str:
    return "\n".join(template.format(layer=key, **one._asdict()) for key, one in legends.items())
