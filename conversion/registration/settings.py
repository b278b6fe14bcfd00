"""The keys of `[sections]` that steer registration."""

import re
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from atlaspress.atlas.errors import InputError
from atlaspress.conversion.settings import AnyCase, Settings

_LONGEST_RANGE = 100_000


def _section_numbers(value: object) -> tuple[int, ...]:
    numbers: set[int] = set()
    for entry in value if isinstance(value, list | tuple) else [value]:
        match = re.fullmatch(r"\s*(\d{1,18})\s*(?:[-–]\s*(\d{1,18})\s*)?", str(entry))
        span = range(int(match[1]), int(match[2] or match[1]) + 1) if match else range(0)
        if not 0 < len(span) <= _LONGEST_RANGE:
            raise InputError(
                f"'{entry}' is not a section number or a rising range of at most "
                f'{_LONGEST_RANGE:,}. Write them as [7, 12, "40-45"].'
            )
        numbers.update(span)
    return tuple(sorted(numbers))


SectionNumbers = Annotated[tuple[int, ...], BeforeValidator(_section_numbers)]


class RegistrationSettings(Settings):
    """How the sections are aligned."""

    method: Annotated[Literal["none", "rigid", "elastic", "blocks"], AnyCase] = Field(
        "none",
        alias="register",
        description='How to align the sections: "none" if they are aligned already, "rigid" to '
        'turn and shift each, "elastic" to undo stretching too, or "blocks" for the method of '
        "Low et al. 2024.",
    )
    exclude: SectionNumbers = Field(
        (), description='Sections to leave out and bridge, such as [7, 12, "40-45"].'
    )
    flip: SectionNumbers = Field(
        (), description="Sections that were mounted face down. They are mirrored left to right."
    )
