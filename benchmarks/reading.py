"""Reading sources: regions of TIFFs beside tifffile, opening a series, and a huge section's build.

Run as `python -m benchmarks.reading`.
"""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import tifffile

from atlaspress.atlas.geometry import Array
from atlaspress.atlas.units import format_bytes
from atlaspress.conversion.sections import Box
from atlaspress.conversion.series.files import open_image
from atlaspress.conversion.series.settings import GeometrySettings, SourceSettings
from atlaspress.conversion.series.sources import open_sources
from atlaspress.conversion.workshop import open_workshop
from benchmarks.timing import print_table, run_timed

LAYOUTS: dict[str, dict[str, Any]] = {
    "uncompressed": {},
    "zlib strips": {"compression": "zlib", "compressionargs": {"level": 1}},
    "zlib tiles": {"compression": "zlib", "compressionargs": {"level": 1}, "tile": (512, 512)},
}
HUGE = {
    "strips.tif": "[compression=deflate,level=1]",
    "one-strip.tif": "[compression=lzw,tile-height=25000]",
    "picture.png": "[compression=1]",
    "picture.jpg": "",
}
_WRITE_HUGE = """
import sys, pyvips
patch = pyvips.Image.gaussnoise(500, 250, sigma=40, seed=1).resize(2).cast("uchar").copy_memory()
patch.embed(0, 0, 2000, 1000).replicate(16, 25).write_to_file(sys.argv[1])
"""
_HUGE_RECIPE = 'title = "Huge"\n[images.scan]\nsource = "{}"\npixel_size = "0.5 um"\n'


def tissue(side: int) -> Array:
    """Generated noise with about the entropy of stained tissue."""
    return np.random.default_rng(0).integers(60, 124, (side, side), np.uint8)


def milliseconds(work: Callable[[], object], repeats: int = 3) -> float:
    """The least processor time of a few runs."""
    times = []
    for _ in range(repeats):
        started = time.process_time()
        work()
        times.append(1000 * (time.process_time() - started))
    return min(times)


def regions(folder: Path) -> None:
    rows = []
    for name, layout in LAYOUTS.items():
        path = folder / f"{name}.tif"
        tifffile.imwrite(path, tissue(8192), **layout)
        section = open_image(path)
        peer = milliseconds(partial(tifffile.imread, path, maxworkers=1))
        whole = milliseconds(section.read)
        band = milliseconds(partial(section.read, Box(4096, 0, 4608, 8192)))
        rows.append((name, f"{peer:.0f}", f"{whole:.0f}", f"{peer / whole:.2f}×", f"{band:.1f}"))
    print_table(("8192² TIFF", "tifffile, ms", "Ours, ms", "Ratio", "512 rows, ms"), rows)


def opening(folder: Path, count: int = 2000) -> None:
    scans = folder / "scans"
    scans.mkdir()
    for number in range(count):
        tifffile.imwrite(scans / f"s{number}.tif", tissue(64), compression="zlib", rowsperstrip=8)
    sizes = GeometrySettings.model_validate({"pixel_size": "1 um", "spacing": "10 um"})
    with open_workshop(folder / "cache", quiet=True) as workshop:
        work = partial(open_sources, {"scans": SourceSettings(source=scans)}, {}, sizes, workshop)
        first, again = milliseconds(work, 1), milliseconds(work)
    print_table(
        ("Opening", "First, ms", "Again, ms"), [(f"{count} TIFFs", f"{first:.0f}", f"{again:.0f}")]
    )


def huge(folder: Path) -> None:
    rows = []
    for name, options in HUGE.items():
        subprocess.run([sys.executable, "-c", _WRITE_HUGE, f"{folder / name}{options}"], check=True)
        (folder / "atlas.toml").write_text(_HUGE_RECIPE.format(name))
        build = ["build", "-o", "atlas", "--memory", "1GB"]
        timing = run_timed([sys.executable, "-m", "atlaspress", *build], folder)
        size = format_bytes((folder / name).stat().st_size)
        rows.append((name, size, f"{timing.cpu_s:.1f}", format_bytes(timing.peak_bytes)))
        (folder / name).unlink()
    print_table(("800 megapixels, built in 1 GB", "File", "CPU, s", "Peak memory"), rows)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        for part in (regions, opening, huge):
            part(Path(folder))


if __name__ == "__main__":
    main()
