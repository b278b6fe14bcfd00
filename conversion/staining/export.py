"""A generator as one ONNX file with its card, and the import of the authors' checkpoints."""

import pickle
import warnings
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import JsonValue

from atlaspress.atlas.errors import InputError, require_extra
from atlaspress.atlas.units import parse_length
from atlaspress.conversion.models.card import Card, StainPreparation, replacing_model, write_card
from atlaspress.conversion.models.suitability import PixelSize
from atlaspress.conversion.staining.preparation import Preparation

if TYPE_CHECKING:
    from atlaspress.conversion.staining.generators import Generator

_OPSET = 17
_LARGEST_CHECKPOINT = 1_000_000_000


def write_model(
    path: Path,
    generator: "Generator",
    preparation: Preparation,
    pixel_size_nm: PixelSize | None,
    background: tuple[int, ...],
    training: dict[str, JsonValue],
) -> None:
    """Write the network with its card."""
    import torch

    card = Card(
        kind="stain",
        channels=1,
        normalisation=StainPreparation(options=preparation.model_dump(mode="json")),
        pixel_size_nm=pixel_size_nm,
        halo=generator.halo,
        size_multiple=generator.multiple,
        tile=generator.tile,
        background=background,
        training=training,
    )
    sides = {2: "rows", 3: "columns"}
    with warnings.catch_warnings():
        # The tracing exporter is deprecated, but its successor needs another package and is slow.
        warnings.simplefilter("ignore")
        torch.onnx.export(
            generator.cpu().eval(),
            (torch.zeros(1, 1, 64, 64),),
            path,
            input_names=["map"],
            output_names=["stain"],
            dynamic_axes={"map": sides, "stain": sides},
            opset_version=_OPSET,
            dynamo=False,
        )
    write_card(path, card)


def import_stain(
    checkpoint: Path | str,
    output: Path | str,
    *,
    pixel_size: str = "12 um",
    repair_vessels: bool = True,
) -> Path:
    """Convert a generator of Cheng et al. (`*_net_G.pth`) to a model with their preparation."""
    require_extra("stain", "torch", "Importing a stain")
    path, size = Path(output), parse_length(pixel_size)
    preparation = Preparation(repair_vessels=repair_vessels)
    record: dict[str, JsonValue] = {"imported": Path(checkpoint).name}
    with replacing_model(path) as unfinished:
        generator = _load(Path(checkpoint))
        write_model(unfinished, generator, preparation, (size, size), (255, 255, 255), record)
    return path


def _load(checkpoint: Path) -> "Generator":
    import torch

    from atlaspress.conversion.staining.generators import PublishedGenerator

    if not checkpoint.is_file() or checkpoint.stat().st_size > _LARGEST_CHECKPOINT:
        raise InputError(f"{checkpoint} is not a file of under 1 GB. Name a *_net_G.pth.")
    try:
        saved = torch.load(checkpoint, map_location="cpu", weights_only=True)
        # The filters for halving and doubling are constants, which the network makes itself.
        weights = {k.removeprefix("module."): v for k, v in saved.items() if k[-5:] != ".filt"}
        found = {key: tuple(tensor.shape) for key, tensor in weights.items()}
    except (
        pickle.UnpicklingError,
        EOFError,
        RuntimeError,
        OSError,
        LookupError,
        ValueError,
        TypeError,
        AttributeError,
    ):
        raise InputError(
            f"{checkpoint} is damaged, or holds more than plain weights, and code in it is never "
            "run. Save it with torch.save(generator.state_dict(), path)."
        ) from None
    generator = PublishedGenerator()
    wanted = {key: tuple(tensor.shape) for key, tensor in generator.state_dict().items()}
    for key in (key for key in (*wanted, *found) if wanted.get(key) != found.get(key)):
        raise InputError(
            f"{checkpoint} is not the published generator: '{key}' is {found.get(key, 'missing')} "
            f"and should be {wanted.get(key, 'absent')}. Give the *_net_G.pth of their CUT models."
        )
    if not all(tensor.isfinite().all() for tensor in weights.values()):
        raise InputError(f"{checkpoint} holds weights that are not numbers. Take an earlier one.")
    generator.load_state_dict(weights)
    return generator
