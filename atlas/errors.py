"""The one family of errors. Each message is written for the user and shown with no traceback."""

import importlib.util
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
        raise MissingExtraError(
            f"{purpose} needs the '{extra}' extra. "
            f'In the Atlaspress folder, run: pip install ".[{extra}]"'
        )


def suggestion(wrong: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known word, or else lists them all."""
    words = sorted(known)
    nearest = get_close_matches(wrong.lower(), words, n=1)
    return f"Did you mean '{nearest[0]}'?" if nearest else f"Choose from: {', '.join(words)}."
