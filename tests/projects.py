"""Small projects on disk, and ways to build them as users do."""

import subprocess
import sys
from hashlib import sha256

import numpy as np
import tifffile

ATLASPRESS = [sys.executable, "-m", "atlaspress"]
RECIPE = """\
title = "Phantom"
id = "phantom"

[sections]
pixel_size = "2 um"
spacing = "10 um"

[images.scan]
source = "scans"

[labels.organs]
source = "organs"
table = "organs.csv"
"""


def write_sections(folder, planes):
    folder.mkdir(parents=True, exist_ok=True)
    for number, plane in planes.items() if isinstance(planes, dict) else enumerate(planes, 1):
        tifffile.imwrite(folder / f"s{number}.tif", plane)


def write_project(folder, shape=(20, 90, 120), seed=0):
    """Scans, two labelled boxes, their table and a recipe. Gives the scans and the labels."""
    depth, rows, columns = shape
    labels = np.zeros(shape, np.uint8)
    labels[2 : depth // 2, 10 : rows // 2, 10 : columns // 2] = 1
    labels[depth // 3 :, rows // 2 : -5, columns // 3 : -20] = 2
    scans = np.random.default_rng(seed).integers(0, 300, shape, np.uint16) + labels * np.uint16(900)
    write_sections(folder / "scans", scans)
    write_sections(folder / "organs", labels)
    (folder / "organs.csv").write_text("id,name,color\n1,Heart,#ff0000\n2,Lung,#00ffff\n")
    (folder / "atlas.toml").write_text(RECIPE)
    return scans, labels


def edit(path, old, new):
    text = path.read_text()
    assert old in text
    path.write_text(text.replace(old, new))


def run(*arguments, cwd=None):
    command = [*ATLASPRESS, *map(str, arguments)]
    return subprocess.run(command, cwd=cwd, capture_output=True, text=True, check=False)


def contents(folder):
    """A hash of each file, by relative path."""
    files = (path for path in folder.rglob("*") if path.is_file())
    return {p.relative_to(folder).as_posix(): sha256(p.read_bytes()).hexdigest() for p in files}
