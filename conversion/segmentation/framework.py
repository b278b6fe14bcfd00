"""TensorFlow and Keras, imported quietly and on the right back end."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

__all__ = ["keras", "tf", "use_devices"]

os.environ["KERAS_BACKEND"] = "tensorflow"
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")
os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")  # ONNX Runtime needs the GPU afterwards


@contextmanager
def _silence() -> Iterator[None]:
    """TensorFlow's libraries write banners as they load, whatever the log level."""
    kept = os.dup(2)
    try:
        with Path(os.devnull).open("wb") as nowhere:
            os.dup2(nowhere.fileno(), 2)
        yield
    finally:
        os.dup2(kept, 2)
        os.close(kept)


with _silence():
    import keras
    import tensorflow as tf


def use_devices(cores: int) -> str:
    """Keep TensorFlow to so many cores, and say what it will compute on."""
    with suppress(RuntimeError):  # its pools are fixed once a process has used it
        tf.config.threading.set_intra_op_parallelism_threads(cores)
        tf.config.threading.set_inter_op_parallelism_threads(min(cores, 2))
    if tf.config.list_physical_devices("GPU"):
        return "the GPU"
    unused = " (docs/segmentation.md says how to use the GPU)" if shutil.which("nvidia-smi") else ""
    return f"{cores} core{'s' * (cores > 1)}{unused}"
