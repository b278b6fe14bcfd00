"""Which file of one folder belongs with which of another. Order alone never decides it."""

import re
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from pathlib import Path

from atlaspress.atlas.errors import InputError
from atlaspress.conversion.series.files import stem_of
from atlaspress.conversion.series.numbering import number_files

Pairs = dict[Path, Path]


def pair_files(sections: Sequence[Path], others: Sequence[Path]) -> Pairs:
    """The one of `others` that belongs to each section that has any. None may be left over.

    Names are matched whole, or else as `s10` is in `s10_mask`, or else by their section number.
    """
    best: Pairs = {}
    for rule in (_by_name, _by_part_of_name, _by_number):
        owners = rule(sections, others)
        if len(set(owners.values())) == len(others):
            return {section: other for other, section in owners.items()}
        best = max(best, owners, key=len)
    if stray := [other for other in others if other not in best]:
        raise InputError(
            f"{stray[0]} belongs to none of the images in {sections[0].parent}, such as "
            f"{sections[0].name}. Give it the name of its image, or move it away."
        )
    [(section, _)] = Counter(best.values()).most_common(1)
    one, two, *_ = (other for other in others if best[other] == section)
    raise InputError(f"{one} and {two} both belong to {section}. Keep one.")


def _words(path: Path) -> str:
    """A name without its case, punctuation and leading zeros, each word between spaces."""
    words = re.findall(r"\d+|[^\W\d_]+", stem_of(path).casefold())
    return f" {' '.join(str(int(word)) if word.isdecimal() else word for word in words)} "


def _matching(
    sections: Sequence[Path], others: Sequence[Path], key: Callable[[Path], Hashable]
) -> Pairs:
    counts = Counter(map(key, sections))
    owners = {key(section): section for section in sections}
    return {other: owners[key(other)] for other in others if counts[key(other)] == 1}


def _by_name(sections: Sequence[Path], others: Sequence[Path]) -> Pairs:
    return _matching(sections, others, _words) | _matching(sections, others, stem_of)


def _by_part_of_name(sections: Sequence[Path], others: Sequence[Path]) -> Pairs:
    words, owners = {section: _words(section) for section in sections}, {}
    for other in others:
        name = _words(other)
        found = [section for section in sections if words[section] in name]
        if len(found) == 1:
            owners[other] = found[0]
    return owners


def _by_number(sections: Sequence[Path], others: Sequence[Path]) -> Pairs:
    if not all(re.search(r"\d", stem_of(path)) for path in (*sections, *others)):
        return {}
    try:
        numbered, their_own = number_files(sections), number_files(others)
    except InputError:
        return {}
    return {other: numbered[number] for number, other in their_own.items() if number in numbered}
