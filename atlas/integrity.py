"""Whether an atlas folder is whole."""

import json
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from atlaspress.atlas.checksums import checksum, read_checksums
from atlaspress.atlas.folder import AtlasFolder
from atlaspress.atlas.manifest import CHECKSUMS


def list_files(atlas: AtlasFolder) -> tuple[dict[str, tuple[int, str]], list[str]]:
    """The size and checksum of every file by its address, and the faults met in listing them."""
    files: dict[str, tuple[int, str]] = {}
    faults = []
    for part in atlas.manifest.parts:
        try:
            listed = read_checksums(atlas.path / part)
        except (OSError, ValueError):
            faults.append(f"{part}/{CHECKSUMS} is missing or damaged.")
        else:
            files |= {f"{part}/{name}": expected for name, expected in listed.items()}
    return files, faults


def check_files(
    root: Path, files: dict[str, tuple[int, str]], advance: Callable[[], None]
) -> list[str]:
    """Read every file, and say which are missing or differ from their checksums."""

    def fault(address: str) -> str | None:
        try:
            same = checksum(root / address) == files[address]
        except FileNotFoundError:
            return f"{address} is missing."
        return None if same else f"{address} is damaged: its checksum has changed."

    faults = []
    with ThreadPoolExecutor(4) as pool:
        for found in pool.map(fault, files):
            advance()
            faults += [found] if found else []
    return faults


def check_aliases(atlas: AtlasFolder) -> list[str]:
    """Say which `layers/<name>/info` do not describe the layer that the manifest has."""
    faults = []
    for layer in atlas.manifest.layers:
        address = f"layers/{layer.name}/info"
        try:
            sound = json.loads((atlas.path / address).read_bytes()) == atlas.alias(layer)
        except (OSError, ValueError):
            sound = False
        faults += [] if sound else [f"{address} is missing, damaged or out of date."]
    return faults
