"""Random crops of drawn sections. A batch depends only on its generator, so training can resume."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from atlaspress.atlas.geometry import Array
from atlaspress.conversion.models.card import Scaling
from atlaspress.conversion.models.inputs import scale
from atlaspress.conversion.sections import Box, shrunk
from atlaspress.conversion.segmentation.examples import INSIDE, UNDRAWN, Example
from atlaspress.conversion.segmentation.presets import Preset

_OFF_CENTRE = 0.4  # of a crop's side: how far from its middle the chosen spot may lie


class Batch(NamedTuple):
    """float32 `(crops, rows, columns, ...)` arrays."""

    images: Array  # scaled channels
    inside: Array  # for each structure, the share of the pixel that is in it
    drawn: Array  # for each structure, 1 where that share is known, and else 0


@dataclass(frozen=True)
class _Spots:
    places: Array  # rows of (example, y, x)
    cumulative: Array

    def draw(self, random: np.random.Generator) -> list[int]:
        index = np.searchsorted(self.cumulative, random.uniform(0, self.cumulative[-1]))
        place: list[int] = self.places[index].tolist()
        return place


class Cropper:
    """Batches for one network, which finds the truth's `channels` at `shrink` times the pixel."""

    def __init__(
        self,
        examples: Sequence[Example],
        channels: Sequence[int],
        shrink: int,
        scaling: Scaling,
        preset: Preset,
    ) -> None:
        self._examples, self._channels, self._shrink = examples, list(channels), shrink
        self._scaling, self._preset = scaling, preset
        # The root gives a structure's small parts more than their share of the crops.
        self._inside = _pooled([[e.inside[c] for e in examples] for c in channels], power=0.5)
        self._drawn = _pooled([[e.drawn[c] for e in examples] for c in channels], power=1)

    @property
    def empty(self) -> bool:
        return not self._drawn

    def batch(self, random: np.random.Generator, size: int, *, augment: bool) -> Batch:
        crops = []
        for index in range(size):
            on_structure = self._inside and index < self._preset.on_structure * size
            pools = self._inside if on_structure else self._drawn
            crop = self._crop(random, *pools[random.integers(len(pools))].draw(random))
            crops.append(self._augmented(crop, random) if augment else crop)
        return Batch(*(np.stack(arrays, dtype=np.float32) for arrays in zip(*crops, strict=True)))

    def _crop(self, random: np.random.Generator, index: int, y: int, x: int) -> Batch:
        example, side = self._examples[index], self._preset.crop * self._shrink
        corner = (y, x) + side * (random.uniform(-_OFF_CENTRE, _OFF_CENTRE, 2) - 0.5)
        last = np.maximum(np.subtract(example.image.shape[:2], side), 0)
        top, left = np.clip(corner, 0, last).astype(int).tolist()
        box = Box(top, left, top + side, left + side)
        image = scale(example.image.read(box.clipped(example.image.box)), self._scaling)
        if image.shape[:2] != box.shape:
            lacking = (0, side - image.shape[0]), (0, side - image.shape[1]), (0, 0)
            image = np.pad(image, lacking, "reflect")
        truth = example.truth.read(box, fill=UNDRAWN).take(self._channels, axis=2)
        crop = Batch(image, truth == INSIDE, truth != UNDRAWN)
        if self._shrink == 1:
            return crop
        image, inside, drawn = (
            shrunk(np.array(a, np.float32, order="C"), self._shrink) for a in crop
        )
        return Batch(image, inside, drawn > 0.99)

    def _augmented(self, crop: Batch, random: np.random.Generator) -> Batch:
        preset, channels = self._preset, crop.images.shape[2]
        gain, shift = (
            np.asarray(random.uniform(-most, most, channels), np.float32)
            for most in (preset.gain, preset.shift)
        )
        crop = crop._replace(images=crop.images * (1 + gain) + shift)
        if not preset.flips:
            return crop
        down, across, turn = random.choice((-1, 1), 3)
        flipped = (array[::down, ::across] for array in crop)
        return Batch(*(array.swapaxes(0, 1) if turn < 0 else array for array in flipped))


def _pooled(spots: Sequence[Sequence[Array]], power: float) -> list[_Spots]:
    """For each structure that has any, the spots of all examples together."""
    pools = []
    for by_example in spots:
        if any(map(len, by_example)):
            rows = np.concatenate([np.insert(s, 0, i, axis=1) for i, s in enumerate(by_example)])
            pools.append(_Spots(rows[:, :3].astype(int), np.cumsum(rows[:, 3] ** power)))
    return pools
