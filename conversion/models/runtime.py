"""ONNX Runtime, with its telemetry off and on a GPU where there is one."""

import os
from pathlib import Path
from typing import Any

import numpy as np

from atlaspress.atlas.errors import AtlaspressError, InputError
from atlaspress.atlas.geometry import Array

# TensorFloat-32 would round differently from one tile size to the next, and a search for the
# fastest convolution would be repeated for each.
_CUDA = ("CUDAExecutionProvider", {"use_tf32": "0", "cudnn_conv_algo_search": "HEURISTIC"})
_CPU = "CPUExecutionProvider"
_FATAL_ONLY = 4  # errors reach us as exceptions


class Network:
    """A loaded network that maps `(rows, columns, channels)` arrays. Threads may share it."""

    def __init__(self, path: Path, layout: str, *, gpu: bool = True) -> None:
        self.path = path
        self._planar = layout == "NCHW"
        self._session = open_session(path, gpu=gpu)
        self._input, shape = image_input(path, self._session)
        self._output = self._session.get_outputs()[0].name
        channels, *sides = shape[1:] if self._planar else (shape[3], *shape[1:3])
        if any(isinstance(side, int) for side in sides):
            raise InputError(
                f"{path} takes only images of {sides[1]} × {sides[0]} pixels, so it cannot run on "
                "whole sections without seams. Export it with a free height and width."
            )
        self.channels: int | None = channels if isinstance(channels, int) else None

    def feed(self, pixels: Array) -> dict[str, Array]:
        """Pixels as a session of this network takes them."""
        ordered = pixels.transpose(2, 0, 1) if self._planar else pixels
        return {self._input: np.ascontiguousarray(ordered, np.float32)[None]}

    def __call__(self, pixels: Array) -> Array:
        feed = self.feed(pixels)
        try:
            answer: Array = self._session.run([self._output], feed)[0][0]
        except Exception as error:  # ONNX Runtime's errors share no narrower base
            raise AtlaspressError(
                f"{self.path} failed on {pixels.shape[1]} × {pixels.shape[0]} pixels: {error}"
            ) from error
        if answer.ndim == 2:
            return answer[..., None]
        return answer.transpose(1, 2, 0) if self._planar and answer.ndim == 3 else answer


def open_session(
    path: Path, *, gpu: bool = False, optimise: bool = True, profile: Path | None = None
) -> Any:
    """An inference session that uses one thread a call: tiles are the parallelism."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    if not path.is_file():
        raise InputError(f"There is no model at {path}. Check the path.")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = _FATAL_ONLY
    options.enable_mem_pattern = False  # it would keep a block for every size of tile
    if profile:
        options.enable_profiling, options.profile_file_prefix = True, str(profile)
    if not optimise:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    providers: list[object] = [_CPU]
    if gpu and _CUDA[0] in onnxruntime.get_available_providers():
        onnxruntime.preload_dlls()  # finds the CUDA libraries that pip installed
        providers.insert(0, _CUDA)
    try:
        return onnxruntime.InferenceSession(path, options, providers=providers)
    except Exception as error:  # as above
        raise InputError(
            f"{path} is not an ONNX model that can be run. Copy or export it again; a Keras "
            f"model goes through atlaspress import-model. ONNX Runtime says: {error}"
        ) from error


def image_input(path: Path, session: Any) -> tuple[str, list[int | str | None]]:
    """The name and the declared shape of a session's input, which must be a batch of images."""
    inputs = session.get_inputs()
    if len(inputs) != 1 or inputs[0].type != "tensor(float)" or len(inputs[0].shape) != 4:
        found = ", ".join(f"{entry.type} {entry.shape}" for entry in inputs)
        raise InputError(
            f"{path} takes {found}. Export it with one input: a float32 batch of 2D images."
        )
    return inputs[0].name, inputs[0].shape


def read_metadata(path: Path) -> dict[str, str]:
    """The keys and values that an ONNX file carries."""
    return dict(open_session(path, optimise=False).get_modelmeta().custom_metadata_map)
