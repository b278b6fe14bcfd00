"""Sorting a folder's files into series by their names, and the pattern that selects each."""

import glob
import re
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from itertools import takewhile
from pathlib import Path

from atlaspress.conversion.series.files import list_files, stem_of

CHANNEL = re.compile(r"(?<![a-z])(ch\d(?=\d{4})|(?:ch|chan|channel)[ _-]?\d{1,2}(?!\d))", re.I)
_SHORT_CHANNEL = re.compile(r"(?<![a-z])([cw]\d{1,2}(?!\d))", re.I)
# Each may be a channel, or mean something else: a dye or marker, a long number, a wavelength in nm.
_MAYBE_CHANNELS = (
    re.compile(r"(?<![a-z])(?:cy|cd|vglut|c|w|ch|chan|channel)[ _-]?\d+", re.I),
    re.compile(r"(?<!\d)(?:3[5-9]|[4-7]\d)\d(?!\d)"),
)
_DIGITS = r"(?<=ch)\d(?=\d{4})|\d+"
_MOST_CHANNELS = 4  # of one section in files of their own; more are sections themselves


def grouped(files: Iterable[Path], key: Callable[[Path], Hashable]) -> list[list[Path]]:
    """The files that share a key, in the order in which they came."""
    groups: dict[Hashable, list[Path]] = {}
    for file in files:
        groups.setdefault(key(file), []).append(file)
    return list(groups.values())


def skeleton(path: Path) -> str:
    """What a name has in common with the others of its series."""
    # Signs, and the letters of slide1a and slide1b, count sections and tell no series apart.
    return re.sub(r"((?<![^ _])-)?\d+([a-f](?![a-z\d]))?", "#", stem_of(path).casefold())


def channel_of(path: Path) -> str:
    """The part of a name that tells its channel, such as "ch1"; empty if there is none."""
    stem = stem_of(path)
    # In c001.tif the only number counts sections, but in C1-s001.tif it is a channel.
    short = _SHORT_CHANNEL.search(stem) if len(re.findall(r"\d+", stem)) > 1 else None
    match = CHANNEL.search(stem) or short or re.match(r"(C\d)-", stem)
    return match[1].lower() if match else ""


def by_channel(files: Sequence[Path]) -> list[list[Path]]:
    """The files of each channel. In a long run of brain1_c01, brain1_c02, the c is for coronal."""
    groups = grouped(files, channel_of)
    counted = len(groups) == len(files) > _MOST_CHANNELS and not CHANNEL.search(stem_of(files[0]))
    return [list(files)] if counted else groups


def by_likely_channel(files: Sequence[Path]) -> Iterator[list[list[Path]]]:
    """Ways to read names that differ in numbers alone, such as Cy3 and Cy5, as a few channels."""
    for sign in _MAYBE_CHANNELS:
        marks = {file: tuple(sign.findall(stem_of(file).lower())[-1:]) for file in files}
        groups = grouped(files, marks.get)
        if len(groups) <= 2 * _MOST_CHANNELS and all(group[1:] for group in groups):
            yield groups


def shared_name(files: Sequence[Path]) -> str:
    """The first file's name, without the numbers that not all have at that place."""
    first, *others = (re.split(f"({_DIGITS})", stem_of(file).casefold()) for file in files)
    for n in range(1, len(first), 2):
        first[n] = f"{first[n]} " if all(o[n : n + 1] == [first[n]] for o in others) else " "
    return "".join(first).removesuffix(files[0].suffix.lower())


def source_for(files: Sequence[Path], root: Path, wanted: Callable[[Path], bool]) -> Path | None:
    """The plainest `source` under `root` that means just these files, if there is one."""
    if len(files) == 1:
        return files[0]
    names = [file.relative_to(root).as_posix() for file in files]
    options = (root / pattern for pattern in _patterns(names))
    return next((o for o in options if set(list_files(o, wanted)) == set(files)), None)


def distinguishing_words(names: Sequence[str]) -> list[str]:
    """Each name without the words that all of them have, or whole if none would be left."""
    words = [re.findall(r"[^\W_]+", name) for name in names]
    shared = set.intersection(*(set(each) for each in words)) if len(names) > 1 else set()
    return ["-".join([w for w in each if w not in shared] or each) for each in words]


def _patterns(names: Sequence[str]) -> Iterable[str]:
    yield ""
    tokens = [re.findall(rf"{_DIGITS}|\.[^\d.]+$|[^\d.]+|\.", name) for name in names]
    if len({len(each) for each in tokens}) == 1:
        columns = [set(column) for column in zip(*tokens, strict=True)]
        for wildcard in (lambda _: "*", lambda _: "[0-9]*", lambda _: "*[0-9]", _digits):
            parts = [_literal_or(column, wildcard) for column in columns]
            yield re.sub(r"\*+", "*", "".join(parts))
    start, end = _shared_start(names), _shared_start([name[::-1] for name in names])[::-1]
    middle = "*/*" if "/" in names[0][len(start) : len(names[0]) - len(end)] else "*"
    yield glob.escape(start) + middle + glob.escape(end)
    yield f"{glob.escape(start)}*[0-9]*{glob.escape(end)}"
    if channel := channel_of(Path(names[0])):
        yield f"*{channel}*"


def _shared_start(names: Sequence[str]) -> str:
    same = takewhile(lambda letters: len(set(letters)) == 1, zip(*names, strict=False))
    return "".join(letters[0] for letters in same)


def _literal_or(column: set[str], wildcard: Callable[[set[str]], str]) -> str:
    first = min(column)
    if len({text.casefold() for text in column}) == 1:
        return glob.escape(first)
    return wildcard(column) if first.isdecimal() else ".*" if first.startswith(".") else "*"


def _digits(column: set[str]) -> str:
    lengths = {len(digits) for digits in column}
    return "[0-9]" * min(lengths) + "*" * (len(lengths) > 1)
