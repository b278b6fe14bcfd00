"""Checking and comparing the short texts that people type: captions, names and titles."""

import re
import unicodedata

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


def one_line(text: str) -> str:
    """A name as it is shown: with single spaces, composed accents and no control characters."""
    return unicodedata.normalize("NFC", _UNSTORABLE.sub("", " ".join(text.split())))


def comparable(text: str) -> str:
    """What two spellings of a name share if they differ only in case, spaces or Unicode form."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())
