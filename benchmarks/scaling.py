"""How a build's time and memory grow with ten times the sections, and what a rebuild costs."""

import shutil
import sys
import tempfile
from pathlib import Path

from atlaspress.conversion.specimens.olfactory import write_olfactory
from benchmarks.timing import print_table, run_timed

_SHORT, _LONG = range(901, 1101), range(1, 2001)
_SPACING_UM = 6
# One channel and one structure are enough to pass through every stage.
_FOLDERS = ("scans/hoechst", "masks/bone")
_TABLES = ("sections", "images.hoechst", "labels.bone")


def main() -> None:
    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        whole = Path(scratch) / "specimen"
        write_olfactory(whole, sections=len(_LONG), spacing_um=_SPACING_UM, shrink=4)
        for numbers in (_SHORT, _LONG):
            folder = _excerpt(whole, numbers)
            command = [sys.executable, "-m", "atlaspress", "build", folder, "-o", folder / "atlas"]
            built, again = run_timed(command), run_timed(command)
            memory = f"{built.peak_bytes / 1e6:.0f} MB"
            rows.append((len(numbers), f"{built.wall_s:.1f} s", memory, f"{again.wall_s:.2f} s"))
    print_table(("Planes", "Build", "Peak memory", "Unchanged rebuild"), rows)


def _excerpt(whole: Path, numbers: range) -> Path:
    folder = whole.with_name(str(len(numbers)))
    shutil.copytree(whole, folder, ignore=shutil.ignore_patterns("scans", "masks"))
    for name in _FOLDERS:
        (folder / name).mkdir(parents=True)
        for path in (whole / name).iterdir():
            if int(path.stem[-4:]) in numbers:
                shutil.copy(path, folder / name)
    head, *tables = (folder / "atlas.toml").read_text().split("\n[")
    kept = [table for table in tables if table.startswith(_TABLES)]
    (folder / "atlas.toml").write_text("\n[".join([head, *kept]))
    return folder


if __name__ == "__main__":
    main()
