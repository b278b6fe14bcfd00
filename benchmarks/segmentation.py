"""Prediction of six structures from four channels, beside the olfactory paper's Keras networks.

Sections are mosaics of the generated specimen, with tissue in every tile, so nothing is skipped.
"""

import argparse
import sys
import tempfile
from pathlib import Path

import numpy as np
import tifffile

from atlaspress.atlas.units import format_bytes
from atlaspress.conversion.segmentation.presets import PRESETS
from atlaspress.conversion.specimens import olfactory
from atlaspress.conversion.specimens.olfactory_recipe import CHANNELS
from benchmarks.timing import Timing, print_table, run_timed

MODEL = Path(olfactory.__file__).with_name("olfactory.onnx")
SHAPE = (6656, 6656)  # whole numbers of the peer's tiles, with a margin and without
PAPER_SHAPE = (20736, 15616)


def write_mosaic(folder: Path, shape: tuple[int, int]) -> list[Path]:
    specimen = olfactory.OlfactorySpecimen(sections=1)
    resolution = (1e4 / specimen.pixel_um,) * 2
    for name, plane in zip(CHANNELS, specimen.slide(1).pixels, strict=True):
        (folder / name).mkdir(parents=True)
        lacking = [(0, size - own) for size, own in zip(shape, plane.shape, strict=True)]
        mosaic = np.pad(plane, lacking, "wrap")
        tifffile.imwrite(
            folder / name / "s1.tif", mosaic, resolution=resolution, resolutionunit="CENTIMETER"
        )
    return [folder / name for name in CHANNELS]


def time_predict(channels: list[Path], out: Path) -> Timing:
    return run_timed([sys.executable, "-m", "atlaspress", "predict", MODEL, *channels, "-o", out])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--no-overlap", action="store_true", help="let the peer leave seams")
    margin = 0 if parser.parse_args().no_overlap else PRESETS["paper"].halo
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        channels = write_mosaic(folder / "small", SHAPE)
        ours = time_predict(channels, folder / "ours")
        keras = [sys.executable, "-m", "benchmarks.keras_unets", folder / "peer", margin]
        peer = run_timed([*keras, *channels])
        large = time_predict(write_mosaic(folder / "large", PAPER_SHAPE), folder / "large-out")
    runs = [
        (f"Six Keras networks, margin {margin}", SHAPE, peer, "1×"),
        ("atlaspress predict", SHAPE, ours, f"{peer.wall_s / ours.wall_s:.1f}×"),
        ("atlaspress predict", PAPER_SHAPE, large, ""),
    ]
    print_table(
        ["Segmenter", "Pixels", "Wall", "CPU", "Peak memory", "Speed"],
        (
            [
                name,
                f"{w} × {h}",
                f"{t.wall_s:.1f} s",
                f"{t.cpu_s:.1f} s",
                format_bytes(t.peak_bytes),
                ratio,
            ]
            for name, (w, h), t, ratio in runs
        ),
    )


if __name__ == "__main__":
    main()
