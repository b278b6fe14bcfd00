"""The files of an atlas that may be given to the public."""

import json
from functools import partial
from pathlib import Path

from atlaspress.atlas.errors import InputError
from atlaspress.atlas.folder import AtlasFolder
from atlaspress.atlas.integrity import list_files
from atlaspress.atlas.manifest import CHECKSUMS
from atlaspress.server.data import chunks
from atlaspress.server.data.files import GoneError, NotFoundError, open_file
from atlaspress.server.hosting.mirror import Content


def open_public(path: Path | str) -> AtlasFolder:
    atlas = AtlasFolder.open(path)
    if atlas.manifest.private:
        raise InputError(
            f"{path} is private, and a static host cannot check who is asking. Share it with "
            "'atlaspress serve' and reviewer links, or set `private = false` and build it again."
        )
    return atlas


def stored_files(atlas: AtlasFolder) -> dict[str, Path | bytes]:
    """What the manifest names, as it is stored. Anything else in the folder stays behind.

    The files that a rebuild changes in place come from `atlas`, so that all are of one build.
    """
    listed, faults = list_files(atlas)
    paths = [*listed, *(f"{part}/{CHECKSUMS}" for part in atlas.manifest.parts)]
    for path in paths:
        try:
            open_file(atlas.path, path)
        except (GoneError, NotFoundError):
            faults.append(f"{path} is missing, cut short or outside the atlas.")
    if faults:
        raise InputError(f"In {atlas.path}, {faults[0]} Build the atlas again.")
    return {path: atlas.path / path for path in paths} | atlas.changing_files()


def unsharded_files(atlas: AtlasFolder) -> dict[str, Content]:
    """The same with a file for each chunk, at the addresses that the server gives them.

    Chunks are stored plain, because a host with no rules cannot say that a file is compressed.
    """
    stored = stored_files(atlas)
    files: dict[str, Content] = {p: file for p, file in stored.items() if not p.endswith(".shard")}
    for part in (part for part in atlas.manifest.parts if f"{part}/info" in stored):
        info = chunks.unsharded_info(chunks.read_info(atlas.path, part))
        files[f"{chunks.CHUNKS}{part}/info"] = json.dumps(info).encode()
        for name, piece in chunks.list_pieces(atlas.path, part):
            files[f"{chunks.CHUNKS}{part}/{name}"] = partial(chunks.read_plain, atlas.path, piece)
        if any(path.startswith(f"{part}/") and path.endswith(".shard") for path in stored):
            del files[f"{part}/info"], files[f"{part}/{CHECKSUMS}"]
    for layer in atlas.manifest.layers:
        files[f"layers/{layer.name}/info"] = _unsharded_alias(atlas, layer.name)
    return files


def _unsharded_alias(atlas: AtlasFolder, name: str) -> bytes:
    """`layers/<name>/info`, leading to the chunks, so that stock tools still find the layer."""
    info = chunks.unsharded_info(atlas.alias(atlas.layer(name)))
    beside = "../" * (name.count("/") + 2) + f"{chunks.CHUNKS}layers/{name}/"
    for scale in info["scales"]:
        scale["key"] = beside + scale["key"]
    for key in {"mesh", "skeletons", "segment_properties"} & info.keys():
        info[key] = beside + info[key]
    return json.dumps(info).encode()
