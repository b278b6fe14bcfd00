"""Puts a finished build into the atlas folder, which is whole at every moment.

New parts are added beside the old ones, one rename swaps the manifest, and only then are the old
parts removed. Files that Atlaspress did not write are left alone.
"""

import os
import re
import secrets
import shutil
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from atlaspress.atlas.errors import InputError
from atlaspress.atlas.files import PARTIAL, delete, write_bytes
from atlaspress.atlas.folder import AtlasFolder
from atlaspress.atlas.manifest import CHECKSUMS, FORMAT_VERSION, MANIFEST, PART_FOLDERS
from atlaspress.conversion.parts import Part

_UNDER_WAY = ".atlaspress-publishing"  # marks a folder as ours before its first manifest is in it
_LITTER = {".ds_store", "thumbs.db", "desktop.ini"}
_SIGNATURE = re.compile(rb'"format":\s*"atlaspress",\s*"format_version":\s*(\d+)')


def check_destination(atlas: Path) -> None:
    """Refuse anything but a new folder, an empty one, or an atlas that this release can write."""
    for outer in (folder for folder in atlas.parents if _format_version(folder)):
        raise InputError(
            f"{atlas} lies within the atlas {outer}, and would be served with it. "
            "Give -o a folder elsewhere."
        )
    if not atlas.exists() or (atlas / _UNDER_WAY).exists():
        return
    if atlas.is_dir() and all(entry.name.lower() in _LITTER for entry in atlas.iterdir()):
        return
    version = _format_version(atlas)
    if not version:
        raise InputError(
            f"{atlas} exists and is not an atlas, so it is left alone. Give -o a new folder."
        )
    if version > FORMAT_VERSION:
        raise InputError(
            f"{atlas} was built by a newer Atlaspress. Update, or give -o a new folder."
        )


def publish(draft: AtlasFolder, parts: Iterable[Part], atlas: Path) -> None:
    """Make `atlas` equal to the draft, whose parts are linked rather than copied where possible."""
    atlas.mkdir(parents=True, exist_ok=True)
    (atlas / _UNDER_WAY).touch()
    for part in parts:
        for name in part.changed_files(atlas):
            _link(draft.path / part.address / name, atlas / part.address / name, atlas)
    changing = draft.changing_files()
    for address, content in changing.items():
        _update(atlas / address, content)
    remove_stale(atlas, {*draft.manifest.parts, *changing})
    (atlas / _UNDER_WAY).unlink()


def remove_stale(root: Path, wanted: set[str]) -> None:
    """Delete the parts and aliases under `root` whose addresses are not wanted, and half-files."""
    by_folded = {address.casefold(): address for address in wanted}

    def sweep(folder: Path) -> None:
        for entry in list(folder.iterdir()):
            address = entry.relative_to(root).as_posix()
            # Where case is ignored, a layer renamed in case alone keeps its folder's old spelling.
            twin = by_folded.get(address.casefold())
            if entry.is_symlink() or (twin and entry.samefile(root / twin)):
                continue
            if entry.name.startswith(PARTIAL) or (entry / CHECKSUMS).exists():
                delete(entry)
            elif entry.is_dir():
                sweep(entry)
            elif entry.name == "info" and address.startswith("layers/"):
                entry.unlink()
        with suppress(OSError):  # it still holds something
            folder.rmdir()

    for name in PART_FOLDERS:
        if (root / name).is_dir():
            sweep(root / name)
    for leftover in root.glob(f"{PARTIAL}*"):
        delete(leftover)


def _format_version(folder: Path) -> int | None:
    """That of the atlas in a folder, if it is one. The rest of its manifest may be damaged."""
    manifest = folder / MANIFEST
    found = _SIGNATURE.search(manifest.read_bytes()) if manifest.is_file() else None
    return int(found[1]) if found else None


def _link(source: Path, target: Path, atlas: Path) -> None:
    """The file is readied at the top of the atlas, where a killed build's leftovers are sought."""
    ready = atlas / f"{PARTIAL}{secrets.token_hex(4)}"
    try:
        os.link(source, ready)
    except OSError:  # FAT and some network disks have no hard links
        shutil.copy2(source, ready)
    target.parent.mkdir(parents=True, exist_ok=True)
    ready.replace(target)


def _update(path: Path, content: bytes) -> None:
    if not path.is_file() or path.read_bytes() != content:
        write_bytes(path, content)
