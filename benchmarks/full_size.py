"""Generated sections of the olfactory paper's size through every stage, and the whole projected.

It needs 17 GB of disk and ten minutes, so `python -m benchmarks` leaves it out.
"""

import argparse
import re
import sys
import tempfile
from collections import Counter
from importlib.resources import files
from pathlib import Path

from benchmarks.large_sections import PIXEL_UM, SHAPE_YX, write_large_sections
from benchmarks.timing import folder_bytes, print_table, run_timed

PAPER_SECTIONS, PAPER_PLANES = 1234, 1923
# A stage, what its progress lines hold, and whether it also works on the planes of the gaps.
_STAGES = (
    ("Segmentation", r"the model", False),
    ("Measurements", r"Volumes|Areas", True),
    ("Label pyramids and meshes, with warping", r"anatomy/.*: ", True),
    ("Image pyramids, with warping", r": (sampling|storing|packing)", True),
    ("Registration", r"", False),
)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sections", type=int, default=16)
    parser.add_argument("--shrink", type=int, default=1, help="for a trial at a fraction of a side")
    parser.add_argument("--keep", type=Path, help="a folder to work in and to leave, for browsing")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        _measure(options.keep or Path(scratch), options.sections, options.shrink)


def _measure(folder: Path, sections: int, shrink: int) -> None:
    model = Path(str(files("atlaspress.conversion.specimens") / "olfactory.onnx"))
    shape = SHAPE_YX[0] // shrink, SHAPE_YX[1] // shrink
    recipe = folder / "atlas.toml"
    if not recipe.exists():
        write_large_sections(
            folder, sections, model=model, shape_yx=shape, pixel_um=PIXEL_UM * shrink
        )
    seconds: Counter[str] = Counter()

    def heard(line: str, spent: float) -> None:
        print(f"{spent:7.0f} CPU s  {line}", end="", file=sys.stderr)
        if "done in" in line:
            stage = next(name for name, words, _ in _STAGES if re.search(words, line))
            seconds[stage] += round(spent) - seconds.total()

    atlas = folder / "atlas"
    command = [sys.executable, "-m", "atlaspress", "build", recipe, "-o", atlas, "--memory", "3GB"]
    timing = run_timed(command, heard=heard)
    hours = {
        name: seconds[name] / sections * (PAPER_PLANES if gaps else PAPER_SECTIONS) / 3600
        for name, _, gaps in _STAGES
    }
    rows = [(name, seconds[name] / sections, hours[name]) for name in hours]
    rows.append(("All", seconds.total() / sections, sum(hours.values())))
    print_table(
        ("Stage", "CPU seconds a section", "Projected CPU hours"),
        ((name, f"{each:.1f}", f"{whole:.1f}") for name, each, whole in rows),
    )
    lossless, display = (folder_bytes(atlas / name) / sections for name in ("layers", "display"))
    print_table(
        ("Disk", "MB a section", "Projected GB"),
        (
            ("Lossless layers", f"{lossless / 1e6:.0f}", f"{lossless * PAPER_SECTIONS / 1e9:.0f}"),
            ("Display copies", f"{display / 1e6:.0f}", f"{display * PAPER_PLANES / 1e9:.0f}"),
        ),
    )
    print(f"{timing.wall_s:.0f} s in all; peak memory {timing.peak_bytes / 1e9:.2f} GB.")


if __name__ == "__main__":
    main()
