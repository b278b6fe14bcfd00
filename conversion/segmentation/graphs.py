"""Trained networks as one ONNX graph, and their weights back out of it.

The graph is written layer by layer, not by tf2onnx, for two reasons. Its weights stay as Keras had
them, so the one file is enough to train further. And its enlargements have constant scales,
without which ONNX Runtime leaves its fast memory layout at every level.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from atlaspress.atlas.geometry import Array
from atlaspress.conversion.segmentation.presets import Group

_OPSET, _IR_VERSION = 17, 8
_KERNEL_TO_ONNX, _KERNEL_TO_KERAS = (3, 2, 0, 1), (2, 3, 1, 0)
_WEIGHT = "weight"


def write_graph(path: Path, networks: Sequence[Any], groups: Sequence[Group]) -> None:
    """Write NCHW images → the probabilities of every group's structures, group after group."""
    graph, logits = _Graph(), []
    for index, (network, group) in enumerate(zip(networks, groups, strict=True)):
        source, window = "images", [group.shrink] * 2
        if group.shrink > 1:
            source = graph.add("AveragePool", [source], kernel_shape=window, strides=window)
        answer = graph.add_network(network, source, f"{_WEIGHT}.{index}")
        logits.append(graph.enlarge(answer, group.shrink, "linear") if group.shrink > 1 else answer)
    joined = graph.add("Concat", logits, axis=1) if len(logits) > 1 else logits[0]
    graph.nodes.append(helper.make_node("Sigmoid", [joined], ["probabilities"]))

    def images(name: str, channels: int) -> list[onnx.ValueInfoProto]:
        shape: list[int | str] = ["batch", channels, "height", "width"]
        return [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape)]

    whole = helper.make_graph(
        graph.nodes,
        "segmenter",
        images("images", networks[0].input_shape[-1]),
        images("probabilities", sum(len(group.structures) for group in groups)),
        graph.constants,
    )
    opsets = [helper.make_opsetid("", _OPSET)]
    onnx.save(helper.make_model(whole, opset_imports=opsets, ir_version=_IR_VERSION), path)


def read_weights(path: Path, index: int) -> list[Array]:
    """The weights of one group's network, as Keras's `set_weights` takes them."""
    stored = onnx.load(path).graph.initializer
    arrays = (numpy_helper.to_array(t) for t in stored if t.name.startswith(f"{_WEIGHT}.{index}."))
    return [array.transpose(_KERNEL_TO_KERAS) if array.ndim == 4 else array for array in arrays]


class _Graph:
    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []

    def add(self, operator: str, inputs: Sequence[str], **attributes: Any) -> str:
        name = f"{operator}.{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, inputs, [name], **attributes))
        return name

    def constant(self, values: Array, prefix: str = "constant") -> str:
        name = f"{prefix}.{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(values, name))
        return name

    def enlarge(self, source: str, factor: int, mode: str) -> str:
        scales = self.constant(np.array([1, 1, factor, factor], np.float32))
        nearest = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
        return self.add(
            "Resize", [source, "", scales], mode=mode, **nearest if mode == "nearest" else {}
        )

    def add_network(self, network: Any, source: str, prefix: str) -> str:
        names = {network.inputs[0].name: source}
        for layer in network.layers[1:]:
            tensors = layer.input if isinstance(layer.input, list) else [layer.input]
            inputs = [names[tensor.name] for tensor in tensors]
            for weight in layer.get_weights():
                ordered = weight.transpose(_KERNEL_TO_ONNX) if weight.ndim == 4 else weight
                inputs.append(self.constant(ordered, prefix))
            names[layer.output.name] = self._add_layer(layer, inputs)
        return names[network.outputs[0].name]

    def _add_layer(self, layer: Any, inputs: list[str]) -> str:
        match type(layer).__name__:
            case "Conv2D":
                padding = (layer.kernel_size[0] - layer.strides[0]) // 2
                return self.add("Conv", inputs, strides=layer.strides, pads=[padding] * 4)
            case "Conv2DTranspose":
                return self.add("ConvTranspose", inputs, strides=layer.strides)
            case "FusedNormalisation":
                return self.add("BatchNormalization", inputs, epsilon=layer.epsilon)
            case "MaxPooling2D":
                return self.add("MaxPool", inputs, kernel_shape=(2, 2), strides=(2, 2))
            case "Concatenate":
                return self.add("Concat", inputs, axis=1)
            case "Doubling":
                return self.enlarge(inputs[0], 2, "nearest")
            case "SecondOverFirst":
                first, second = (self.constant(np.array([index])) for index in (0, 1))
                picked = [self.add("Gather", [*inputs, which], axis=1) for which in (second, first)]
                return self.add("Sub", picked)
            case kind:
                return self.add({"ReLU": "Relu", "Add": "Add", "Dropout": "Identity"}[kind], inputs)
