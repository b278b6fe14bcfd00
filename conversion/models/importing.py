"""Giving a card to a model that was trained elsewhere."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np

from atlaspress.atlas.errors import AtlaspressError, InputError, require_extra
from atlaspress.atlas.geometry import Array
from atlaspress.atlas.units import parse_length
from atlaspress.conversion.models.card import Card, Head, Scaling, replacing_model, write_card
from atlaspress.conversion.models.names import check_distinct, check_structure_name
from atlaspress.conversion.models.runtime import Network, image_input, open_session
from atlaspress.conversion.models.seams import measure_reach, round_up, trial_image

_KERAS_SUFFIXES = (".keras", ".h5", ".hdf5")
_BACKGROUND = "background"


@dataclass(frozen=True)
class ImportedModel:
    """The card that was written, and for a Keras model the most that ONNX differs from it."""

    card: Card
    difference: float | None


def import_model(
    source: Path | str,
    output: Path | str,
    *,
    divide_by: Sequence[float],
    subtract: Sequence[float] = (0,),
    structures: Sequence[str] = (),
    stain: bool = False,
    threshold: float = 0.5,
    pixel_size: str | None = None,
) -> ImportedModel:
    """Write a copy of an ONNX or Keras model with a card. Its halo is measured.

    The network was trained on `(value - subtract) / divide_by`, each being one number or one for
    each channel. `structures` names its outputs in order; one called "background" is left out.
    """
    source, output = Path(source), Path(output)
    _check_request(source, structures, stain, threshold)
    size = (parse_length(pixel_size),) * 2 if pixel_size else None
    with replacing_model(output) as unfinished:
        try:
            difference = _convert(source, unfinished)
            layout, channels = _layout(unfinished)
            halo, multiple = measure_reach(unfinished, layout, channels)
            side = round_up(128, multiple)
            answer = Network(unfinished, layout, gpu=False)(trial_image(side, side, channels))
        except AtlaspressError as error:
            raise InputError(str(error).replace(str(unfinished), str(source))) from error
        heads = () if stain else _heads(source, structures, answer, threshold)
        if stain and (answer.shape[2] not in (1, 3) or not -0.5 < np.median(answer) < 1.5):
            raise InputError(f"{source} is no stain: it must give grey or RGB values from 0 to 1.")
        card = Card(
            kind="stain" if stain else "segmenter",
            channels=channels,
            normalisation=_scaling(subtract, divide_by, channels),
            pixel_size_nm=size,
            halo=halo,
            size_multiple=multiple,
            tile=512,  # such networks are mostly wide at full size
            layout=layout,
            logits=not stain and not _are_probabilities(answer),
            structures=heads,
            background=(255,) * (answer.shape[2] if stain else 3),
        )
        write_card(unfinished, card)
    return ImportedModel(card, difference)


def _check_request(source: Path, structures: Sequence[str], stain: bool, threshold: float) -> None:
    if not source.is_file():
        raise InputError(f"There is no model at {source}. Check the path.")
    if stain == any(name.lower() != _BACKGROUND for name in structures):
        raise InputError(f"Say what {source} makes: --structure NAME for each output, or --stain.")
    if not 0 < threshold < 1:
        raise InputError(f"The threshold is {threshold}. Give one between 0 and 1.")
    check_distinct([check_structure_name(name) for name in structures])


def _convert(source: Path, target: Path) -> float | None:
    if source.suffix.lower() in _KERAS_SUFFIXES:
        require_extra("segment", "tf2onnx", "Importing a Keras model")
        from atlaspress.conversion.segmentation.keras_models import convert_keras

        return convert_keras(source, target)
    import onnx

    open_session(source, optimise=False)  # explains a file that is no model
    onnx.save(onnx.load(source), target)  # takes in weights that lie in a file beside it
    return None


def _layout(path: Path) -> tuple[Literal["NCHW", "NHWC"], int]:
    """Where the channels are, and how many: theirs is the smallest fixed size."""
    _, shape = image_input(path, open_session(path, optimise=False))
    first, last = (size if isinstance(size, int) else np.inf for size in (shape[1], shape[3]))
    if first == last == np.inf:
        raise InputError(f"{path} takes {shape}. Export it with a fixed number of channels.")
    return ("NCHW", int(first)) if first <= last else ("NHWC", int(last))


def _are_probabilities(answer: Array) -> bool:
    return bool(answer.min() >= -1e-5 and answer.max() <= 1 + 1e-5)


def _heads(source: Path, names: Sequence[str], answer: Array, threshold: float) -> tuple[Head, ...]:
    outputs = answer.shape[2]
    if len(names) != outputs:
        raise InputError(
            f"{source} has {outputs} outputs, but {len(names)} are named. Give --structure for "
            f"each in order, and call one that is no structure '{_BACKGROUND}'."
        )
    if not _are_probabilities(answer) and _BACKGROUND in map(str.lower, names):
        raise InputError(f"{source} gives scores of rival classes. Export it with its softmax.")
    return tuple(
        Head(name=name, output=index, threshold=threshold)
        for index, name in enumerate(names)
        if name.lower() != _BACKGROUND
    )


def _scaling(subtract: Sequence[float], divide_by: Sequence[float], channels: int) -> Scaling:
    if not {len(subtract), len(divide_by)} <= {1, channels}:
        raise InputError(f"Give --subtract and --divide-by once, or for all {channels} channels.")
    offset, scale = (np.broadcast_to(values, channels) for values in (subtract, divide_by))
    if not (np.isfinite([offset, scale]).all() and (scale > 0).all()):
        raise InputError(f"Cannot divide by {list(divide_by)}. Give finite numbers above zero.")
    # Dividing by a type's largest value is the one case that tells the images' scale for certain.
    dtype = {255: "uint8", 65535: "uint16"}.get(scale.max())
    return Scaling(offset=offset.tolist(), scale=scale.tolist(), dtype=dtype)
