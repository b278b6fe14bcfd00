"""Parts: finished folders of an atlas, named by their content."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from atlaspress.atlas.checksums import checksum
from atlaspress.atlas.files import PARTIAL, write_json
from atlaspress.atlas.manifest import CHECKSUMS
from atlaspress.conversion.fingerprints import fingerprint


@dataclass(frozen=True)
class Part:
    """A sealed folder, with the size and time that each of its files had."""

    address: str
    files: dict[str, tuple[int, int]]

    def intact(self, root: Path) -> bool:
        """Whether the copy under `root` looks untouched. No file is read."""
        folder = root / self.address
        try:
            return all(_state(folder / name) == state for name, state in self.files.items())
        except FileNotFoundError:
            return False


def seal(folder: Path, root: Path, parent: str) -> Part:
    """Checksum a finished folder, and move it to `root/parent/<hash of its content>`."""
    for leftover in list(folder.rglob(f"{PARTIAL}*")):
        leftover.unlink()
    names = sorted(
        path.relative_to(folder).as_posix()
        for path in folder.rglob("*")
        if path.is_file() and path.name != CHECKSUMS
    )
    with ThreadPoolExecutor(4) as pool:
        checksums = dict(zip(names, pool.map(checksum, (folder / n for n in names)), strict=True))
    write_json(folder / CHECKSUMS, checksums)
    address = f"{parent}/{fingerprint(checksums)[:12]}"
    target = root / address
    part = Part(address, {name: _state(folder / name) for name in (*names, CHECKSUMS)})
    shutil.rmtree(target, ignore_errors=True)
    target.parent.mkdir(parents=True, exist_ok=True)
    folder.rename(target)
    return part


def _state(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_size, status.st_mtime_ns
