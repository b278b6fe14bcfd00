"""`check`: whether an atlas is whole, or a host serves it properly."""

from pathlib import Path

from atlaspress.atlas.folder import AtlasFolder
from atlaspress.atlas.integrity import check_aliases, check_files, list_files
from atlaspress.conversion.progress import progress


def check(atlas_or_url: Path | str, *, quiet: bool = False) -> list[str]:
    """The faults of an atlas folder, or of the host at an http(s) address; empty if it has none."""
    if is_url(str(atlas_or_url)):
        from atlaspress.server.hosts import check_host

        return check_host(str(atlas_or_url))
    atlas = AtlasFolder.open(atlas_or_url)
    files, faults = list_files(atlas)
    with progress("Checking files", len(files), quiet=quiet) as advance:
        faults += check_files(atlas.path, files, advance)
    return faults + check_aliases(atlas)


def is_url(text: str) -> bool:
    return text.lower().startswith(("http://", "https://"))
