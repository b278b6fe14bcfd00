"""The keys of a recipe that turn OCT volumes into scattering maps."""

from typing import Annotated, Literal

from pydantic import Field

from atlaspress.conversion.settings import AnyCase, LengthNm, PixelSizeNm, RecipePath, Settings


class Fit(Settings):
    """How the OCT volumes were recorded, and what is fitted to them."""

    pixel_size: PixelSizeNm = Field(
        description="The distance between neighbouring A-lines. The map's pixels are `average` "
        "times as large."
    )
    depth_step: LengthNm = Field(
        description="The distance between samples along an A-line, in tissue: the step in air "
        "divided by the refractive index."
    )
    values: Annotated[Literal["amplitude", "intensity", "decibels"], AnyCase] = Field(
        description="What the files hold. It has no default, as a wrong guess would double or "
        "halve every result."
    )
    decibels_per_count: float = Field(
        1.0, gt=0, description="For decibels stored as whole numbers: what one count stands for."
    )
    depth_axis: Annotated[Literal["z", "y", "x"], AnyCase] = Field(
        "z",
        description='The axis that runs into the tissue: "z" if each page is an en-face plane, '
        '"y" or "x" if each is a B-scan with depth down its rows or along its columns.',
    )
    positions: RecipePath | None = Field(
        None,
        description="A table with the columns file, section, x and y, which places each tile's "
        "first A-line, counted in A-lines. Without it, each file is one whole section.",
    )
    average: int = Field(
        4, ge=1, le=64, description="A-lines are averaged in squares of this side before the fit."
    )
    despeckle: bool = Field(
        True,
        description="Each pixel moves towards its eight neighbours, as far as speckle explains "
        "their differences. With false, every pixel is fitted on its own, as published.",
    )
    skip: LengthNm = Field(
        10_000.0, description="The depth left out below the surface, to pass its reflection."
    )
    depth: LengthNm = Field(150_000.0, description="The range of depth that is fitted.")
    focus: LengthNm | None = Field(
        None,
        description="The depth of the focus below the first sample of an A-line. If left out, it "
        "is calibrated from the data, with its curvature across a tile.",
    )
    rayleigh_range: LengthNm | None = Field(
        None, description="The effective Rayleigh range. If left out, it is calibrated."
    )
    coefficient: Annotated[Literal["scattering", "backscattering"], AnyCase] = Field(
        "scattering",
        description="The map that this layer shows. Two layers that differ only in this share "
        "one fit.",
    )


class FitSettings(Settings):
    """An image layer whose `source` is OCT volumes."""

    fit: Fit | None = Field(
        None, description="Fits a scattering map to the OCT volumes that `source` names."
    )
