"""Small ONNX models with known answers, for testing whatever runs them."""

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

from atlaspress.conversion.models.card import Card, Head, Scaling, write_card

UNET_HALO, UNET_MULTIPLE = 12, 4


def write_network(path, nodes, weights, channels, sides=("height", "width")):
    """A graph from "x" to "y", with no card."""
    graph = helper.make_graph(
        nodes,
        "test",
        [helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, [1, channels, *sides])],
        [helper.make_tensor_value_info("y", onnx.TensorProto.FLOAT, None)],
        [numpy_helper.from_array(np.asarray(w, np.float32), name) for name, w in weights.items()],
    )
    opsets = [helper.make_opsetid("", 17)]
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=8), path)
    return path


def give_card(path, channels=1, structures=("bright",), **fields):
    """A card that divides by 255. With no structures it is a stain's."""
    plain = {
        "kind": "segmenter" if structures else "stain",
        "channels": channels,
        "normalisation": Scaling(offset=[0] * channels, scale=[255] * channels),
        "halo": 0,
        "tile": 256,
        "structures": [Head(name=name, output=index) for index, name in enumerate(structures)],
    }
    write_card(path, Card(**plain | fields))
    return path


def write_identity(path, structures=("bright",), **fields):
    """A segmenter whose each structure is where its own channel exceeds 127.5."""
    write_network(path, [helper.make_node("Identity", ["x"], ["y"])], {}, len(structures))
    return give_card(path, len(structures), structures, **fields)


def write_unet(path, channels=1, outputs=3, *, instance_norm=False):
    """A random U-Net with no card, that pools by four and sees nine pixels beyond a tile."""
    random, node = np.random.default_rng(1), helper.make_node
    weights = {
        "w1": random.normal(0, 0.5, (4, channels, 3, 3)),
        "w2": random.normal(0, 0.2, (4, 4, 5, 5)),
        "w3": random.normal(0, 0.5, (outputs, 4, 1, 1)),
        "scales": [1, 1, 4, 4],
    }
    norm = node("Identity", ["a"], ["b"])
    if instance_norm:
        weights |= {"ones": np.ones(4), "zeros": np.zeros(4)}
        norm = node("InstanceNormalization", ["a", "ones", "zeros"], ["b"])
    nodes = [
        node("Conv", ["x", "w1"], ["a"], pads=[1] * 4),
        norm,
        node("MaxPool", ["b"], ["c"], kernel_shape=[4, 4], strides=[4, 4]),
        node("Conv", ["c", "w2"], ["d"], pads=[2] * 4),
        node("Resize", ["d", "", "scales"], ["e"], mode="nearest"),
        node("Add", ["b", "e"], ["f"]),
        node("Conv", ["f", "w3"], ["g"]),
        node("Sigmoid", ["g"], ["y"]),
    ]
    return write_network(path, nodes, weights, channels)


def run_whole(path, pixels):
    """ONNX Runtime's own answer for `(rows, columns, channels)` values, untiled."""
    session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    batch = pixels.transpose(2, 0, 1)[None].astype(np.float32)
    return session.run(None, {session.get_inputs()[0].name: batch})[0][0].transpose(1, 2, 0)
