"""Each everyday command as a whole process, on the demo and on other kinds of input."""

import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import tifffile

from benchmarks.stack import write_images
from benchmarks.timing import print_table, run_timed

_SHAPE_ZYX = (64, 1100, 1300)
_SIZES = ("--pixel-size", "1um", "--spacing", "4um")
_CELL = 40  # pixels between small labels


def main() -> None:
    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        for title, words in _jobs(Path(scratch)):
            timing = run_timed([sys.executable, "-m", "atlaspress", *words], cwd=Path(scratch))
            rows.append((title, f"{timing.wall_s:.2f}", f"{timing.peak_bytes / 1e6:.0f} MB"))
    print_table(("Command", "Seconds", "Peak memory"), rows)


def _jobs(folder: Path) -> Iterator[tuple[str, tuple[object, ...]]]:
    atlas = "demo/olfactory/atlas"
    yield "`--help`", ("--help",)
    yield "`demo --no-serve`", ("demo", "demo", "--no-serve")
    yield "`build`, unchanged", ("build", "demo/olfactory", "-o", atlas)
    yield "`init`", ("init", "demo/olfactory/scans", "demo/olfactory/masks", *_SIZES)
    yield "`check`", ("check", atlas)
    yield "`measure`", ("measure", atlas)
    for form in ("site", "nifti", "ome-zarr", "paraview", "glb", "stl"):
        yield f"`export --format {form}`", ("export", atlas, form, "--format", form)
    _write_other_inputs(folder)
    for name, table in (
        ("colour", "images"),
        ("16-bit", "images"),
        ("many small labels", "labels"),
        ("one thin sheet", "labels"),
    ):
        recipe = folder / f"{name}.toml"
        sizes = 'pixel_size = "1 um"\nspacing = "4 um"'
        recipe.write_text(f'title = "T"\n[sections]\n{sizes}\n[{table}.a]\nsource = "{name}"')
        yield f"`build`, {name}", ("build", recipe, "-o", f"{name} atlas")


def _write_other_inputs(folder: Path) -> None:
    y, x = np.ogrid[: _SHAPE_ZYX[1], : _SHAPE_ZYX[2]]
    for z, path in enumerate(sorted(write_images(folder / "grey", _SHAPE_ZYX).iterdir())):
        grey = tifffile.imread(path)
        rise = 4 * (z % 32 - 16)
        in_ball = (y % _CELL - 20) ** 2 + (x % _CELL - 20) ** 2 + rise**2 < 14**2
        planes = {
            "colour": np.dstack([grey, grey[::-1], grey[:, ::-1]]),
            "16-bit": grey * np.uint16(16) + (grey[::-1] & 15),
            "many small labels": (1 + y // _CELL * 40 + x // _CELL + z // 32 * 2000) * in_ball,
            "one thin sheet": abs(y - 550 - 400 * np.sin(x / 90 + z / 25)) < 8,
        }
        for name, plane in planes.items():
            (folder / name).mkdir(exist_ok=True)
            pixels = plane if name == "colour" else plane.astype(np.uint16)
            tifffile.imwrite(folder / name / path.name, pixels, compression="zlib")


if __name__ == "__main__":
    main()
