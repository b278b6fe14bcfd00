"""Making a folder or a bucket hold a set of files, without touching any that are not ours.

An inventory at the destination lists what earlier runs wrote, so that a later one can remove what
is stale. It holds digests of the paths, because a snapshot's address is meant to be unlisted.
"""

import hashlib
import json
import shutil
from collections.abc import Callable, Mapping, Set
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from atlaspress.atlas.errors import InputError
from atlaspress.atlas.files import replacing, write_bytes
from atlaspress.atlas.folder import parse_manifest
from atlaspress.atlas.lineage import filing_key
from atlaspress.atlas.manifest import MANIFEST
from atlaspress.server.media_types import never_changes

INVENTORY = "atlaspress-files.json"
SOURCE = "api/source.json"  # the database that a site was exported with, and if it gave anything

Content = Path | bytes | Callable[[], bytes]
Progress = Callable[[str, int], AbstractContextManager[Callable[[], None]]]


def no_progress(title: str, total: int) -> AbstractContextManager[Callable[[], None]]:
    return nullcontext(lambda: None)


class Destination(Protocol):
    def sizes(self) -> dict[str, int]:
        """Every file that is there, by relative path, but for hidden ones."""

    def read(self, path: str) -> bytes: ...

    def write(self, path: str, content: Path | bytes) -> None: ...

    def delete(self, path: str) -> None: ...


@dataclass(frozen=True)
class Folder:
    root: Path

    def __str__(self) -> str:
        return str(self.root)

    def sizes(self) -> dict[str, int]:
        found = {file.relative_to(self.root).as_posix(): file for file in self.root.rglob("*")}
        return {
            path: file.stat().st_size
            for path, file in found.items()
            if "/." not in f"/{path}" and file.is_file()
        }

    def read(self, path: str) -> bytes:
        return (self.root / path).read_bytes()

    def write(self, path: str, content: Path | bytes) -> None:
        if isinstance(content, bytes):
            write_bytes(self.root / path, content)
        else:
            with replacing(self.root / path) as partial:
                shutil.copyfile(content, partial)

    def delete(self, path: str) -> None:
        (self.root / path).unlink()
        with suppress(OSError):
            for parent in Path(path).parents[:-1]:
                (self.root / parent).rmdir()


def mirror(files: Mapping[str, Content], destination: Destination, progress: Progress) -> int:
    """Gives the number of files written. A visitor meets the old atlas or the new, never a gap."""
    present = destination.sizes()
    earlier = _read_inventory(destination) if INVENTORY in present else set()
    foreign = [path for path in present if path != INVENTORY and _digest(path) not in earlier]
    if taken := [path for path in foreign if path in files or INVENTORY not in present]:
        raise InputError(
            f"{destination} holds files that Atlaspress did not put there, such as {taken[0]}. "
            "Name a new or empty place."
        )
    ours = present.keys() - foreign
    _refuse_other_atlas(files, ours, destination)
    _refuse_other_source(files, ours, destination)
    wanted = set(map(_digest, files))
    _write_inventory(destination, earlier | wanted)

    def write(path: str) -> None:
        content = files[path]
        destination.write(path, content() if callable(content) else content)

    due = [path for path in files if not _is_there(path, files[path], present.get(path))]
    with progress(f"Writing to {destination}", len(due)) as advance, ThreadPoolExecutor(4) as pool:
        for turn in range(3):
            for _ in pool.map(write, [path for path in due if _turn(path) == turn]):
                advance()
    for path in present.keys() - files.keys():
        if _digest(path) in earlier:
            destination.delete(path)
    _write_inventory(destination, wanted)
    return len(due)


def _refuse_other_atlas(
    files: Mapping[str, Content], ours: Set[str], destination: Destination
) -> None:
    for path in (path for path in ours if path.rpartition("/")[2] == MANIFEST):
        held = filing_key(parse_manifest(destination.read(path), f"{path} in {destination}"))
        if path not in files or filing_key(parse_manifest(_bytes(files[path]), path)) != held:
            raise InputError(
                f"{destination} holds the atlas '{held}', which this would remove. "
                "Name a new or empty place."
            )


def _refuse_other_source(
    files: Mapping[str, Content], ours: Set[str], destination: Destination
) -> None:
    """Codes may be in print. Only the database that made links and tours may take them away."""
    if SOURCE not in ours or not (held := json.loads(destination.read(SOURCE)))["drawn_on"]:
        return
    if SOURCE not in files or json.loads(_bytes(files[SOURCE]))["database"] != held["database"]:
        raise InputError(
            f"{destination} holds links or tours from another state folder, and this would remove "
            "them. Export with the --state or --database of the server that made them. If they "
            f"are meant to go, first delete {SOURCE} there."
        )


def _bytes(content: Content) -> bytes:
    if isinstance(content, Path):
        return content.read_bytes()
    return content() if callable(content) else content


def _turn(path: str) -> int:
    """Data goes first, then the manifests that name it, then the pages."""
    return 0 if never_changes(path) else 1 if path.endswith(MANIFEST) else 2


def _is_there(path: str, content: Content, size: int | None) -> bool:
    if size is None or not never_changes(path):
        return False
    return not isinstance(content, Path) or content.stat().st_size == size


def _digest(path: str) -> str:
    return hashlib.sha256(path.encode()).hexdigest()[:16]


def _read_inventory(destination: Destination) -> set[str]:
    try:
        return set(json.loads(destination.read(INVENTORY))["files"])
    except (ValueError, KeyError, TypeError):
        raise InputError(
            f"{INVENTORY} in {destination} is damaged. Name a new or empty place."
        ) from None


def _write_inventory(destination: Destination, digests: set[str]) -> None:
    destination.write(INVENTORY, json.dumps({"version": 1, "files": sorted(digests)}).encode())
