"""What each published file is and how long it may be cached, wherever it is hosted."""

import re

from atlaspress.atlas.manifest import PART_FOLDERS

FOR_EVER = "max-age=31536000, immutable"
# The `mimetypes` module reads the Windows registry, which often calls JavaScript plain text.
_BY_SUFFIX = {
    "css": "text/css; charset=utf-8",
    "csv": "text/csv; charset=utf-8",
    "html": "text/html; charset=utf-8",
    "info": "application/json",
    "jpg": "image/jpeg",
    "js": "text/javascript; charset=utf-8",
    "json": "application/json",
    "png": "image/png",
    "svg": "image/svg+xml",
    "txt": "text/plain; charset=utf-8",
    "wasm": "application/wasm",
    "webp": "image/webp",
}
# A link, a tour, a layer or a user's own folder may have twelve hex digits for a name too.
_IN_PART = re.compile(
    r"(?!layers/[^/]+/info$)"
    rf"((?:chunks/)?(?:{'|'.join(PART_FOLDERS)})/(?:.+/)?[0-9a-f]{{12}})/(.+)"
)


def media_type(path: str) -> str:
    suffix = path.rpartition("/")[2].rpartition(".")[2]
    return _BY_SUFFIX.get(suffix, "application/octet-stream")


def split_part(path: str) -> tuple[str, str] | None:
    """The address of the part that a path lies in, and the rest of the path."""
    match = _IN_PART.fullmatch(path)
    return (match[1], match[2]) if match else None


def never_changes(path: str) -> bool:
    """Whether a path of a site or an atlas names its content, as data and assets do."""
    in_atlas = re.sub("^data/[^/]+/", "", path)
    return path.startswith("assets/") or split_part(in_atlas) is not None
