"""Which section each file is, by its name. Pixels never decide it."""

import re
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

from atlaspress.atlas.errors import InputError
from atlaspress.atlas.texts import comparable
from atlaspress.conversion.sections import Section
from atlaspress.conversion.series.files import stem_of

_GIVE_TABLE = "and give that to `init`, or name it as `order` in the recipe"
_REMEDY = (
    "Remove or rename one. If they are channels, give each a pattern of its own, such as "
    "'scans/*_dapi.tif'. If the numbers start again on each slide, list the files in a table "
    f"with the column 'file', {_GIVE_TABLE}."
)
_DATE = r"(19|20)\d\d[-._]?[01]\d[-._]?[0-3]\d|[0-3]?\d[-.][0-3]?\d[-.](19|20)\d\d"
_TIME = r"[0-2]\d[-.h][0-5]\d([-.m][0-5]\d)?"
_WHEN = re.compile(rf"(?<!\d)(({_DATE})([ _t-]+{_TIME})?|[0-2]\dh[0-5]\d)(?!\d)")
_INCIDENTAL = re.compile(r"(@|slide[ _-]?)$")  # `_fields` marks dates and times with the @
_MINUS = re.compile(r"(?<![^ _])-$")
_SECTION_WORD = re.compile(r"(?<![a-z])(s|z|sec|sect|section|slice|plane)[ _-]?$")
_CHANNEL_DIGIT = re.compile(r"(?<![a-z])(ch\d)(\d{4,})")  # serial two-photon scanners: ch10003
_SPARSEST = 100  # numbers spread more thinly than this are times or serial numbers


def number_files(paths: Sequence[Path], after: str | None = None) -> dict[int, Path]:
    """The files by their section numbers, rising. A lone file with no number is section 0.

    The number is the one that follows the text `after`, or else the last that tells them apart.
    """
    numbers = _numbers_after(paths, after) if after else _likeliest_numbers(paths)
    return by_number(numbers, paths)


def planes_by_number(
    planes: Sequence[Section], numbers: Sequence[int]
) -> dict[int, Section] | None:
    """A stack's planes on numbered sections, if it has one for each number or one for each file."""
    for wanted in (range(numbers[0], numbers[-1] + 1), numbers):
        if len(wanted) == len(planes):
            return dict(zip(wanted, planes, strict=True))
    return None


def name_of(path: Path) -> str:
    """A file's name, whatever its format, letter case and spelling of accents."""
    return comparable(stem_of(path))


def by_number(numbers: Sequence[int], paths: Sequence[Path]) -> dict[int, Path]:
    """The files by their numbers, rising. Two with one number are refused."""
    files: dict[int, Path] = {}
    for number, path in zip(numbers, paths, strict=True):
        if files.setdefault(number, path) != path:
            raise InputError(f"{files[number]} and {path} are both section {number}. {_REMEDY}")
    return dict(sorted(files.items()))


def _numbers_after(paths: Sequence[Path], after: str) -> list[int]:
    pattern = re.compile(re.escape(comparable(f"#{after}#")[1:-1]) + r"(\d+)")  # outer spaces count
    for path in paths:
        if not pattern.search(name_of(path)):
            raise InputError(f"{path} has no number after '{after}'. Correct `number_after`.")
    return [int(pattern.findall(name_of(path))[-1]) for path in paths]


def _likeliest_numbers(paths: Sequence[Path]) -> list[int]:
    # With a folder for each section, the files may all have one name.
    apart = len({path.parent for path in paths}) == len(paths) > 1
    names = [
        f"{path.parent.name.casefold()}/{name_of(path)}" if apart else name_of(path)
        for path in paths
    ]
    fields = list(map(_fields, names))
    for path, found in zip(paths, fields, strict=True):
        if not found and len(paths) > 1:
            raise InputError(
                f"{path} has no section number in its name. Move it away or number it; or list "
                f"the files in a table with the column 'file', {_GIVE_TABLE}."
            )
    counts = {len(found) for found in fields}
    if counts == {0}:
        return [0]
    places = [*range(-1, -min(counts) - 1, -1), *range(min(counts))]
    columns = {place: [found[place] for found in fields] for place in places}
    if len(counts) > 1:  # as with s1, s2_rescan3: the same words must precede each number
        places = [p for p in places if len({text for text, _ in columns[p]}) == 1] or places

    def merit(column: list[tuple[str, str]]) -> tuple[bool, ...]:
        numbers = {int(digits) for _, digits in column}
        return (
            len(numbers) > 1,
            max(numbers) - min(numbers) <= _SPARSEST * len(numbers),
            len(numbers) == len(column),
            all(_SECTION_WORD.search(text) for text, _ in column),
            not any(_INCIDENTAL.search(text) for text, _ in column),
        )

    place = max(places, key=lambda place: merit(columns[place]))
    numbers = [int(digits) for _, digits in columns[place]]
    if place and place - 1 in columns and all(text == "." for text, _ in columns[place]):
        _refuse_fractions([int(digits) for _, digits in columns[place - 1]], numbers, paths)
    signs = {
        bool(_MINUS.search(text)): p for (text, _), p in zip(columns[place], paths, strict=True)
    }
    if len(signs) > 1:
        raise _named_by_position(*signs.values())
    return numbers


def _fields(name: str) -> list[tuple[str, str]]:
    """Each number in a name, with the text before it."""
    marked = _WHEN.sub(lambda when: re.sub(r"\d+", r"@\g<0>", when[0]), name)
    return re.findall(r"(\D*)(\d+)", _CHANNEL_DIGIT.sub(r"\1_\2", marked))


def _refuse_fractions(wholes: Sequence[int], numbers: Sequence[int], paths: Sequence[Path]) -> None:
    """The digits after a point may count sections, but not the 86 and 10 of 0.86 and 1.10."""
    ranked = sorted(zip(numbers, wholes, paths, strict=True))
    for (_, whole, path), (_, following, other) in pairwise(ranked):
        if following < whole:
            raise _named_by_position(other, path)


def _named_by_position(one: Path, other: Path) -> InputError:
    return InputError(
        f"{one} and {other} are named by positions, not by section numbers. List the files in a "
        f"table with the columns 'file' and 'position (mm)', {_GIVE_TABLE}."
    )
