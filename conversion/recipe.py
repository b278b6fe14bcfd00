"""The recipe (`atlas.toml`): what the sources are and what to make, parsed once."""

import re
import tomllib
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import Annotated, ClassVar, Self

from pydantic import AfterValidator, Field, ValidationError, field_validator, model_validator
from pydantic_core import ErrorDetails

from atlaspress.atlas.errors import InputError, suggestion
from atlaspress.atlas.geometry import parse_orientation
from atlaspress.atlas.manifest import ATLAS_ID
from atlaspress.atlas.names import atlas_id, folder_name
from atlaspress.atlas.texts import one_line
from atlaspress.conversion.measurements.settings import MeasurementSettings
from atlaspress.conversion.operations.settings import OperationSettings
from atlaspress.conversion.registration.settings import RegistrationSettings
from atlaspress.conversion.scattering.settings import FitSettings
from atlaspress.conversion.series.settings import GeometrySettings, SourceSettings
from atlaspress.conversion.settings import (
    FORWARD_SLASHES,
    Color,
    OneOrMore,
    RecipePath,
    Settings,
    UnknownKeyError,
)
from atlaspress.conversion.staining.settings import FindSettings

RECIPE = "atlas.toml"
_LARGEST_RECIPE = 4_000_000
_TOML_ADVICE = (  # for the first pattern that the faulty line, or tomllib's words below it, match
    (
        r"^\{\\rtf",
        "This is rich text. Save it as plain text (in TextEdit: Format, Make Plain Text).",
    ),
    ("^```", "Delete the lines of backticks."),
    ("[“”„‘’]", 'Use straight quotes ("), not the curly ones of a word processor.'),
    (r"^.*\\", FORWARD_SLASHES),
    (r"[^\S \t\n]|\u200b", "It holds a special space, as text from a web page does. Type it anew."),
    ("Cannot declare", "This table stands twice. Move its keys to the first, or rename the layer."),
    ("Cannot overwrite", "This key stands twice in its table. Keep one, with a list if need be."),
    (r"(?i)=\s*(true|false|yes|no)\b", "Write true or false, in small letters."),
    (r"^\[", 'Put a name with spaces or accents in quotes: [labels."left eye"].'),
    (r"=\s*\[", 'Write a list with commas, and its texts in quotes: [3, 4] or ["a", "b"].'),
    ("", 'Each line is key = value, and text goes in quotes: key = "text".'),
)


class SectionSettings(RegistrationSettings, GeometrySettings):
    """`[sections]`: what all the layers that lie on the sections share."""

    every: int = Field(
        1, ge=1, description="Builds from every nth section alone, for a quick preview."
    )


class LayerSettings(FindSettings, SourceSettings):
    """What image and label layers have in common."""

    makers: ClassVar[tuple[str, ...]] = ("model", "find")

    inputs: Annotated[tuple[str, ...], OneOrMore] = Field(
        (), alias="from", description="The layers that this one is made from, in order."
    )
    model: RecipePath | None = Field(
        None, description="An ONNX stain or segmenter, run on the `from` layers as scanned."
    )
    description: str = Field("", description="A sentence or two for visitors.")
    color: Annotated[tuple[Color, ...], OneOrMore] = Field(
        (),
        description='The colour of a mask or of each channel, as `"#ff8800"` or `"orange"`.',
    )

    @model_validator(mode="after")
    def _has_one_origin(self) -> Self:
        given = [key for key in self.makers if getattr(self, key) is not None]
        if (self.source is None) == (not self.inputs):
            raise InputError("Give either 'source' (files) or 'from' (other layers).")
        if self.inputs and len(given) != 1:
            raise InputError(f"With 'from', give exactly one of: {', '.join(self.makers)}.")
        if self.table and self.inputs and not self.model:
            raise InputError("This layer is one mask. Replace 'table' with 'name' and 'color'.")
        if given and not self.inputs:
            raise InputError(
                f"'{given[0]}' works on other layers. Give the files a layer of their own, "
                "and name it in 'from' here."
            )
        return self


class ImageSettings(FitSettings, LayerSettings):
    """`[images.NAME]`."""

    projection: bool = Field(False, description="Opens the layer as a maximum projection.")

    @field_validator("table")
    @classmethod
    def _has_no_ids(cls, _: Path) -> Path:
        raise InputError("An image has no ids to name. If it holds labels, head it [labels.NAME].")


class LabelSettings(OperationSettings, LayerSettings):
    """`[labels.NAME]`."""

    makers: ClassVar[tuple[str, ...]] = (*LayerSettings.makers, "operation")

    name: str = Field("", description="What visitors see as the name of a layer's one mask.")
    skeletons: bool = Field(
        False, description="Adds centre lines, for vessels and nerves (extra `skeletons`)."
    )


class Recipe(Settings):
    """The top of a recipe."""

    title: Annotated[str, AfterValidator(one_line)] = Field(
        min_length=1, description="The atlas's name. The only required key."
    )
    id: str | None = Field(
        None,
        description="Stands in addresses and stored links, so keep it once links are shared. "
        "By default, the name of the output folder.",
    )
    lineage: str | None = Field(
        None,
        pattern=r"^[0-9a-z]{0,32}$",
        description="Tells this project apart from others with the same `id`, so that they share "
        "no links, tours or reviewers. `init` writes it; without it and an `id`, the first build "
        "picks one.",
    )
    description: str = Field("", description="A paragraph for the gallery and the atlas's page.")
    authors: Annotated[tuple[str, ...], OneOrMore] = Field((), description="A list of names.")
    license: str = Field("", description='The terms of use, such as `"CC-BY-4.0"`.')
    citation: str = Field("", description="How to cite the atlas.")
    private: bool = Field(False, description="Shows it to authors and reviewer links alone.")
    display_copies: bool = Field(
        True, description="Adds the 8-bit JPEG copies that load fast. The data stays lossless."
    )
    orientation: Annotated[str, AfterValidator(parse_orientation)] | None = Field(
        None,
        description="Which way columns, rows and section numbers run in the specimen: "
        '`"right, ventral, posterior"` or `"RIP"`. It overrules a volume file\'s own.',
    )
    tours: Annotated[tuple[RecipePath, ...], OneOrMore] = Field(
        (), description="Tour files to publish with the atlas."
    )
    sections: SectionSettings = Field(default_factory=lambda: SectionSettings.model_validate({}))
    images: dict[str, ImageSettings] = Field(default_factory=dict)
    labels: dict[str, LabelSettings] = Field(default_factory=dict)
    measurements: MeasurementSettings = Field(
        default_factory=lambda: MeasurementSettings.model_validate({})
    )

    @property
    def layers(self) -> dict[str, LayerSettings]:
        """Images, then labels, as written."""
        return {**self.images, **self.labels}

    def making_order(self) -> list[str]:
        """The layers' names, each after those that it is made from."""
        needs = {n: [i.partition("/")[0] for i in s.inputs] for n, s in self.layers.items()}
        for name, inputs in needs.items():
            for unknown in (i for i in inputs if i not in needs):
                raise InputError(
                    f"'{name}' is made from '{unknown}', which is not a layer. "
                    + suggestion(unknown, needs.keys() - {name})
                )
        try:
            return list(TopologicalSorter(needs).static_order())
        except CycleError as error:
            circle = " → ".join(error.args[1])
            raise InputError(f"These layers are made from each other: {circle}.") from None

    @field_validator("id")
    @classmethod
    def _fits_an_address(cls, value: str) -> str:
        if not re.fullmatch(ATLAS_ID, value):
            raise InputError(f"'{value}' cannot stand in an address. Try '{atlas_id(value)}'.")
        return value

    @model_validator(mode="after")
    def _has_sound_layers(self) -> Self:
        seen: set[str] = set()
        for name in (*self.images, *self.labels):
            if name != folder_name(name):
                raise InputError(f"'{name}' cannot name a layer. Try '{folder_name(name)}'.")
            if name.casefold() in seen:
                raise InputError(f"Two layers are called '{name}', letter case aside. Rename one.")
            seen.add(name.casefold())
        if not seen:
            raise InputError('There is no layer. Add one: [images.scans] with source = "scans".')
        self.making_order()
        return self


def read_recipe(path: Path | str) -> Recipe:
    """The recipe in a file, or in the `atlas.toml` of a folder. Its paths are relative to it."""
    file = Path(path) / RECIPE if Path(path).is_dir() else Path(path)
    if not file.is_file():
        raise InputError(f"There is no recipe at {file}. Write one with 'atlaspress init FOLDER'.")
    if file.stat().st_size > _LARGEST_RECIPE:
        raise InputError(f"{file} is over 4 MB, too large for a recipe. Name an {RECIPE}.")
    try:
        return Recipe.model_validate(_read_toml(file), context={"folder": file.absolute().parent})
    except ValidationError as error:
        raise InputError(f"{file}: {_explain(error.errors()[0])}") from None


def _read_toml(file: Path) -> dict[str, object]:
    try:
        text = file.read_text(encoding="utf-8-sig")
        return tomllib.loads(text)
    except UnicodeDecodeError:
        raise InputError(f"{file} is not UTF-8 text. Save it again as UTF-8.") from None
    except RecursionError:
        raise InputError(f"{file} is nested too deeply for a recipe.") from None
    except tomllib.TOMLDecodeError as error:
        number = re.search(r"line (\d+)", str(error))
        line = text.split("\n")[int(number[1]) - 1].strip() if number else ""
        raise InputError(f"{file}: {error}: {line}\n{_toml_advice(str(error), line)}") from None


def _toml_advice(problem: str, line: str) -> str:
    return next(advice for sign, advice in _TOML_ADVICE if re.search(sign, f"{line}\n{problem}"))


def _explain(error: ErrorDetails) -> str:
    place = ".".join(str(part) for part in error["loc"] if isinstance(part, str))
    if error["type"] == "missing" and isinstance(error["input"], dict):
        return f"'{place}' is missing. Add it."
    if error["type"] == "model_type":
        table, _, key = place.rpartition(".")
        hint = f" If '{key}' is a key, put it under [{table}.NAME]." if table else ""
        return f"'{place}' must be a table that starts with [{place}].{hint}"
    cause = error.get("ctx", {}).get("error")
    if isinstance(cause, UnknownKeyError) and (home := _home_of(cause.key)):
        here = f"under [{place}]" if place else "at the top"
        return f"'{cause.key}' stands {here}. Move it, since it belongs {home}."
    if isinstance(cause, InputError):
        return f"in {place}: {cause}" if place else str(cause)
    if error["type"] == "dict_type":
        return f"'{place}' holds named tables. Start each with a line such as [{place}.NAME]."
    if error["type"] == "path_type":
        return f"'{place}' must be one path in quotes. For several files, give a folder or pattern."
    if error["input"] == "":
        return f"'{place}' is empty. Fill it in."
    return f"{place} = {error['input']!r}: {error['msg']}."


def _home_of(key: str) -> str | None:
    """Where a key goes. People add lines at the end of the file, whichever table stands there."""
    homes: dict[type[Settings], str] = {
        Recipe: "at the top of the file, above the first line in square brackets",
        SectionSettings: "under [sections]",
        ImageSettings: "under a layer's [images.NAME]",
        LabelSettings: "under a layer's [labels.NAME]",
    }
    found = [home for table, home in homes.items() if key in table.known_keys()]
    return ", or ".join(found) or None
