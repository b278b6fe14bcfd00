"""What a segmenter's card records of its training, so that training can go on from it."""

from pathlib import Path
from typing import Literal

from pydantic import ConfigDict, ValidationError

from atlaspress.atlas.errors import InputError
from atlaspress.conversion.models.card import Card, Entry
from atlaspress.conversion.segmentation.presets import Group
from atlaspress.conversion.segmentation.scores import Score


class Lineage(Entry):
    """The `training` of a card."""

    model_config = ConfigDict(extra="ignore")

    preset: Literal["default", "paper"]
    groups: tuple[Group, ...]  # in the order of the graph's networks
    steps: int  # those of the models that it came from included
    seed: int
    learnt: tuple[str, ...]  # the names of sections
    held_out: tuple[str, ...]
    scores: dict[str, Score | None]


def read_lineage(path: Path, card: Card) -> Lineage:
    try:
        return Lineage.model_validate(card.training)
    except ValidationError:
        raise InputError(
            f"{path} was not made by atlaspress train segment, so training cannot go on from it. "
            "Leave out --from."
        ) from None
