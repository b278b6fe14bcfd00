"""Dice on unseen sections, through the commands.

By default it scores the demo's model on generated specimens. `fly` and `frog` train first, for
some minutes each, on the folders `fly-em` and `frog` under --data.
"""

import argparse
import sys
import tempfile
import zlib
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np
import tifffile
from PIL import Image

from atlaspress.atlas.geometry import Array
from atlaspress.conversion.series.files import stem_of
from atlaspress.conversion.specimens.olfactory import write_olfactory
from atlaspress.conversion.specimens.olfactory_recipe import CHANNELS
from benchmarks.segmentation import MODEL
from benchmarks.timing import Timing, print_table, run_timed

ATLASPRESS = [sys.executable, "-m", "atlaspress"]
# Figure 5 of Low et al. (2024), which calls them nasal epithelium, OSNs and vasculature.
PAPER_DICE = {
    "epithelium": 0.927,
    "nerves": 0.760,
    "glomeruli": 0.779,
    "bulbs": 0.967,
    "arteries": 0.808,
    "bone": 0.885,
}
FLY_STRUCTURES = ("membranes", "mitochondria", "synapses")

Masks = Mapping[str, Array]  # by the stem of their image


def dice(predicted: Path, truth: Masks) -> str:
    """Over all pixels of the sections together."""
    found = np.array([tifffile.imread(predicted / f"{stem}.tif") > 0 for stem in truth])
    true = np.array(list(truth.values()))
    return f"{2 * np.sum(found & true) / (found.sum() + true.sum()):.3f}"


def read_masks(paths: Iterable[Path]) -> Masks:
    return {stem_of(path): np.asarray(Image.open(path)) > 0 for path in paths}


def write_masks(folder: Path, masks: Masks) -> None:
    folder.mkdir(parents=True)
    for stem, mask in masks.items():
        Image.fromarray(mask).save(folder / f"{stem}.png")


def train_and_predict(images: Path, folder: Path, name: str, options: Sequence[object]) -> Timing:
    model, sources = folder / f"{name}.onnx", ["--images", images, "--masks", folder / "masks"]
    timing = run_timed([*ATLASPRESS, "train", "segment", *sources, "-o", model, *options])
    run_timed([*ATLASPRESS, "predict", model, images, "-o", folder / name])
    return timing


def specimen(folder: Path, seeds: Sequence[int] = (0, 1, 2)) -> None:
    columns = []
    for seed in seeds:
        own = write_olfactory(folder / str(seed), seed, sections=24, spacing_um=500).parent
        scans = [own / "scans" / channel for channel in CHANNELS]
        run_timed([*ATLASPRESS, "predict", MODEL, *scans, "-o", own / "found"])
        columns.append(
            [dice(own / "found" / n, read_masks((own / "masks" / n).iterdir())) for n in PAPER_DICE]
        )
    header = ["Generated specimen", "The paper, on real tissue", *(f"Seed {s}" for s in seeds)]
    print_table(header, zip(PAPER_DICE, PAPER_DICE.values(), *columns, strict=True))


def fly(folder: Path, data: Path, options: Sequence[object], paper_steps: int) -> None:
    def masks(name: str, numbers: Iterable[int]) -> Masks:
        return read_masks(data / name / f"{number:02}.png" for number in numbers)

    for name in FLY_STRUCTURES:
        write_masks(folder / "masks" / name, masks(name, range(16)))
    # With its own 32 crops of 512 pixels, the paper's preset would take only a few steps.
    paper = ["--preset", "paper", "--batch", 8, "--crop", 128, "--steps", paper_steps]
    rows = []
    for preset, own in {"default": [], "paper": paper}.items():
        if not own or paper_steps:
            timing = train_and_predict(data / "raw", folder, preset, [*options, *own])
            scores = [dice(folder / preset / n, masks(n, range(17, 20))) for n in FLY_STRUCTURES]
            rows.append([preset, f"{timing.wall_s:.0f} s", f"{timing.cpu_s:.0f} s", *scores])
    print_table(["Preset", "Wall", "CPU", *FLY_STRUCTURES], rows)


def frog(folder: Path, data: Path, options: Sequence[object]) -> None:
    voxels = zlib.decompress((data / "frogtissue.zraw").read_bytes())
    planes = dict(enumerate(np.frombuffer(voxels, np.uint8).reshape(136, 470, 500), 1))
    organs = dict(line.split(",") for line in (data / "labels.csv").read_text().splitlines()[1:])

    def masks(organ: str, *, drawn: bool) -> Masks:
        return {f"frog.{n}": p == int(organ) for n, p in planes.items() if (n % 8 == 1) == drawn}

    for organ, name in organs.items():
        write_masks(folder / "masks" / name, masks(organ, drawn=True))
    timing = train_and_predict(data / "sections", folder, "frog", options)
    rows = [
        [
            name,
            sum(mask.any() for mask in masks(organ, drawn=True).values()),
            dice(folder / "frog" / name, masks(organ, drawn=False)),
        ]
        for organ, name in organs.items()
    ]
    print_table(["Organ", "Drawn sections that show it", "Dice"], rows)
    print(f"Trained in {timing.wall_s:.0f} s, with {timing.cpu_s:.0f} s of CPU time.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "subject", nargs="?", default="specimen", choices=["specimen", "fly", "frog"]
    )
    parser.add_argument("--data", type=Path, default=Path("data"))
    parser.add_argument("--keep", type=Path, help="a new folder for the models and predictions")
    parser.add_argument("--paper-steps", type=int, default=600, help="for equal time; 0 skips it")
    given, training_options = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = given.keep or Path(scratch)
        if given.subject == "specimen":
            specimen(folder)
        elif given.subject == "fly":
            fly(folder, given.data / "fly-em", training_options, given.paper_steps)
        else:
            frog(folder, given.data / "frog", training_options)


if __name__ == "__main__":
    main()
