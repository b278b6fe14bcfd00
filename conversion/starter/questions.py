"""What the files leave open: taken from options, asked for, or gathered into one message."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from atlaspress.atlas.errors import InputError
from atlaspress.atlas.units import format_length, parse_length, parse_unit
from atlaspress.conversion.series.stacks import UnstatedError

Ask = Callable[[str], str]
Value = str | int | list[str]

_QUESTIONS = {
    "pixel_size": "How wide is a pixel",
    "spacing": "How far is it from one section number to the next",
    "unit": "Which unit is that",
    "dataset": "Which one, or all",
    "timepoint": "Which one, counting from 1",
    "focal_plane": "Which one, counting from 1",
    "axes": "What are they, with z for planes, c for channels and t for time",
}


@dataclass
class Interview:
    """Answers by recipe key. With nobody to ask, it carries on with examples to find all gaps."""

    given: Mapping[str, Value]
    ask: Ask | None
    open: dict[str, UnstatedError] = field(default_factory=dict)

    def answer(self, gap: UnstatedError) -> Value:
        if gap.key in self.given:
            return self.given[gap.key]
        if self.ask is None:
            self.open.setdefault(gap.key, gap)
            return tidied(gap.key, gap.example)
        preface = gap.problem
        while True:
            reply = self.ask(f"{preface}\n{_QUESTIONS[gap.key]} (such as {gap.example})?")
            try:
                return tidied(gap.key, reply)
            except InputError as error:
                preface = str(error)

    def close(self) -> None:
        """Stop, naming the options, if anything is still open."""
        if self.open:
            gaps = self.open.values()
            options = " ".join(f"--{g.key.replace('_', '-')} {_shell_word(g)}" for g in gaps)
            raise InputError(
                f"{' '.join(gap.problem for gap in gaps)} "
                f"Run the command again with your own values for: {options}"
            )


def tidied(key: str, text: str, unit: str | None = None) -> Value:
    """An answer as the recipe will hold it. A bare number takes `unit`."""
    text = text.strip()
    if key in ("pixel_size", "spacing"):
        text = re.sub(r"\s*(/|per)\s*(px|pixel)$", "", text)
        sides = (
            re.split(r"\s*(?<![pi])[x×]\s*", text, maxsplit=1) if key == "pixel_size" else [text]
        )
        unit = re.sub(r"^.*[\d\s]", "", sides[-1]) or unit or ""
        lengths = [parse_length(f"{s} {unit}".strip() if s[-1:].isdecimal() else s) for s in sides]
        return format_length(lengths[0]) if len(sides) == 1 else list(map(format_length, lengths))
    if key == "unit":
        parse_unit(text)
    if key in ("timepoint", "focal_plane") and not (text.isdecimal() and int(text) > 0):
        raise InputError(f"'{text}' is no {key.replace('_', ' ')}. Give a whole number from 1.")
    if key == "axes" and not re.fullmatch(r"[tczyx]{2,5}", text.lower()):
        raise InputError(f"'{text}' names no axes. Give a letter for each, such as zyxc.")
    return int(text) if text.isdecimal() else text


def _shell_word(gap: UnstatedError) -> str:
    word = gap.example.replace(" ", "") if gap.key in ("pixel_size", "spacing") else gap.example
    return f'"{word}"' if " " in word else word
