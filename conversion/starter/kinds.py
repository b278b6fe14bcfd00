"""Telling labels from images, and which table names a layer's ids."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from atlaspress.atlas.errors import InputError
from atlaspress.atlas.geometry import Array
from atlaspress.conversion.sections import Section
from atlaspress.conversion.series.contents import Contents
from atlaspress.conversion.series.ids import flat_share
from atlaspress.conversion.series.values import Painted, Rescaled, middle_of
from atlaspress.conversion.tables.structures import read_structures

LABEL_WORDS = re.compile(r"mask|label|annot|parcel|aseg|aparc|atlas|(?<![a-z])(seg|roi)", re.I)
_PLANES = 9


def sample(contents: Contents) -> list[Array]:
    """The middles of a few planes, with a palette's indices rather than its colours."""
    sections = list(contents.sections.values())
    ranks = np.unique(np.linspace(0, len(sections) - 1, _PLANES + 2)[1:-1].round().astype(int))
    large = np.prod(sections[0].shape) > 16_000_000  # each may have to be unpacked first
    return [_middle(sections[rank]) for rank in (ranks[len(ranks) // 2 :][:1] if large else ranks)]


def looks_like_labels(contents: Contents, pixels: Sequence[Array]) -> bool:
    """Whether the values are ids: whole numbers that are the same across whole patches."""
    if contents.stack.labels or contents.stack.lossy:
        return contents.stack.labels
    hinted, channels = is_hinted(contents), pixels[0].shape[2] - contents.stack.alpha
    if channels > 1 and not contents.stack.rgb:
        return False
    planes = [plane[..., :channels].sum(axis=2, dtype=float) for plane in pixels]
    values, counts = np.unique(np.concatenate([p.ravel() for p in planes]), return_counts=True)
    if values[0] < 0 or (values != np.floor(values)).any():
        return hinted and len(values) <= 64  # so that the build names the value that is no id
    if len(values) <= 2:
        return hinted or (len(values) == 2 and values[0] == 0) or values[-1] == 0
    if channels > 1 and not hinted:
        return False
    flat = flat_share(planes, lambda plane: plane != values[counts.argmax()])
    steps = np.concatenate([np.abs(np.diff(plane[:-1])).ravel() for plane in planes])
    steps = steps[steps > 0]
    shaded = len(values) > 16 and np.count_nonzero(steps <= 2) > 0.8 * len(steps)
    return bool(flat > 0.15 if hinted else flat > 0.4 and not shaded and values[0] == 0)


def is_hinted(contents: Contents) -> bool:
    """Whether a layer's files, or their folder, are called as labels are."""
    folder = contents.path.parent.name if contents.numbered and not contents.path.is_dir() else ""
    names = f"{folder} {contents.path.name} {Path(contents.stack.planes[0].origin).name}"
    return LABEL_WORDS.search(" ".join([names, *contents.stack.channel_names])) is not None


def best_table(
    source: Path, pixels: Sequence[Array], tables: Sequence[Path], named: Sequence[Path]
) -> Path | None:
    """The table that names most of the sampled ids; among equals, the one that tells most."""
    ids = {int(id_) for plane in pixels for id_ in np.unique(plane[np.isfinite(plane)])} - {0}
    merits = {}
    for table in tables:
        with suppress(InputError):
            structures = read_structures(table)
            share = len(ids & {s.id for s in structures}) / max(1, len(ids))
            namesake = table.name.split(".")[0].casefold() == source.name.split(".")[0].casefold()
            # Any table names the id 1, which a mask of something else has too.
            if (len(ids) > 1 or len(structures) == 1 or namesake) and share >= 0.5:
                told = any(s.parent for s in structures), any(s.color for s in structures)
                merits[table] = (table in named, round(share, 1), namesake, *told)
    return max(merits, key=merits.__getitem__, default=None)


def _middle(section: Section) -> Array:
    section = section.inner if isinstance(section, Painted) else section
    section = replace(section, whole=True) if isinstance(section, Rescaled) else section
    return middle_of(section)
