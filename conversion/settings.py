"""The base of every table in a recipe, and the kinds of value that they share."""

import re
from pathlib import Path
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    ValidationInfo,
    model_validator,
)

from atlaspress.atlas.errors import InputError, suggestion
from atlaspress.atlas.units import parse_length, parse_unit

FORWARD_SLASHES = "Write paths with forward slashes (/), on Windows too."


class UnknownKeyError(InputError):
    """A key that its table does not have."""

    def __init__(self, key: str, advice: str) -> None:
        super().__init__(key, advice)
        self.key, self.advice = key, advice

    def __str__(self) -> str:
        return f"'{self.key}' is not a known key. {self.advice}"


class Settings(BaseModel):
    """A frozen table of a recipe. Keys may be in any letter case; an unknown one is an error."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True, allow_inf_nan=False)

    @classmethod
    def known_keys(cls) -> set[str]:
        return {field.alias or name for name, field in cls.model_fields.items()}

    @model_validator(mode="before")
    @classmethod
    def _know_keys(cls, table: Any) -> Any:
        if not isinstance(table, dict):
            return table
        known = cls.known_keys()
        tidy: dict[str, Any] = {}
        for key, value in table.items():
            name = (
                key.lower()
                .replace("-", "_")
                .replace("colour", "color")
                .replace("licence", "license")
            )
            if name not in known:
                raise UnknownKeyError(name, suggestion(name, known))
            if name in tidy:
                raise InputError(f"'{key}' is given twice. Keep one.")
            tidy[name] = value
        return tidy


def _beside_recipe(path: Path, info: ValidationInfo) -> Path:
    if re.search(r"[\b\t\n\f\r]", str(path)):  # what TOML makes of "scans\thick"
        raise InputError(f"{str(path)!r} holds a backslash code. {FORWARD_SLASHES}")
    folder: Path = (info.context or {}).get("folder", Path())
    return folder / Path(str(path).replace("\\", "/")).expanduser()


def _pixel_size(value: object) -> tuple[float, ...]:
    sides = value if isinstance(value, list | tuple) else (value, value)
    if len(sides) != 2:
        raise InputError(f"{value} must be one length, or a list of a width and a height.")
    return tuple(parse_length(str(side)) for side in sides)


def _listed(value: object) -> object:
    return value if isinstance(value, list | tuple) else [value]


def _lower(value: object) -> object:
    return value.strip().lower() if isinstance(value, str) else value


def parse_color(value: object) -> str:
    """A colour as "#rrggbb", from hex digits or a CSS name."""
    from PIL import ImageColor

    text = re.sub(r"^0x|(?<=[a-z]) (?=[a-z])", "", str(value).strip().lower())  # "Light Blue"
    try:
        rgb = ImageColor.getrgb(f"#{text}" if re.fullmatch(r"[0-9a-f]{6}", text) else text)
    except ValueError:
        raise InputError(f'\'{value}\' is not a colour. Write "#ff8800" or "orange".') from None
    return f"#{bytes(rgb[:3]).hex()}"


OneOrMore = BeforeValidator(_listed)  # lets a single value stand for a list of one
AnyCase = BeforeValidator(_lower)
RecipePath = Annotated[Path, AfterValidator(_beside_recipe)]
LengthNm = Annotated[float, BeforeValidator(lambda value: parse_length(str(value)))]
UnitNm = Annotated[float, BeforeValidator(lambda value: parse_unit(str(value)))]
PixelSizeNm = Annotated[tuple[float, float], BeforeValidator(_pixel_size)]  # x, y
Color = Annotated[str, BeforeValidator(parse_color)]
