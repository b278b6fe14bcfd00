"""Names that become folders and addresses: legal on Windows, and safe in a URL."""

import re
import unicodedata

_LONGEST = 64
_WINDOWS_DEVICES = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?", re.IGNORECASE)


def folder_name(text: str) -> str:
    """`text` with whatever cannot stand in the name of a layer's folder replaced."""
    name = re.sub(r"[^\w. -]", "_", unicodedata.normalize("NFKC", text))
    name = name[:_LONGEST].strip(". ") or "_"
    # A layer's folder holds a file called info, beside the folders of its structures.
    return f"_{name}" if _WINDOWS_DEVICES.fullmatch(name) or name.lower() == "info" else name


def atlas_id(text: str) -> str:
    """The nearest thing to `text` that can be an atlas's id."""
    plain = unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode()
    return folder_name(re.sub(r"[^\w.-]+", "-", plain)).strip("._-") or "atlas"
