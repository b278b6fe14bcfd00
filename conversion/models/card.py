"""The card that a model carries in its ONNX metadata: all that is needed to run it rightly.

A model has one float32 input and one output, of equal and free height and width. A stain gives
values from 0 to 1, and a segmenter a probability for each structure.
"""

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    JsonValue,
    PositiveFloat,
    ValidationError,
    model_validator,
)

from atlaspress.atlas.errors import InputError
from atlaspress.atlas.files import replacing, write_bytes
from atlaspress.atlas.manifest import Color
from atlaspress.conversion.models.names import check_distinct, check_structure_name
from atlaspress.conversion.models.runtime import read_metadata

CARD_VERSION = 1
CARD_KEY = "atlaspress"
LARGEST_HALO = 2048


class Entry(BaseModel):
    """A frozen piece of a card."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True, allow_inf_nan=False)


class Exposure(Entry):
    """For each channel, the least and the most that a training section's dark and bright were."""

    least: tuple[tuple[float, float], ...]
    most: tuple[tuple[float, float], ...]


class Scaling(Entry):
    """The network sees `(value - offset) / scale`, channel by channel."""

    kind: Literal["scaling"] = "scaling"
    offset: tuple[float, ...]
    scale: tuple[PositiveFloat, ...]
    # What it was trained on, so that images on another scale of values can be refused:
    dtype: str | None = None
    bright: tuple[float, ...] | None = None  # each channel's 99.9th percentile
    exposure: Exposure | None = None  # with it, sections of another are brought to this one


class StainPreparation(Entry):
    """The network sees what `staining.preparation.prepare` makes of the whole section."""

    kind: Literal["stain"] = "stain"
    options: dict[str, JsonValue] = {}


class Head(Entry):
    """One structure that a segmenter finds."""

    name: Annotated[str, AfterValidator(check_structure_name)]
    output: int = Field(ge=0)  # its channel in the network's output
    threshold: float = Field(default=0.5, gt=0, lt=1)  # the mask is where probability exceeds it
    title: str = ""  # what visitors read, if not the name
    description: str = ""
    color: Color | None = None


class Card(Entry):
    """How to feed a network and how to read its answer."""

    version: int = CARD_VERSION
    kind: Literal["segmenter", "stain"]
    description: str = ""
    channels: int = Field(ge=1)  # of the images, before normalisation
    channel_names: tuple[str, ...] = ()
    normalisation: Scaling | StainPreparation = Field(discriminator="kind")
    pixel_size_nm: tuple[PositiveFloat, PositiveFloat] | None = None  # x, y; None if unknown
    halo: int = Field(ge=0, le=LARGEST_HALO)  # the pixels beyond a tile that affect its output
    size_multiple: int = Field(default=1, ge=1, le=1024)  # of the input's height and width
    tile: int = Field(default=1024, ge=256, le=4096)  # side without halo; less for wide networks
    layout: Literal["NCHW", "NHWC"] = "NCHW"
    logits: bool = False  # the output still needs a sigmoid
    structures: tuple[Head, ...] = ()
    # A stain's colour away from the tissue, with one value for each channel of its output:
    background: tuple[Annotated[int, Field(ge=0, le=255)], ...] = (255, 255, 255)
    training: dict[str, JsonValue] = {}  # the trainer's own record; never needed for running

    @model_validator(mode="after")
    def _agree(self) -> Self:
        if (self.kind == "segmenter") != bool(self.structures):
            raise InputError("A segmenter names at least one structure, and a stain none.")
        check_distinct([head.name for head in self.structures])
        counts = {len(self.channel_names) or self.channels}
        if isinstance(scaling := self.normalisation, Scaling):
            ends = (scaling.exposure.least, scaling.exposure.most) if scaling.exposure else ()
            lists = (scaling.offset, scaling.scale, scaling.bright or scaling.scale, *ends)
            counts |= set(map(len, lists))
        if counts != {self.channels}:
            raise InputError(f"Names and scaling must be given for all {self.channels} channels.")
        return self


def read_card(path: Path) -> Card:
    """The card of an ONNX file."""
    text = read_metadata(path).get(CARD_KEY)
    if text is None:
        raise InputError(
            f"{path} has no Atlaspress card, which says how to scale images for it and what it "
            "finds. Make a copy that has one, for example: "
            f'atlaspress import-model "{path}" -o with-card.onnx --structure NAME --divide-by 255'
        )
    try:
        fields = json.loads(text)
        if fields["version"] <= CARD_VERSION:
            return Card.model_validate(fields)
    except ValidationError as error:
        first = error.errors()[0]
        problem = f"{'.'.join(map(str, first['loc']))}: {first['msg']}"
    except (ValueError, KeyError, TypeError):
        problem = "it is not a JSON object with a version"
    else:
        raise InputError(f"{path} was made by a newer Atlaspress. Upgrade to run it.")
    raise InputError(
        f"The card in {path} is damaged ({problem}). Replace it with atlaspress import-model."
    )


@contextmanager
def replacing_model(path: Path) -> Iterator[Path]:
    """As `replacing`, but an earlier model is kept beside it, and any other file is refused."""
    if path.suffix.lower() != ".onnx":
        raise InputError(f"{path} cannot hold a model. Name a file that ends in .onnx.")
    if path.exists():
        try:
            read_card(path)
        except InputError:
            raise InputError(
                f"{path} exists and is not an Atlaspress model. Choose another name."
            ) from None
    with replacing(path) as unfinished:
        yield unfinished
        if path.exists():
            shutil.copyfile(path, path.with_suffix(".previous.onnx"))


def write_card(path: Path, card: Card) -> None:
    """Put a card into an ONNX file, in place of any that it has."""
    import onnx

    model = onnx.load(path)
    kept = {entry.key: entry.value for entry in model.metadata_props}
    onnx.helper.set_model_props(model, kept | {CARD_KEY: card.model_dump_json()})
    write_bytes(path, model.SerializeToString())
