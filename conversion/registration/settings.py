"""The keys of `[sections]` that steer registration."""

from typing import Annotated, Literal

from pydantic import Field

from atlaspress.conversion.settings import AnyCase, Settings


class RegistrationSettings(Settings):
    """How the sections are aligned."""

    method: Annotated[Literal["none", "rigid", "elastic", "blocks"], AnyCase] = Field(
        "none", alias="register"
    )
