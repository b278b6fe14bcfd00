"""The `[measurements]` table of a recipe."""

import re
from typing import Annotated, Self

from pydantic import BeforeValidator, Field, model_validator

from atlaspress.atlas.errors import InputError
from atlaspress.atlas.units import parse_length
from atlaspress.conversion.settings import LengthNm, OneOrMore, RecipePath, Settings


def _mean_and_error(value: object) -> list[str]:
    """The two sides of "78.31 ± 4.65"; the error is zero where none is given."""
    parts = value if isinstance(value, list | tuple) else re.split(r"±|\+/?-", str(value))
    if len(parts) not in (1, 2):
        raise InputError(f"'{value}' must be a mean and its standard error, as \"78.3 +- 4.7\".")
    return [str(part).strip() for part in (*parts, "0")[:2]]


def _length_and_error(value: object) -> tuple[float, float]:
    mean, error = _mean_and_error(value)
    unit = re.compile(r"[^\d\s.,]*$")
    mean_unit, error_unit = (unit.findall(text)[0] for text in (mean, error))
    mean_nm = parse_length(mean if mean_unit else mean + error_unit)
    if not re.search("[1-9]", error):
        return mean_nm, 0.0
    return mean_nm, parse_length(error if error_unit else error + mean_unit)


Positive = Annotated[float, Field(gt=0)]
Estimate = Annotated[
    tuple[Positive, Annotated[float, Field(ge=0)]], BeforeValidator(_mean_and_error)
]
LengthEstimateNm = Annotated[tuple[float, float], BeforeValidator(_length_and_error)]
Names = Annotated[tuple[str, ...], OneOrMore]
Point = tuple[float, float, float]


class Amount(Settings):
    """A volume of tissue, measured or given."""

    structure: str | None = Field(
        None, description='The structure whose volume is used, as "layer" or "layer/structure".'
    )
    volume_mm3: Positive | None = Field(None, description="A volume to use in its place.")

    @model_validator(mode="after")
    def _have_volume(self) -> Self:
        if (self.structure is None) == (self.volume_mm3 is None):
            raise InputError("Give either 'structure' or 'volume_mm3'.")
        return self


class Count(Amount):
    """The cells in a sheet of tissue, from counts along it in a few sections."""

    per_mm: Estimate | None = Field(
        None, description='Cells per millimetre, as mean and standard error: "78.31 +- 4.65".'
    )
    table: RecipePath | None = Field(
        None,
        description="In place of `per_mm`: a table with one row a section, and the columns "
        "`count` and `length_mm`.",
    )
    thickness: LengthEstimateNm = Field(description='That of the sheet: "67.23 +- 0.90 um".')
    section_thickness: LengthNm = Field(description="That of the sections that were counted.")
    nucleus: LengthNm | None = Field(
        None,
        description="The diameter of what was counted, for Abercrombie's correction. "
        "Leave it out if the counts are corrected already.",
    )
    confidence: float = Field(0.9, gt=0, lt=1, description="The level of the intervals.")

    @model_validator(mode="after")
    def _have_counts(self) -> Self:
        if (self.per_mm is None) == (self.table is None):
            raise InputError("Give either 'per_mm' or 'table'.")
        return self


class Spheres(Amount):
    """How many spheres a volume amounts to."""

    diameter: LengthNm = Field(description='That of one sphere, such as "59.6 um".')


class Split(Settings):
    """A division of structures into two sides."""

    sides: tuple[str, str] = Field(
        description="Their names: first the side that `normal` points away from, or that lies "
        "left of the curves in the picture (above them, if they run across it)."
    )
    layers: Names = Field((), description="The label layers to divide. By default, all.")
    point_mm: Point | None = Field(None, description="A point of the plane, in atlas coordinates.")
    normal: Point = Field((1, 0, 0), description="The direction at right angles to the plane.")
    curves: RecipePath | None = Field(
        None,
        description="In place of a plane: a table of `section`, `x` and `y`, the points of one "
        "curve on each of some sections, in the pixels of the sections as scanned.",
    )
    within: str | None = Field(
        None, description='Divides only one side of an earlier split, such as "left".'
    )

    @model_validator(mode="after")
    def _have_divider(self) -> Self:
        if (self.point_mm is None) == (self.curves is None):
            raise InputError("Give either 'point_mm', for a plane, or 'curves'.")
        if not any(self.normal):
            raise InputError("'normal' is zero. Give a direction, such as [1, 0, 0].")
        if self.sides[0] == self.sides[1]:
            raise InputError(f"Both sides are called '{self.sides[0]}'. Rename one.")
        return self


class Thickness(Settings):
    """The local thickness of the structures of one layer."""

    layer: str = Field(description='A label layer, or one structure as "layer/structure".')
    regions: str | None = Field(
        None, description="A label layer whose structures group the box plots, or one of them."
    )
    in_plane: bool = Field(
        False, description="Fits disks within each section, rather than spheres in the volume."
    )


class Profile(Settings):
    """Mean intensity along a band, such as one across the cortex."""

    layers: Names = Field(min_length=1, description="The image layers to compare.")
    section: int = Field(description="The section's number, or a volume's plane counted from 0.")
    start: tuple[float, float] = Field(description="x and y in the first layer's atlas pixels.")
    end: tuple[float, float] = Field(description="Likewise.")
    width: LengthNm | None = Field(None, description="That of the band. By default, one pixel.")

    @model_validator(mode="after")
    def _have_length(self) -> Self:
        if self.start == self.end:
            raise InputError("'start' and 'end' are the same point. Move one.")
        return self


class MeasurementSettings(Settings):
    """What is measured, beside the volume and area of every structure."""

    sampling: Annotated[tuple[Annotated[int, Field(ge=2)], ...], OneOrMore] = Field(
        (4, 16, 32), description="Reports the error of using only one section in each of these."
    )
    pieces: Names = Field(
        (), description="Label layers whose structures are counted in connected pieces."
    )
    fibres: Names = Field(
        (),
        description="Label layers whose profiles in each section, such as fibres or vessels, "
        "are measured for length and diameter.",
    )
    splits: dict[str, Split] = Field({}, description="Divisions into two sides, by name.")
    counts: dict[str, Count] = Field({}, description="Totals of cells, by name.")
    spheres: dict[str, Spheres] = Field({}, description="Volumes as numbers of spheres, by name.")
    pins: dict[str, RecipePath] = Field(
        {}, description="Saved views (JSON) or tables whose pins are counted, by name."
    )
    thickness: dict[str, Thickness] = Field({}, description="Local thickness maps, by name.")
    profiles: dict[str, Profile] = Field({}, description="Intensity profiles, by name.")
