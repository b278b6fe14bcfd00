"""Everything about a training that can be settled, or found wrong, before TensorFlow is loaded."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO, Any

import numpy as np

from atlaspress.atlas.errors import InputError, suggestion
from atlaspress.atlas.units import format_length
from atlaspress.conversion.models.card import Card, Head, Scaling, read_card
from atlaspress.conversion.models.resampling import resampled, scaled_shape
from atlaspress.conversion.models.scans import Scan
from atlaspress.conversion.models.suitability import (
    PixelSize,
    check_channels,
    check_values,
    shrink_for,
)
from atlaspress.conversion.progress import progress
from atlaspress.conversion.segmentation.blocks import BlockStore
from atlaspress.conversion.segmentation.examples import (
    Example,
    choose_validation,
    measure_scaling,
    survey,
)
from atlaspress.conversion.segmentation.lineage import Lineage, read_lineage
from atlaspress.conversion.segmentation.presets import (
    COARSE_FACTORS,
    PRESETS,
    Group,
    Preset,
    group_structures,
)
from atlaspress.conversion.segmentation.truth import Drawing, truth_of

Drawings = Mapping[str, Mapping[str, Drawing]]


@dataclass(frozen=True)
class Earlier:
    """The model that a training goes on from."""

    path: Path
    card: Card
    lineage: Lineage

    @classmethod
    def read(cls, path: Path) -> "Earlier":
        card = read_card(path)
        return cls(path, card, read_lineage(path, card))


@dataclass(frozen=True)
class Plan:
    """The networks to train, and what from. Truth has its channels in the card's order."""

    card: Card
    scaling: Scaling
    preset: Preset
    groups: list[Group]
    training: list[Example]
    validation: list[Example]
    earlier: Earlier | None


def choose_preset(name: str | None, earlier: Earlier | None, **changes: int | None) -> Preset:
    """A preset, with its steps, batch or crop changed where one is given."""
    name = name or (earlier.lineage.preset if earlier else "default")
    if name not in PRESETS:
        raise InputError(f"There is no preset '{name}'. {suggestion(name, PRESETS)}")
    if earlier and name != earlier.lineage.preset:
        raise InputError(
            f"{earlier.path} has the {earlier.lineage.preset} preset. Leave out --preset."
        )
    given: dict[str, Any] = {key: value for key, value in changes.items() if value is not None}
    preset = replace(PRESETS[name], **given)
    steps, batch, crop = preset.steps, preset.batch, preset.crop
    if min(steps, batch) < 1 or crop < 2 * preset.size_multiple or crop % preset.size_multiple:
        raise InputError(
            f"Cannot train {steps} steps of {batch} crops of {crop} pixels. Give at least one step "
            f"and one crop, whose side is a multiple of {preset.size_multiple} above that."
        )
    return preset


def choose_groups(
    names: Sequence[str], coarse: Mapping[str, int], preset: Preset, earlier: Earlier | None
) -> list[Group]:
    """The networks for these structures. Each keeps its earlier scale unless it is given one."""
    for name, factor in coarse.items():
        if name not in names:
            raise InputError(f"No structure is called '{name}'. {suggestion(name, names)}")
        if factor not in COARSE_FACTORS:
            raise InputError(f"'{name}' cannot be {factor} times coarser. Use 2, 4 or 8.")
    before = {n: g.shrink for g in earlier.lineage.groups for n in g.structures} if earlier else {}
    if earlier and (lost := [name for name in before if name not in names]):
        raise InputError(
            f"{earlier.path} finds '{lost[0]}', but no masks of it were given, so it would be "
            "forgotten. Give the earlier masks as well as the new ones: --masks repeats."
        )
    return group_structures(names, before | dict(coarse), preset)


def make_plan(
    scans: Sequence[Scan],
    drawings: Drawings,
    groups: list[Group],
    preset: Preset,
    earlier: Earlier | None,
    validation: Sequence[str],
    scratch: IO[bytes],
    say: Callable[[str], None] | None,
) -> Plan:
    """Read the drawn `scans` into `scratch`, split them, and settle the model's card."""
    names = [name for group in groups for name in group.structures]
    card = earlier.card if earlier else _first_card(scans, names)
    path = earlier.path if earlier else Path("The first section's model")
    _check_alike(scans, earlier)
    store = BlockStore(scratch, max(len(names), card.channels * scans[0].section.dtype.itemsize))
    examples = []
    with progress("Reading the drawn sections", len(scans), quiet=say is None) as advance:
        for scan in scans:
            shrink = shrink_for(path, card, scan.pixel_size_nm, scan.section.origin)
            shape = scaled_shape(scan.section, shrink)
            truth = truth_of([drawings[name].get(scan.name) for name in names], scan, shape)
            image = store.copy(resampled(scan.section, shape))
            examples.append(survey(scan.name, image, store.copy(truth)))
            advance()
    training, held_out = _split(examples, names, validation, earlier)
    if earlier and (warning := check_values(path, card, [e.image for e in examples])) and say:
        say(warning)
    scaling = measure_scaling(training, z_score=preset.z_score)
    if earlier and isinstance(kept := card.normalisation, Scaling):
        scaling = scaling.model_copy(update={"offset": kept.offset, "scale": kept.scale})
    known, coarsest = {head.name: head for head in card.structures}, max(g.shrink for g in groups)
    heads = tuple(
        known.get(name, Head(name=name, output=0)).model_copy(
            update={"output": index, "threshold": 0.5}
        )
        for index, name in enumerate(names)
    )
    reach = {
        # A coarse answer is enlarged linearly, which looks one of its pixels further.
        "halo": preset.halo * coarsest + (coarsest if coarsest > 1 else 0),
        "size_multiple": preset.size_multiple * coarsest,
    }
    card = card.model_copy(update={"normalisation": scaling, "structures": heads} | reach)
    return Plan(card, scaling, preset, groups, training, held_out, earlier)


def _first_card(scans: Sequence[Scan], names: Sequence[str]) -> Card:
    """A card with the channels and the pixel size of the scans; the rest is yet to be measured."""
    channels = scans[0].section.shape[2]
    return Card(
        kind="segmenter",
        channels=channels,
        channel_names=scans[0].channel_names,
        normalisation=Scaling(offset=(0.0,) * channels, scale=(1.0,) * channels),
        pixel_size_nm=_usual_pixel_size(scans),
        halo=0,
        structures=tuple(Head(name=name, output=index) for index, name in enumerate(names)),
    )


def _usual_pixel_size(scans: Sequence[Scan]) -> PixelSize | None:
    sizes = sorted(scan.pixel_size_nm for scan in scans if scan.pixel_size_nm)
    if not sizes:
        return None
    usual = sizes[len(sizes) // 2]
    for scan in scans:
        size = scan.pixel_size_nm
        if size is None or not 0.25 <= size[0] / usual[0] <= 4:
            stated = f"pixels of {format_length(size[0])}" if size else "no pixel size"
            raise InputError(
                f"{scan.files[0]} states {stated}, but others have {format_length(usual[0])}. "
                "If all are alike, give --pixel-size; otherwise leave it out of the training."
            )
    return usual


def _check_alike(scans: Sequence[Scan], earlier: Earlier | None) -> None:
    first = scans[0].section
    for section in (scan.section for scan in scans):
        if (section.shape[2], section.dtype) != (first.shape[2], first.dtype):
            raise InputError(
                f"{section.origin} has {section.shape[2]} channels of {section.dtype}, but "
                f"{first.origin} has {first.shape[2]} of {first.dtype}. Save them all alike."
            )
    if earlier:
        names = scans[0].channel_names
        check_channels(earlier.path, earlier.card, names, first.shape[2], first.origin)


def _split(
    examples: Sequence[Example],
    names: Sequence[str],
    chosen: Sequence[str],
    earlier: Earlier | None,
) -> tuple[list[Example], list[Example]]:
    areas = np.sum([example.areas for example in examples], axis=0)
    if empty := [name for name, area in zip(names, areas, strict=True) if not area]:
        raise InputError(
            f"Every mask of '{empty[0]}' is empty, so there is nothing to learn it from. Draw it "
            "on at least one section, with zero for the background, or remove its masks."
        )
    drawn = [example.name for example in examples]
    held = {name if name in drawn else Path(name).stem for name in chosen}
    if unknown := sorted(held - set(drawn)):
        raise InputError(
            f"No drawn section is called '{unknown[0]}'. {suggestion(unknown[0], drawn)}"
        )
    if not held:
        before = (earlier.lineage.held_out, earlier.lineage.learnt) if earlier else ((), ())
        held = choose_validation(examples, *before)
    training = [example for example in examples if example.name not in held]
    for index, name in enumerate(names):
        if not any(example.areas[index] for example in training):
            raise InputError(f"'{name}' lies only on validation sections. Hold out other ones.")
    return training, [example for example in examples if example.name in held]
