"""The list of files, with sizes and checksums, that each part of an atlas carries."""

import json
from pathlib import Path

import xxhash

from atlaspress.atlas.manifest import CHECKSUMS

Checksums = dict[str, tuple[int, str]]


def checksum(path: Path) -> tuple[int, str]:
    """A file's size and its XXH3-64."""
    digest = xxhash.xxh3_64()
    with path.open("rb", buffering=0) as file:
        while block := file.read(1 << 18):
            digest.update(block)
        return file.tell(), digest.hexdigest()


def read_checksums(part: Path) -> Checksums:
    """What a part held when it was made, by relative path."""
    listed = json.loads((part / CHECKSUMS).read_bytes())
    return {name: (size, digest) for name, (size, digest) in listed.items()}
