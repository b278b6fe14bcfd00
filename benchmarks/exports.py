"""Each measurement and export, and the Python API: time and memory on three kinds of labels.

    python -m benchmarks.exports [FOLDER [INPUT...]]

A measurement's figures are those of a build in which only it is stale, within `--memory 500MB`.
"""

import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
import tifffile

from atlaspress.atlas.geometry import Array
from benchmarks.timing import print_table, run_timed

RECIPE = """\
title = "Generated"
display_copies = false
[sections]
pixel_size = "1 um"
spacing = "{spacing} um"
[images.scan]
source = "scan"
[labels.shapes]
source = "shapes"
"""
MEASUREMENTS = {
    "sides": 'measurements.splits.s = { sides = ["a", "b"], point_mm = [0.1, 0, 0] }',
    "pieces": 'measurements.pieces = "shapes"',
    "fibres": 'measurements.fibres = "shapes"',
    "thickness": 'measurements.thickness.t = { layer = "shapes" }',
}
API = """\
import sys, atlaspress
atlas = atlaspress.open_atlas(sys.argv[1])
atlas.read("scan", (0, 0, 0), (256, 256, 4))
atlas.mesh(1)
"""
_ATLASPRESS = (sys.executable, "-m", "atlaspress")


def _balls() -> Iterator[Array]:
    for z in range(32):
        plane = np.zeros((256, 256), np.uint8)
        yield cv2.circle(plane, (128, 128), round(100 * np.sin(np.pi * z / 32)), (1,), -1)


def _cells() -> Iterator[Array]:
    """2,000 balls of 4 to 8 pixels' radius, each with an id of its own."""
    cells = np.random.default_rng(0).uniform((9, 9, 9, 4), (503, 503, 119, 8), (2000, 4))
    for z in range(64):
        plane = np.zeros((512, 512), np.uint16)
        for label, (x, y, depth, radius) in enumerate(cells, 1):
            if (square := radius**2 - (2 * z - depth) ** 2) > 0:
                cv2.circle(plane, (round(x), round(y)), round(square**0.5), (label,), -1)
        yield plane


def _sheet() -> Iterator[Array]:
    """One folded sheet, 12 pixels thick, that winds through the whole of every section."""
    turn = np.linspace(0, 12 * np.pi, 9000)
    for z in range(48):
        radius = 150 + 35 * turn + 40 * np.sin(23 * turn + z / 5)
        points = 1600 + (radius * np.array([np.cos(turn), np.sin(turn)])).T
        plane = np.zeros((3200, 3200), np.uint8)
        yield cv2.polylines(plane, [points.astype(np.int32)], False, (1,), 12)


INPUTS = {"small": (_balls, 6), "cells": (_cells, 2), "sheet": (_sheet, 4)}


def write_input(folder: Path, name: str) -> str:
    """Writes the labels, and 16-bit scans that are noise within them. Gives the recipe."""
    planes, spacing = INPUTS[name]
    for layer in ("scan", "shapes"):
        (folder / layer).mkdir(parents=True, exist_ok=True)
    for z, labels in enumerate(planes()):
        scan = np.zeros(labels.shape, np.uint16)
        scan[labels > 0] = np.random.default_rng(z).integers(1, 4096, np.count_nonzero(labels))
        for layer, plane in (("scan", scan), ("shapes", labels)):
            tifffile.imwrite(folder / layer / f"{z}.tif", plane, compression="zstd")
    return RECIPE.format(spacing=spacing)


def jobs(folder: Path, recipe: str) -> Iterator[tuple[str, tuple[object, ...]]]:
    atlas, out = folder / "atlas", folder / "out"
    build = (*_ATLASPRESS, "build", folder, "-o", atlas, "--memory", "500MB")
    for name, line in {"build": "", **MEASUREMENTS}.items():
        (folder / "atlas.toml").write_text(f"{line}\n{recipe}")
        yield name, build
    for format_ in ("nifti", "ome-zarr", "paraview", "glb", "stl"):
        yield format_, (*_ATLASPRESS, "export", atlas, out, "--format", format_)
        shutil.rmtree(out)
    yield "measure", (*_ATLASPRESS, "measure", atlas)
    yield "Python: open, region, mesh", (sys.executable, "-c", API, atlas)


def main(parent: str | None = None, *names: str) -> None:
    with tempfile.TemporaryDirectory(dir=parent) as scratch:
        for name in names or INPUTS:
            folder = Path(scratch) / name
            timings = (
                (job, run_timed(words)) for job, words in jobs(folder, write_input(folder, name))
            )
            rows = (
                (job, f"{t.wall_s:.1f}", f"{t.cpu_s:.1f}", f"{t.peak_bytes / 1e6:.0f} MB")
                for job, t in timings
            )
            print_table((name, "Seconds", "CPU seconds", "Peak memory"), rows)


if __name__ == "__main__":
    main(*sys.argv[1:])
