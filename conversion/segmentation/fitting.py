"""From a plan to an ONNX graph: the part of training that needs TensorFlow."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from atlaspress.atlas.checksums import checksum
from atlaspress.conversion.fingerprints import fingerprint
from atlaspress.conversion.segmentation.crops import Cropper
from atlaspress.conversion.segmentation.framework import keras, use_devices
from atlaspress.conversion.segmentation.graphs import read_weights, write_graph
from atlaspress.conversion.segmentation.learner import Learner
from atlaspress.conversion.segmentation.networks import build_network
from atlaspress.conversion.segmentation.plans import Earlier, Plan
from atlaspress.conversion.segmentation.presets import Group
from atlaspress.conversion.segmentation.scores import Curves
from atlaspress.conversion.segmentation.trainer import Course, Trainer


def fit(
    plan: Plan,
    graph: Path,
    checkpoint: Path,
    *,
    seed: int,
    workers: int,
    say: Callable[[str], None] | None,
) -> Curves:
    """Train the plan's networks, from the checkpoint if there is one, and write their graph."""
    devices = use_devices(workers)
    keras.utils.set_random_seed(seed)
    courses = [_course(plan, group) for group in plan.groups]
    sections = [[(e.image, e.truth) for e in group] for group in (plan.training, plan.validation)]
    start = plan.earlier and checksum(plan.earlier.path)
    key = fingerprint(sections, plan.scaling, plan.preset, plan.groups, seed, start)
    trainer = Trainer(courses, plan.preset, seed, checkpoint, key)
    if say:
        counts = f"{len(plan.training)} training and {len(plan.validation)} validation sections"
        say(f"{plan.preset.steps} steps on {devices}, with {counts}.")
    trainer.resume(say or (lambda message: None))
    curves = trainer.run(quiet=say is None)
    write_graph(graph, [course.learner.network for course in courses], plan.groups)
    return curves


def _course(plan: Plan, group: Group) -> Course:
    network = build_network(plan.preset, plan.card.channels, len(group.structures))
    if plan.earlier:
        _inherit(network, group, plan.earlier)
    channels = [head.output for head in plan.card.structures if head.name in group.structures]
    training, validation = (
        Cropper(examples, channels, group.shrink, plan.scaling, plan.preset)
        for examples in (plan.training, plan.validation)
    )
    return Course(Learner(network, plan.preset), group.structures, training, validation)


def _inherit(network: Any, group: Group, earlier: Earlier) -> None:
    """Start from the earlier network with these structures. A new one keeps its fresh head."""
    for index, old in enumerate(earlier.lineage.groups):
        shared = [name for name in group.structures if name in old.structures]
        if not shared or old.shrink != group.shrink:
            continue
        *body, kernel, bias = read_weights(earlier.path, index)
        if old.structures != group.structures:
            now, before = ([g.structures.index(name) for name in shared] for g in (group, old))
            fresh_kernel, fresh_bias = map(np.array, network.get_weights()[-2:])
            fresh_kernel[:, :, now], fresh_bias[now] = kernel[:, :, before], bias[before]
            kernel, bias = fresh_kernel, fresh_bias
        network.set_weights([*body, kernel, bias])
