"""The peak memory of running a model and of the scattering fit, beside what `--memory` allowed.

Each job runs with the budget that its refusal of a smaller one names, and with twice that.
"""

import argparse
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import tifffile

from atlaspress.atlas.units import format_bytes, parse_bytes
from atlaspress.conversion.specimens.cortex import MODEL as STAIN
from benchmarks import segmentation, staining
from benchmarks.oct_phantom import image_phantom
from benchmarks.timing import print_table, run_timed

_TOO_LITTLE = "160MB"
_SECTIONS = '[sections]\nspacing = "100 um"\nregister = "none"\n'
_FIT = """[images.oct]
source = "oct.tif"
fit = { pixel_size = "3 um", depth_step = "3 um", values = "amplitude" }
"""
_STAINED = f"""[images]
map.source = "map.tif"
stain = {{ from = ["map"], model = '{STAIN}' }}
vessels = {{ from = ["stain"], find = "vessels" }}
"""


def _recipe(path: Path, layers: str) -> Path:
    path.write_text(f'title = "Memory"\ndisplay_copies = false\n{_SECTIONS}{layers}')
    return path


def _jobs(folder: Path) -> Iterator[tuple[str, list[object]]]:
    channels = segmentation.write_mosaic(folder, (5000, 5000))
    yield "segmenter", ["predict", segmentation.MODEL, *channels]
    staining.write_section(folder / "map.tif", 3000, 4000)
    yield "light-stain", ["predict", STAIN, folder / "map.tif"]
    yield "build", ["build", _recipe(folder / "stained.toml", _STAINED)]
    tile = image_phantom(np.full((256, 256), 10, np.float32), np.random.default_rng(0))
    tifffile.imwrite(folder / "oct.tif", np.tile((100 * tile).astype(np.uint16), (1, 4, 4)))
    yield "fit", ["fit", _recipe(folder / "fitted.toml", _FIT)]
    staining.write_section(folder / "small.tif", 1120, 1120)
    yield "published-stain", ["predict", staining.write_published(folder)[1], folder / "small.tif"]


def _least(command: list[object]) -> tuple[int, list[str]]:
    """The budget that a refusal names, and any number of workers that goes with it."""
    words = [*map(str, command), "--memory", _TOO_LITTLE]
    refusal = subprocess.run(words, capture_output=True, text=True, check=False).stderr
    [size] = re.findall(r"--memory (\S+)", refusal)
    return parse_bytes(size), [f"--workers={n}" for n in re.findall(r"--workers (\d+)", refusal)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", help="such as segmenter or fit; default: all")
    wanted, rows = set(parser.parse_args().jobs), []
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for name, words in _jobs(folder):
            if wanted and name not in wanted:
                continue
            command = [sys.executable, "-m", "atlaspress", *words]
            least, workers = _least([*command, "-o", folder / f"{name}-refused"])
            for budget, more in ((least, workers), (2 * least, [])):
                options = ["-o", folder / f"{name}-{budget}", "--memory", f"{budget // 10**6}MB"]
                timing = run_timed([*command, *options, *more])
                sizes = map(format_bytes, (budget, timing.peak_bytes))
                rows.append([name, *sizes, f"{timing.wall_s:.1f}", f"{timing.cpu_s:.1f}"])
            if wanted == {row[0] for row in rows}:
                break
    print_table(["Job", "--memory", "Peak", "Seconds", "CPU seconds"], rows)


if __name__ == "__main__":
    main()
