"""The recipe's key for masks found in a stain."""

from typing import Annotated, Literal

from pydantic import Field

from atlaspress.conversion.settings import AnyCase, Settings


class FindSettings(Settings):
    """A layer that is found in a myelin stain."""

    find: Annotated[Literal["white-matter", "vessels"], AnyCase] | None = Field(
        None,
        description="Finds the white matter, or the vessel spaces within it, in the myelin stain "
        "that `from` names. A label layer gets the mask, an image layer the picture within it.",
    )
