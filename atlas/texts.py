"""Checking the short texts that people store: captions, labels and titles."""

import re

from atlaspress.atlas.errors import InputError

# PostgreSQL cannot store a NUL, UTF-8 has no lone surrogates, and a terminal obeys the rest.
_UNSTORABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


def clean_text(value: object, what: str, most: int) -> str:
    """`value` without control characters but tabs and line ends. Messages call it `what`."""
    if not isinstance(value, str):
        raise InputError(f"The {what} must be text.")
    if len(value) > most:
        raise InputError(f"The {what} has {len(value):,} characters. Shorten it to {most:,}.")
    return _UNSTORABLE.sub("", value).strip()
