"""The keys of `[sections]` that steer registration."""

import re
from collections.abc import Collection
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from atlaspress.atlas.errors import InputError
from atlaspress.conversion.series.settings import GeometrySettings
from atlaspress.conversion.settings import AnyCase, OneOrMore, RecipePath, Settings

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


class ReferenceSettings(GeometrySettings):
    """Pictures of the specimen from before it was cut."""

    source: RecipePath = Field(
        description="Block-face photographs, numbered like the sections (some are enough), or a "
        "volume such as an MRI."
    )


def _as_table(value: object) -> object:
    return {"source": value} if isinstance(value, str | Path) else value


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
    keep: SectionNumbers = Field(
        (),
        description="Sections to take as they are: registration never leaves them out, and "
        "mirrors them only if `flip` lists them.",
    )
    landmarks: RecipePath | None = Field(
        None,
        description="A table with the columns section, name, x and y, in pixels. Points of one "
        "name on neighbouring sections are pinned together.",
    )
    guides: Annotated[tuple[str, ...], OneOrMore] = Field(
        (),
        description='Label layers, or single structures such as "tissue/arteries", whose outlines '
        'guide the fine step of "elastic" and "blocks".',
    )
    reference: Annotated[ReferenceSettings | None, BeforeValidator(_as_table)] = Field(
        None,
        description="Block-face photographs or an MRI volume that fix the shape of the stack: a "
        "path, or a table with `source` and the sizes that the files do not state.",
    )
    even_staining: bool = Field(
        True,
        description="Even out the strength of the stain from section to section in the display "
        "copies of registered sections. The data is never changed.",
    )

    @model_validator(mode="after")
    def _agree(self) -> Self:
        if both := set(self.exclude) & set(self.keep):
            raise InputError(f"Section {min(both)} is in both 'exclude' and 'keep'. Choose one.")
        for key in ("landmarks", "guides", "reference"):
            if getattr(self, key) and self.method == "none":
                raise InputError(
                    f"'{key}' does nothing with register = \"none\". "
                    'Remove it, or set register = "elastic".'
                )
        return self

    def check_numbers(self, numbers: Collection[int]) -> None:
        """Refuse to exclude, flip or keep a section beyond the ends of the series."""
        first, last = min(numbers), max(numbers)
        for key in ("exclude", "flip", "keep"):
            if stray := [n for n in getattr(self, key) if not first <= n <= last]:
                raise InputError(
                    f"'{key}' under [sections] names section {stray[0]}, but the sections run "
                    f"from {first} to {last}. Use the number in the file's name."
                )
