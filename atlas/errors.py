"""The one family of errors. Each message is written for the user and shown with no traceback."""

import importlib.util
import sys
from collections.abc import Iterable
from difflib import get_close_matches


class AtlaspressError(Exception):
    """Something that the user can put right."""


class InputError(AtlaspressError, ValueError):
    """A file or setting is wrong. The message names the file, the value and the remedy."""


class MissingExtraError(AtlaspressError):
    """An optional part of Atlaspress is not installed."""


def require_extra(extra: str, module: str, purpose: str) -> None:
    """Stop with the install command unless `module`, which `extra` brings, is present."""
    if importlib.util.find_spec(module) is None:
        # This Python's pip adds to the Atlaspress that it has, wherever that came from.
        python = f'"{sys.executable}"' if " " in sys.executable else sys.executable
        raise MissingExtraError(
            f"{purpose} needs the '{extra}' extra. To install it, run:\n"
            f'  {python} -m pip install "atlaspress[{extra}]"'
        )


def suggestion(wrong: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known word, or else lists them all."""
    words = sorted(known)
    nearest = get_close_matches(wrong.lower(), words, n=1)
    return f"Did you mean '{nearest[0]}'?" if nearest else f"Choose from: {', '.join(words)}."
