"""Parts: finished folders of an atlas, named by their content."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from atlaspress.atlas.checksums import Checksums, checksum, read_checksums
from atlaspress.atlas.files import PARTIAL, write_json
from atlaspress.atlas.manifest import CHECKSUMS
from atlaspress.conversion.fingerprints import fingerprint


@dataclass(frozen=True)
class Part:
    """A sealed folder, with the size and time that each of its files had."""

    address: str
    files: dict[str, tuple[int, int] | None]  # the checksums first: they mark a folder as a part

    def changed_files(self, root: Path) -> list[str]:
        """The files that are missing or look altered in the copy under `root`. None is read."""
        folder = root / self.address
        return [name for name, state in self.files.items() if _state(folder / name) != state]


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
    # Two stages may make the same bytes, such as two blank channels. The first one's files stay.
    if not _holds(target, checksums):
        shutil.rmtree(target, ignore_errors=True)
        target.parent.mkdir(parents=True, exist_ok=True)
        folder.rename(target)
    return Part(address, {name: _state(target / name) for name in (CHECKSUMS, *names)})


def _holds(folder: Path, checksums: Checksums) -> bool:
    try:
        found = {name: checksum(folder / name) for name in checksums}
        return found == checksums == read_checksums(folder)
    except (FileNotFoundError, ValueError):
        return False


def _state(path: Path) -> tuple[int, int] | None:
    try:
        status = path.stat()
    except FileNotFoundError:
        return None
    return status.st_size, status.st_mtime_ns
