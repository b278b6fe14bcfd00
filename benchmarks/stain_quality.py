"""How well stains learned from weak pairs match pixel truth on unseen sections.

The default is a short trial. The tables in docs/staining.md come from

    python -m benchmarks.stain_quality --data DATA --steps 1200 --ablate cortex nissl shg-he
"""

import argparse
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
import tifffile

from atlaspress.atlas.geometry import Array
from atlaspress.conversion.models.prediction import predict
from atlaspress.conversion.series.files import list_images, open_image
from atlaspress.conversion.series.numbering import number_files
from atlaspress.conversion.specimens.cortex_training import TRAINING_SEEDS, write_pairs
from atlaspress.conversion.staining.evaluation import evaluate_stain
from atlaspress.conversion.staining.levels import smoothed
from atlaspress.conversion.staining.pairs import prepare_pairs
from atlaspress.conversion.staining.preparation import prepare_map
from atlaspress.conversion.staining.presets import PARTS, PRESETS
from atlaspress.conversion.staining.training import train_stain
from atlaspress.conversion.staining.weak import open_pairs
from benchmarks.timing import print_table

_LOOKS = 16


def _save(path: Path, pixels: Array) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    tifffile.imwrite(path.with_suffix(".tif"), pixels)


def _cortex(_: Path, train: Path, test: Path) -> None:
    write_pairs(train, TRAINING_SEEDS)
    write_pairs(test, (11, 12))


def _nissl(data: Path, train: Path, test: Path) -> None:
    """Inverted grey with speckle. Test sections lie 8 or more from every one used in training."""
    files = number_files(list_images(data / "mouse-nissl" / "sections"))
    rng = np.random.default_rng(0)
    for number in range(100, 600, 10):
        if number in files and number + 2 in files:
            section, training = open_image(files[number]).read(), number % 20 == 0
            dense = 255.0 - cv2.cvtColor(section, cv2.COLOR_RGB2GRAY)
            speckled = np.clip(dense * rng.gamma(_LOOKS, 1 / _LOOKS, dense.shape), 0, 255)
            _save(
                (train if training else test) / "inputs" / f"s{number}", speckled.astype(np.uint8)
            )
            if training:
                _save(train / "targets" / f"s{number}", open_image(files[number + 2]).read())
            else:
                _save(test / "truth" / f"s{number}", section)


def _shg(data: Path, train: Path, test: Path) -> None:
    """Every fourth pair is held out. Its truth is the slide, moved onto the authors' alignment."""
    for index, path in enumerate(list_images(data / "shg-he" / "shg")):
        slide, reference = (
            open_image(data / "shg-he" / f / path.name).read() for f in ("he", "he-aligned")
        )
        if index % 4 != 1:
            _save(train / "inputs" / path.name, open_image(path).read()[..., 0])
            _save(train / "targets" / path.name, slide)
            continue
        _save(test / "inputs" / path.name, open_image(path).read()[..., 0])
        sift = cv2.SIFT.create()
        (ours, a), (theirs, b) = (
            sift.detectAndCompute(cv2.equalizeHist(grey), None)
            for grey in (cv2.cvtColor(slide, cv2.COLOR_RGB2GRAY), reference)
        )
        matches = cv2.BFMatcher(crossCheck=True).match(a, b)
        points = np.array(
            [(ours[m.queryIdx].pt, theirs[m.trainIdx].pt) for m in matches], np.float32
        )
        matrix, _ = cv2.estimateAffinePartial2D(points[:, 0].copy(), points[:, 1].copy())
        size, edge = reference.shape[1::-1], cv2.BORDER_REPLICATE
        _save(test / "truth" / path.name, cv2.warpAffine(slide, matrix, size, borderMode=edge))


_SETS = {"cortex": _cortex, "nissl": _nissl, "shg-he": _shg}


def _look_up(train: Path, test: Path, out: Path, smooth: bool) -> None:
    """The lookup table, with the same preparation and the same colours as the networks."""
    pairs, _ = open_pairs(train / "inputs", train / "targets", None, None, quiet=True)
    data = prepare_pairs(pairs, PRESETS["light"])
    for path in list_images(test / "inputs"):
        prepared = prepare_map(open_image(path), data.preparation)
        levels = prepared.levels(prepared.box)
        colours = data.colours[smoothed(levels) if smooth else levels]
        colours[~prepared.tissue(prepared.box, tight=True)] = 255
        _save(out / path.name, np.rint(colours * data.white / 255).astype(np.uint8))


def _compare(folder: Path, steps: int, ablate: bool) -> Iterator[list[object]]:
    train, test = folder / "train", folder / "test"
    methods: dict[str, tuple[str, ...] | bool] = {
        "Full method": (),
        **{f"Without {part}": (part,) for part in PARTS if ablate},
        "Plain CUT": ("pseudo", "registration"),
        "Lookup table": False,
        "Lookup table, input smoothed": True,
    }
    for name, how in methods.items():
        out, started = folder / name.replace(" ", "-").replace(",", ""), time.process_time()
        if isinstance(how, bool):
            _look_up(train, test, out, how)
        else:
            model = out.with_suffix(".onnx")
            train_stain(
                train / "inputs", train / "targets", model, steps=steps, without=how, quiet=True
            )
            predict(model, test / "inputs", out, quiet=True)
        seconds, report = time.process_time() - started, out.with_suffix(".scores.html")
        scores = evaluate_stain(
            out, test / "truth", inputs=test / "inputs", aligned=True, report=report, quiet=True
        )
        yield [name, *(f"{value:.3f}" for value in scores.mean[1:]), f"{seconds:.0f}"]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("sets", nargs="*", default=["cortex"], help=", ".join(_SETS))
    parser.add_argument("--data", type=Path, default=Path(), help="holds mouse-nissl and shg-he")
    parser.add_argument("--steps", type=int, default=500)
    parser.add_argument("--ablate", action="store_true", help="also leave out each part in turn")
    parser.add_argument("--keep", type=Path, help="a new folder for the models and the pictures")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for name in arguments.sets:
            folder = (arguments.keep or Path(scratch)) / name
            _SETS[name](arguments.data, folder / "train", folder / "test")
            rows = list(_compare(folder, arguments.steps, arguments.ablate))
            print_table([name, "SSIM", "Pearson", "ΔE", "Fidelity", "CPU s"], rows)


if __name__ == "__main__":
    main()
