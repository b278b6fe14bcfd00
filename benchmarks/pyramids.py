"""Lossless pyramids beside igneous with cloud-volume, and what display copies add."""

import math
import sys
import tempfile
from pathlib import Path

from benchmarks.stack import SHAPE_ZYX, write_images
from benchmarks.timing import folder_bytes, print_table, run_in_turn

RECIPE = """\
title = "Generated stack"
display_copies = {display}
[sections]
pixel_size = "1 um"
spacing = "10 um"
[images.stack]
source = "sections"
"""
PEER = "igneous + cloud-volume"


def main() -> None:
    depth, rows, columns = SHAPE_ZYX
    for shape, runs in ((SHAPE_ZYX, 5), ((depth, 2 * rows, 2 * columns), 3)):
        with tempfile.TemporaryDirectory() as scratch:
            _compare(Path(scratch), shape, runs)


def _compare(folder: Path, shape_zyx: tuple[int, int, int], runs: int) -> None:
    sections, out = write_images(folder / "sections", shape_zyx), folder / "peer"
    peer = [sys.executable, "-m", "benchmarks.igneous_pyramid", sections, out, "image"]
    jobs = {PEER: (peer, out)}
    for name, display in (("Atlaspress, lossless", "false"), ("with display copies", "true")):
        recipe, out = folder / f"{display}.toml", folder / f"atlas-{display}"
        recipe.write_text(RECIPE.format(display=display))
        jobs[name] = [sys.executable, "-m", "atlaspress", "build", recipe, "-o", out], out
    timings = run_in_turn(jobs, runs)
    sizes = {name: folder_bytes(out) for name, (_, out) in jobs.items()}
    title = f"Pyramid of {math.prod(shape_zyx) / 1e9:.1f} gigavoxels"
    print_table(
        (title, "Seconds", "Speed", "Written", "Bytes", "Peak memory"),
        (
            (
                name,
                f"{timing.wall_s:.2f}",
                f"{timings[PEER].wall_s / timing.wall_s:.1f}×",
                f"{sizes[name] / 1e6:.0f} MB",
                f"{sizes[name] / sizes[PEER]:.2f}×",
                f"{timing.peak_bytes / 1e6:.0f} MB",
            )
            for name, timing in timings.items()
        ),
    )


if __name__ == "__main__":
    main()
