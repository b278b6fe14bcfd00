"""One network as it learns: its loss, its optimisers and its schedule."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from atlaspress.atlas.geometry import Array
from atlaspress.conversion.segmentation.crops import Batch
from atlaspress.conversion.segmentation.framework import keras, tf
from atlaspress.conversion.segmentation.muon import Muon
from atlaspress.conversion.segmentation.presets import Preset
from atlaspress.conversion.segmentation.scores import LEAST_PROBABILITY

_WARM_UP = 0.1  # of the steps
_CROP_AXES = (0, 1, 2)


def stage_of(step: int, preset: Preset) -> int:
    """Which of the preset's rates holds at a step, counted from zero."""
    return step * len(preset.rates) // preset.steps


def learning_rate(step: int, preset: Preset) -> float:
    """Steady within each of several stages, or else one cycle: a short rise and a long fall."""
    if len(preset.rates) > 1:
        return preset.rates[stage_of(step, preset)]
    done = (step + 0.5) / preset.steps
    if done < _WARM_UP:
        return preset.rates[0] * done / _WARM_UP
    return preset.rates[0] * (1 + math.cos(math.pi * (done - _WARM_UP) / (1 - _WARM_UP))) / 2


def loss_of(logits: Any, inside: Any, drawn: Any, *, dice: bool) -> Any:
    """Cross-entropy, plus one minus the batch's soft Dice, as a mean over the structures.

    Pixels that are not `drawn` play no part in it. The gradient is written out, because the
    automatic one passes over every pixel so often that it takes a quarter of a step.
    """
    columns, structures = logits.shape[2:]

    def spread(values: Any) -> Any:
        return tf.reshape(tf.tile(values / structures, [columns]), (columns, structures))

    @tf.custom_gradient  # type: ignore[untyped-decorator]
    def measure(logits: Any) -> Any:
        chance = tf.sigmoid(logits)
        found, true, pixels = chance * drawn, inside * drawn, tf.maximum(_totals(drawn), 1)
        entropy = -tf.math.log(tf.maximum(1 - tf.abs(found - true), LEAST_PROBABILITY))
        shared, total = 2 * _totals(found * inside) + 1, _totals(found + true) + 1
        # In a batch that lacks a structure, Dice would reward ever lower logits everywhere, and
        # drive the head of a rare structure beyond recovery.
        weight = tf.cast(_totals(true) > 0, tf.float32)

        def gradient(upstream: Any) -> Any:
            slope = (found - true) * spread(upstream / pixels)
            if dice:
                pull = upstream * weight / total
                push = spread(pull * shared / total) - inside * spread(2 * pull)
                slope += found * (1 - chance) * push
            return slope

        loss = _totals(entropy) / pixels + (weight * (1 - shared / total) if dice else 0)
        return tf.reduce_mean(loss), gradient

    return measure(logits)


def _totals(values: Any) -> Any:
    """Sums for each structure. In two goes: TensorFlow is slow to keep a short last axis."""
    shape = tf.shape(values)
    columns = tf.reduce_sum(tf.reshape(values, (-1, shape[2] * shape[3])), axis=0)
    return tf.reduce_sum(tf.reshape(columns, (-1, shape[3])), axis=0)


class Learner:
    """A network with its optimisers."""

    def __init__(self, network: Any, preset: Preset) -> None:
        self.network, self._preset = network, preset
        weights = network.trainable_variables
        inner = [weight for weight in weights if weight.ndim == 4][1:-1] if preset.muon else []
        self._others = [weight for weight in weights if not any(weight is k for k in inner)]
        self._muon = Muon(inner, preset.weight_decay)
        self._adam = keras.optimizers.AdamW(0.0, weight_decay=preset.weight_decay)
        self._adam.exclude_from_weight_decay(var_names=["bias", "beta", "gamma"])
        self._adam.build(self._others)
        self._learn = tf.function(self._descend, autograph=False)
        self._infer = tf.function(network, autograph=False)

    def learn(self, batch: Batch, step: int) -> float:
        """Take one step, and give the loss before it."""
        return float(self._learn(*batch, np.array(learning_rate(step, self._preset), np.float32)))

    def examine(self, batches: Sequence[Batch]) -> tuple[float, Array]:
        """The mean loss, and each structure's Dice at a threshold of a half."""
        losses, shared, total = [], np.zeros(1), np.zeros(1)
        for images, inside, drawn in batches:
            logits = self._infer(images, training=False)
            losses.append(float(loss_of(logits, inside, drawn, dice=self._preset.dice)))
            found = (logits.numpy() > 0) * drawn
            shared = shared + (found * inside).sum(_CROP_AXES)
            total = total + (found + inside * drawn).sum(_CROP_AXES)
        return float(np.mean(losses)), 2 * shared / np.where(total > 0, total, np.nan)

    @property
    def state(self) -> list[Array]:
        """All that the next step depends on, the state of dropout included."""
        return [np.array(variable) for variable in self._variables()]

    @state.setter
    def state(self, arrays: Sequence[Array]) -> None:
        for variable, array in zip(self._variables(), arrays, strict=True):
            variable.assign(array)

    def _variables(self) -> list[Any]:
        return [*self.network.variables, *self._adam.variables, *self._muon.variables]

    def _descend(self, images: Any, inside: Any, drawn: Any, rate: Any) -> Any:
        with tf.GradientTape() as tape:
            logits = self.network(images, training=True)
            loss = loss_of(logits, inside, drawn, dice=self._preset.dice)
        of_kernels, of_others = tape.gradient(loss, (self._muon.kernels, self._others))
        self._muon.apply(of_kernels, rate)
        self._adam.learning_rate.assign(rate)
        self._adam.apply(of_others, self._others)
        return loss
