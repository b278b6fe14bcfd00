"""Lossless pyramids beside igneous with cloud-volume, and what display copies add."""

import shutil
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from benchmarks.stack import write_images
from benchmarks.timing import Timing, folder_bytes, print_table, run_timed

RECIPE = """\
title = "Generated stack"
display_copies = {display}
[sections]
pixel_size = "1 um"
spacing = "10 um"
[images.stack]
source = "sections"
"""
RUNS = 3


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        write_images(folder / "sections")
        peer = [sys.executable, "-m", "benchmarks.igneous_pyramid", folder / "sections"]
        results = {"igneous + cloud-volume": _median([*peer, folder / "out", "image"], folder)}
        for name, display in (("Atlaspress, lossless", "false"), ("with display copies", "true")):
            (folder / "atlas.toml").write_text(RECIPE.format(display=display))
            ours = [sys.executable, "-m", "atlaspress", "build", folder, "-o", folder / "out"]
            results[name] = _median(ours, folder)
    peer_time, peer_bytes = next(iter(results.values()))
    print_table(
        ("Pyramid of 0.5 gigavoxels", "Seconds", "Speed", "Written", "Bytes", "Peak memory"),
        (
            (
                name,
                f"{timing.wall_s:.2f}",
                f"{peer_time.wall_s / timing.wall_s:.1f}×",
                f"{size / 1e6:.0f} MB",
                f"{size / peer_bytes:.2f}×",
                f"{timing.peak_bytes / 1e6:.0f} MB",
            )
            for name, (timing, size) in results.items()
        ),
    )


def _median(command: Sequence[object], folder: Path) -> tuple[Timing, int]:
    timings = []
    for _ in range(RUNS):
        for earlier in folder.glob("out*"):
            shutil.rmtree(earlier)
        timings.append(run_timed(command))
    return sorted(timings, key=lambda t: t.wall_s)[RUNS // 2], folder_bytes(folder / "out")


if __name__ == "__main__":
    main()
