"""Names of structures, which also name folders and layers and so must suit every disk."""

import re
from collections.abc import Sequence

from atlaspress.atlas.errors import InputError

_LONGEST = 100
_ILLEGAL = re.compile(r'[<>:"/\\|?*\x00-\x1f]|^[. ]|[. ]$|^(con|prn|aux|nul|com\d|lpt\d)$', re.I)


def check_structure_name(name: str) -> str:
    """The name, if a folder may have it on Linux, macOS and Windows."""
    if not 0 < len(name) <= _LONGEST or _ILLEGAL.search(name):
        raise InputError(
            f"'{name}' cannot name a structure, because it cannot name a folder everywhere. "
            f"Use up to {_LONGEST} letters, digits, spaces and hyphens."
        )
    return name


def check_distinct(names: Sequence[str]) -> None:
    """Stop if two names would be one folder on a disk that ignores case."""
    seen: dict[str, str] = {}
    for name in names:
        if name.casefold() in seen:
            raise InputError(f"'{seen[name.casefold()]}' and '{name}' are one name. Rename one.")
        seen[name.casefold()] = name
