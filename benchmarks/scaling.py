"""How a build's time and memory grow with ten times the sections, and what a rebuild costs."""

import sys
import tempfile
from pathlib import Path

from atlaspress.conversion.specimens.olfactory import write_olfactory
from benchmarks.timing import print_table, run_timed

_SPECIMEN_UM = 12_000
_COUNTS = (200, 2000)


def main() -> None:
    results = []
    for count in _COUNTS:
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch)
            recipe = write_olfactory(
                folder, sections=count, spacing_um=_SPECIMEN_UM / _COUNTS[-1], shrink=3
            )
            # One channel and one structure are enough to pass through every stage.
            head, *layers = recipe.read_text().split("\n[")
            kept = [
                t for t in layers if t.startswith(("sections", "images.hoechst", "labels.bone"))
            ]
            recipe.write_text("\n[".join([head, *kept]))
            command = [sys.executable, "-m", "atlaspress", "build", recipe, "-o", folder / "atlas"]
            results.append((count, run_timed(command), run_timed(command)))
    least = results[0][1]
    print_table(
        ("Generated sections", "Build", "Growth", "Peak memory", "Unchanged rebuild"),
        (
            (
                count,
                f"{built.wall_s:.1f} s",
                f"{built.wall_s / least.wall_s:.1f}×",
                f"{built.peak_bytes / 1e6:.0f} MB",
                f"{again.wall_s:.2f} s",
            )
            for count, built, again in results
        ),
    )


if __name__ == "__main__":
    main()
