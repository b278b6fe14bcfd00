"""The two U-Nets, in Keras. Each maps scaled channels to one logit for each structure."""

from typing import Any

from atlaspress.conversion.segmentation.framework import keras, tf
from atlaspress.conversion.segmentation.presets import Preset

_DROPOUT = 0.2
_MOMENTUM = 0.9  # Keras's 0.99 would leave a short training with stale statistics
_PRIOR_LOGIT = -3.0  # structures are rare, and learning so would waste the first steps


class Doubling(keras.layers.Layer):  # type: ignore[misc]
    """Each pixel as four. Keras's own layer does this several times more slowly on a CPU."""

    def call(self, features: Any) -> Any:
        return tf.image.resize(features, tf.shape(features)[1:3] * 2, "nearest")


class FusedNormalisation(keras.layers.BatchNormalization):  # type: ignore[misc]
    """Batch normalisation by TensorFlow's single kernel, which saves a fifth of a step."""

    def call(self, features: Any, training: bool | None = None) -> Any:
        if not training:
            return super().call(features, training=False)
        normalised, *seen = tf.compat.v1.nn.fused_batch_norm(
            features, self.gamma, self.beta, epsilon=self.epsilon
        )
        for kept, new in zip((self.moving_mean, self.moving_variance), seen, strict=True):
            kept.assign(self.momentum * kept + (1 - self.momentum) * new)
        return normalised


class SecondOverFirst(keras.layers.Layer):  # type: ignore[misc]
    """The logit whose sigmoid equals the softmax of two features."""

    def call(self, features: Any) -> Any:
        return features[..., 1:] - features[..., :1]


def build_network(preset: Preset, channels: int, structures: int) -> Any:
    """A fresh network for images of any size that is a multiple of the preset's."""
    images = keras.Input((None, None, channels))
    if preset.name == "paper":
        return keras.Model(images, _paper(images, preset.widths))
    return keras.Model(images, _light(images, preset.widths, structures))


def _light(images: Any, widths: tuple[int, ...], structures: int) -> Any:
    """All its work is at half size or less; the head gives four pixels for each of its own.

    It is deepest where pixels are fewest, and narrows its features before it enlarges them.
    """
    features, skips = _unit(images, widths[0], size=4, stride=2), []
    for width in widths[1:]:
        skips.append(features)
        features = _unit(keras.layers.MaxPooling2D()(features), width)
    features = _unit(_unit(features, widths[-1]), widths[-1])
    for skip in reversed(skips):
        features = keras.layers.Add()([Doubling()(_unit(features, skip.shape[-1])), skip])
    prior = keras.initializers.Constant(_PRIOR_LOGIT)
    head = keras.layers.Conv2DTranspose(structures, 2, 2, bias_initializer=prior)
    return head(_unit(features, widths[0]))


def _unit(features: Any, width: int, size: int = 3, stride: int = 1) -> Any:
    features = keras.layers.Conv2D(width, size, stride, "same", use_bias=False)(features)
    return keras.layers.ReLU()(FusedNormalisation(momentum=_MOMENTUM)(features))


def _paper(images: Any, widths: tuple[int, ...]) -> Any:
    features, skips = images, []
    for width in widths[:-1]:
        skips.append(_paper_block(features, width))
        features = keras.layers.MaxPooling2D()(keras.layers.Dropout(_DROPOUT)(skips[-1]))
    features = _paper_block(features, widths[-1])
    for skip in reversed(skips):
        below = keras.layers.Conv2DTranspose(skip.shape[-1], 2, 2)(features)
        features = _paper_block(keras.layers.Concatenate()([skip, below]), skip.shape[-1])
    return SecondOverFirst()(keras.layers.Conv2D(2, 3, padding="same")(features))


def _paper_block(features: Any, width: int) -> Any:
    for _ in range(2):
        features = keras.layers.ReLU()(keras.layers.Conv2D(width, 3, padding="same")(features))
    return FusedNormalisation(momentum=_MOMENTUM)(features)
