"""Turning a user's own Keras model into ONNX, and checking that both give the same answers."""

import contextlib
import io
from pathlib import Path
from typing import Any

import numpy as np

from atlaspress.atlas.errors import InputError
from atlaspress.conversion.models.runtime import Network
from atlaspress.conversion.segmentation.framework import keras, tf

_TOLERANCE = 1e-4
_TRIAL_SIDE = 256


def convert_keras(source: Path, target: Path) -> float:
    """Write an NHWC graph of free height and width, and give its largest difference from Keras."""
    import tf2onnx

    model = _load(source)
    _, rows, columns, channels = model.input_shape
    signature = [tf.TensorSpec((None, None, None, channels), tf.float32, name="images")]
    try:
        free = _of_any_size(model) if rows or columns else model
        infer = tf.function(lambda images: free(images, training=False), autograph=False)
        with contextlib.redirect_stdout(io.StringIO()):
            tf2onnx.convert.from_function(infer, signature, opset=17, output_path=str(target))
    except Exception as error:  # any layer may object, each in its own way
        raise InputError(
            f"{source} cannot be converted for images of any size. Build it from convolutions, "
            f"pooling and enlargement only. The converter says: {error}"
        ) from error
    shape = (1, rows or _TRIAL_SIDE, columns or _TRIAL_SIDE, channels)
    trial = np.random.default_rng(0).random(shape, np.float32)
    expected = np.atleast_3d(np.asarray(model(trial, training=False))[0])
    found = Network(target, "NHWC", gpu=False)(trial[0])
    difference = float(np.abs(found - expected).max()) if found.shape == expected.shape else np.inf
    if not difference <= _TOLERANCE * max(1, np.abs(expected).max()):
        raise InputError(
            f"Converted to ONNX, {source} gives answers that differ from its own by "
            f"{difference:.2g}. Remove layers that are random or that use half precision."
        )
    return difference


def _load(source: Path) -> Any:
    try:
        model = keras.saving.load_model(source, compile=False, safe_mode=True)
    except Exception as error:  # as above
        raise InputError(
            f"{source} cannot be loaded as a whole Keras model. Save it with model.save(), not as "
            "weights alone, and with no Lambda or custom layer; or export it to ONNX yourself and "
            f"import that. Keras says: {str(error).partition(chr(10))[0][:300]}"
        ) from error
    shapes = [tensor.shape for tensor in (*model.inputs, *model.outputs)]
    if len(shapes) != 2 or len(shapes[0]) != 4 or shapes[0][3] is None:
        raise InputError(
            f"{source} has inputs and outputs of {shapes}. It must take one batch of 2D images, "
            "channels last, and give one."
        )
    return model


def _of_any_size(model: Any) -> Any:
    """The same layers and weights, behind an input of free height and width."""
    images = keras.Input((None, None, model.input_shape[-1]))
    free = keras.models.clone_model(model, input_tensors=images)
    free.set_weights(model.get_weights())
    return free
