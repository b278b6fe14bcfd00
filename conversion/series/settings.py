"""The keys of a recipe that say where a layer's pixels are, and how large."""

from typing import Annotated

from pydantic import Field

from atlaspress.conversion.settings import (
    AnyCase,
    LengthNm,
    OneOrMore,
    PixelSizeNm,
    RecipePath,
    Settings,
    UnitNm,
)


class GeometrySettings(Settings):
    """What the files do not state. These stand in `[sections]`, or in one layer's table."""

    pixel_size: PixelSizeNm | None = Field(
        None,
        description='The width of a pixel, such as "1.097 um", or a list of width and height. '
        "It overrides what the files state.",
    )
    spacing: LengthNm | None = Field(
        None,
        description="The distance between consecutive section numbers, or between the planes of "
        'a stack, such as "10 um".',
    )
    unit: UnitNm | None = Field(
        None, description='The unit of a file that states sizes without one, such as "mm".'
    )
    order: RecipePath | None = Field(
        None,
        description="A table of the section files in cutting order, for names that do not give "
        "it: a column `file`, and optionally `section` or `position (um)`, and `scene`.",
    )
    number_after: str | None = Field(
        None,
        min_length=1,
        description="The text just before the section number in each file's name, such as "
        '"_s". By default the number is the last one that tells the files apart.',
    )


class SourceSettings(GeometrySettings):
    """A layer that is read from files."""

    source: RecipePath | None = Field(
        None,
        description='A folder of sections, a pattern such as "scans/*_ch0.tif", or one file.',
    )
    table: RecipePath | None = Field(
        None,
        description="For labels: a table of the structures' names, colours and hierarchy. "
        "A model's structures are found in it by name.",
    )
    use_channels: Annotated[tuple[int | str, ...], OneOrMore] = Field(
        (),
        description="The channels to take from the files, by name or by number from 1. "
        "By default, all.",
    )
    dataset: int | str | None = Field(
        None,
        description="Which picture to take from a file that holds several: the name of an HDF5 "
        "dataset or MATLAB variable, or the number, from 1, of a scene or stage position. "
        '`"all"` makes each a section, for slides that hold several.',
    )
    timepoint: int | None = Field(
        None, ge=1, description="Which time point to take from a time series, counting from 1."
    )
    focal_plane: int | None = Field(
        None,
        ge=1,
        description="Which plane to take, counting from 1, where each section's file is a stack.",
    )
    axes: Annotated[str | None, AnyCase] = Field(
        None,
        pattern=r"^[tczyx]{2,5}$",
        description='The meaning of the array\'s axes, such as "zyxc" (c is channel, t is time), '
        "where the file does not state it or states it wrongly.",
    )
