"""The recipe's key for masks found in a stain, and what a stain's model says of its input."""

from typing import Annotated, Literal

from pydantic import Field

from atlaspress.atlas.manifest import Record
from atlaspress.conversion.settings import AnyCase, Settings


class FindSettings(Settings):
    """A layer that is found in a myelin stain."""

    find: Annotated[Literal["white-matter", "vessels"], AnyCase] | None = Field(
        None,
        description="Finds the white matter, or the vessel spaces within it, in the myelin stain "
        "that `from` names. A label layer gets the mask, an image layer the picture within it.",
    )


class StainPreparation(Record):
    """How a map becomes a network's input. A *level* is a byte: 255 is empty, 0 is densest."""

    # The data values of levels 255 and 0. With None, each section's lowest and highest.
    limits: tuple[float, float] | None = None
    # The input for each level. With None, each section is equalised on its own, as published.
    table: Annotated[tuple[float, ...], Field(min_length=256, max_length=256)] | None = None
    # Smoothed levels above this are background. With None, each section's triangle threshold.
    background: Annotated[int, Field(ge=0, le=255)] | None = None
    repair_vessels: bool = False
