"""Telling apart projects that come by the same id, as all that are built into `atlas/` do.

Such an id is only a name in addresses. What people make on a server is filed under the id together
with the project's *lineage*, which the manifest carries wherever the atlas goes.
"""

import json
from contextlib import suppress
from pathlib import Path

import xxhash

from atlaspress.atlas.errors import InputError
from atlaspress.atlas.files import write_json
from atlaspress.atlas.folder import AtlasFolder
from atlaspress.atlas.manifest import Manifest

SEPARATOR = "~"  # no id holds it
_NOTE = "lineage.json"  # in the build cache, since it holds a path


def filing_key(manifest: Manifest) -> str:
    """What an atlas's links, tours, classes and reviewer keys are stored under."""
    return f"{manifest.id}{SEPARATOR}{manifest.lineage}" if manifest.lineage else manifest.id


def id_in(key: str) -> str:
    return key.partition(SEPARATOR)[0]


def lineage_in(key: str) -> str:
    return key.partition(SEPARATOR)[2]


def new_lineage(path: Path) -> str:
    """That of the project which starts from this recipe or source."""
    return xxhash.xxh32_hexdigest(bytes(path.resolve()))


def trace_lineage(recipe: Path, atlas_id: str, atlas: Path, cache: Path, *, named: bool) -> str:
    """The lineage of a build whose recipe states none. A recipe that is `named` states its id.

    A project keeps its lineage when it is moved. A copy starts its own.
    """
    recipe, lineage = recipe.resolve(), "" if named else new_lineage(recipe)
    former, key = _last_build(atlas, cache)
    copied = former and former.parent != recipe.parent and former.exists()
    if id_in(key) == atlas_id and not copied:
        lineage = lineage_in(key)
    write_json(cache / _NOTE, {"recipe": str(recipe), "key": f"{atlas_id}{SEPARATOR}{lineage}"})
    return lineage


def _last_build(atlas: Path, cache: Path) -> tuple[Path | None, str]:
    """Its recipe and its filing key, as far as they are known."""
    if (cache / _NOTE).is_file():
        note = json.loads((cache / _NOTE).read_bytes())
        return Path(note["recipe"]), note["key"]
    with suppress(InputError):
        return None, filing_key(AtlasFolder.open(atlas).manifest)
    return None, ""
