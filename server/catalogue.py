"""The atlases that a server offers, each at its newest build."""

import logging
import time
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from atlaspress.atlas.errors import InputError
from atlaspress.atlas.folder import AtlasFolder, parse_manifest
from atlaspress.atlas.lineage import filing_key, id_in
from atlaspress.atlas.manifest import MANIFEST

_RECHECK_S = 0.25
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Build:
    """An atlas together with the very bytes that its manifest was read from."""

    atlas: AtlasFolder
    text: bytes


class _Watched:
    """One folder. While its manifest is missing or damaged, the last good one stands."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._stamp: tuple[int, int, int] | None = None
        self.build = Build(AtlasFolder.open(path), b"")
        self.checked = 0.0
        self.refresh()

    def refresh(self) -> None:
        file = self._path / MANIFEST
        try:
            status = file.stat()
            stamp = status.st_ino, status.st_mtime_ns, status.st_size
            if stamp != self._stamp:
                self._load(file)
                self._stamp = stamp
        except OSError:
            pass
        self.checked = time.monotonic()

    def _load(self, file: Path) -> None:
        text = file.read_bytes()
        try:
            self.build = Build(AtlasFolder(self._path, parse_manifest(text, str(file))), text)
        except InputError as error:
            _log.warning("%s", error)


class Catalogue:
    """Atlases by id. It knows nothing of who may see them."""

    def __init__(self, folders: Iterable[Path | str]) -> None:
        self._folders = [_Watched(path) for path in dict.fromkeys(_absolute(folders))]
        if not self._folders:
            raise InputError("Name at least one atlas folder to serve.")
        self._by_id: dict[str, _Watched] = {}
        for folder in self._folders:
            atlas = folder.build.atlas
            first = self._by_id.setdefault(atlas.manifest.id, folder)
            if first is not folder:
                raise InputError(
                    f"{first.build.atlas.path} and {atlas.path} both have the id "
                    f"'{atlas.manifest.id}'. Set another `id` in one recipe, and build it again."
                )

    def recent(self, atlas_id: str) -> Build | None:
        """Like `newest`, but it may lag a rebuild by a moment, and rarely touches the disk."""
        folder = self._by_id.get(atlas_id)
        if folder and time.monotonic() - folder.checked < _RECHECK_S:
            return folder.build
        return self.newest(atlas_id)

    def newest(self, atlas_id: str) -> Build | None:
        if folder := self._by_id.get(atlas_id):
            folder.refresh()
            if folder.build.atlas.manifest.id == atlas_id:
                return folder.build
        self.atlases()  # a rebuild may have changed an id
        folder = self._by_id.get(atlas_id)
        return folder.build if folder else None

    def filed_under(self, key: str) -> AtlasFolder | None:
        """The atlas that something in the database belongs to, rather than one of the same id."""
        build = self.newest(id_in(key))
        return build.atlas if build and filing_key(build.atlas.manifest) == key else None

    def atlases(self) -> list[AtlasFolder]:
        """All of them, in the order in which they were named."""
        by_id: dict[str, _Watched] = {}
        for folder in self._folders:
            folder.refresh()
            by_id.setdefault(folder.build.atlas.manifest.id, folder)
        self._by_id = by_id
        return [folder.build.atlas for folder in by_id.values()]


def _absolute(folders: Iterable[Path | str]) -> Iterable[Path]:
    # Links stay unresolved, so that repointing a link called "current" publishes another folder.
    return (Path(folder).absolute() for folder in folders)
