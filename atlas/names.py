"""Names that become folders and addresses: legal on Windows, and safe in a URL."""

import re
import unicodedata
import zlib
from collections.abc import Iterable

_LONGEST = 64
_WINDOWS_DEVICES = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?", re.IGNORECASE)


def folder_name(text: str) -> str:
    """`text` with whatever cannot stand in the name of a layer's folder replaced."""
    name = re.sub(r"[^\w. -]", "_", unicodedata.normalize("NFKC", text))
    name = name[:_LONGEST].strip(". ") or "_"
    # A layer's folder holds a file called info, beside the folders of its structures.
    return f"_{name}" if _WINDOWS_DEVICES.fullmatch(name) or name.lower() == "info" else name


def distinct_folder_names(texts: Iterable[str]) -> list[str]:
    """The `folder_name` of each text, numbered where two would be the same in any letter case."""
    names: dict[str, str] = {}
    for text in texts:
        name = stem = folder_name(text)
        twin = 1
        while name.casefold() in names:
            twin += 1
            name = f"{stem[: _LONGEST - 6]}-{twin}"
        names[name.casefold()] = name
    return list(names.values())


def atlas_id(text: str) -> str:
    """The nearest thing to `text` that can be an atlas's id."""
    plain = unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode()
    nearest = folder_name(re.sub(r"[^\w.-]+", "-", plain)).strip("._-")
    # Names in other scripts leave nothing, and must not all share one id and so their links.
    return nearest or f"atlas-{zlib.crc32(text.encode()):08x}"
