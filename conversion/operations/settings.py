"""The key of a recipe that derives a structure from other layers."""

from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from atlaspress.atlas.errors import InputError
from atlaspress.conversion.settings import AnyCase, LengthNm, OneOrMore, Settings


class Operation(Settings):
    """How one structure is made from the layers in `from`."""

    kind: Annotated[
        Literal["intersection", "union", "difference", "threshold", "closing"], AnyCase
    ] = Field(description="A difference is the first operand without all the others.")
    structures: Annotated[tuple[int | str, ...], OneOrMore] = Field(
        (),
        description="The operands, by name or id, each with its children. "
        "By default each layer in `from` is one operand.",
    )
    above: float | None = Field(None, description="A threshold keeps the values over this one.")
    below: float | None = Field(None, description="A threshold keeps the values under this one.")
    channel: int | str | None = Field(
        None,
        description="The channel that a threshold looks at: its name, or its number from 1. "
        "By default, the mean of the channels of a colour image.",
    )
    disk: LengthNm | None = Field(
        None,
        description='Closes the result in each section with a disk of this diameter, as "80 um".',
    )

    @model_validator(mode="after")
    def _fit_kind(self) -> Self:
        limited = self.above is not None or self.below is not None
        if self.kind == "threshold" and not limited:
            raise InputError('A threshold needs a value: { kind = "threshold", above = 100 }.')
        if self.kind != "threshold" and (limited or self.channel is not None):
            raise InputError(
                f"'above', 'below' and 'channel' belong to a threshold. Remove them from the "
                f"{self.kind}, or make the threshold a layer of its own."
            )
        if self.kind == "threshold" and self.structures:
            raise InputError("A threshold looks at an image. Remove 'structures'.")
        if self.above is not None and self.below is not None and self.above >= self.below:
            raise InputError(
                f"No value is above {self.above:g} and below {self.below:g}. Swap them."
            )
        if self.kind == "closing" and self.disk is None:
            raise InputError('A closing needs a diameter: { kind = "closing", disk = "80 um" }.')
        return self


def _table(value: object) -> object:
    return {"kind": value} if isinstance(value, str) else value


class OperationSettings(Settings):
    """A label layer that is derived from others."""

    operation: Annotated[Operation | None, BeforeValidator(_table)] = Field(
        None,
        description='Derives one structure from the layers in `from`: "intersection", "union", '
        '"difference", or a table such as `{ kind = "closing", disk = "80 um" }`.',
    )
