"""Networks and training recipes, and how structures are shared out among networks."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

COARSE_FACTORS = (2, 4, 8)


@dataclass(frozen=True)
class Preset:
    """A network and the way to train it."""

    name: Literal["default", "paper"]
    widths: tuple[int, ...]  # features at each level of the U-Net
    halo: int  # how far the network sees from a tile whose edges lie on `size_multiple`
    size_multiple: int
    shared: bool  # one network with a head for each structure, or else a network for each
    steps: int
    batch: int
    crop: int
    rates: tuple[float, ...]  # the peak of one cycle, or one steady rate for each stage
    weight_decay: float
    muon: bool  # for the kernels between the first and the last; AdamW moves all other weights
    dice: bool  # in the loss, beside cross-entropy
    on_structure: float  # the share of crops that are put on a structure
    flips: bool
    z_score: bool  # or else divide by the largest value
    gain: float  # the most by which a channel's contrast is changed, as a share
    shift: float  # the most that is added to a scaled channel


PRESETS = {
    "default": Preset(
        name="default",
        widths=(16, 32, 48, 64),
        halo=96,
        size_multiple=16,
        shared=True,
        steps=4500,
        batch=4,
        crop=192,  # in smaller ones, every deep feature would see the crop's edge
        rates=(8e-3,),
        weight_decay=0.05,
        muon=True,
        dice=True,
        on_structure=0.5,
        flips=True,
        z_score=True,
        gain=0.15,
        shift=0.1,
    ),
    # Low et al. (2024), "Automatic CNN segmentation". It gives epochs, but not their length.
    "paper": Preset(
        name="paper",
        widths=(8, 16, 32, 64),
        halo=48,
        size_multiple=8,
        shared=False,
        steps=5000,
        batch=32,
        crop=512,
        rates=(1e-4, 5e-5, 1e-5),
        weight_decay=0.0,
        muon=False,
        dice=False,
        on_structure=0.0,
        flips=False,
        z_score=False,
        gain=0.0,
        shift=0.01,
    ),
}


@dataclass(frozen=True)
class Group:
    """The structures that one network finds, on pixels `shrink` times as wide as the images'."""

    structures: tuple[str, ...]
    shrink: int


def group_structures(
    names: Sequence[str], coarse: Mapping[str, int], preset: Preset
) -> list[Group]:
    """One group for each network that the preset needs."""
    shrinks = {name: coarse.get(name, 1) for name in names}
    if not preset.shared:
        return [Group((name,), shrink) for name, shrink in shrinks.items()]
    return [
        Group(tuple(name for name in names if shrinks[name] == shrink), shrink)
        for shrink in sorted(set(shrinks.values()))
    ]
