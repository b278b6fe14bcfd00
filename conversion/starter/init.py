"""Looks at a lab's files and writes a recipe that opens them."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from atlaspress.atlas.errors import InputError
from atlaspress.atlas.files import write_bytes
from atlaspress.atlas.geometry import parse_orientation
from atlaspress.atlas.lineage import new_lineage
from atlaspress.atlas.names import atlas_id
from atlaspress.atlas.texts import one_line
from atlaspress.conversion.recipe import RECIPE
from atlaspress.conversion.series.files import stem_of
from atlaspress.conversion.starter.discovery import survey
from atlaspress.conversion.starter.drafting import Draft, draft_layers, fit_layers
from atlaspress.conversion.starter.questions import Ask, Interview, tidied
from atlaspress.conversion.starter.writing import describe, recipe_text

Sources = Path | str | Sequence[Path | str]

_PLAIN_NAMES = ("sections", "scans", "images", "slices", "raw", "data", "stack")


@dataclass(frozen=True)
class Started:
    """A new recipe, and what there is to tell of it."""

    recipe: Path
    summary: tuple[str, ...]


def init(
    sources: Sources = (),
    output: Path | str = RECIPE,
    *,
    images: Sources = (),
    labels: Sources = (),
    title: str | None = None,
    orientation: str | None = None,
    pixel_size: str | None = None,
    spacing: str | None = None,
    unit: str | None = None,
    dataset: str | int | None = None,
    timepoint: int | None = None,
    focal_plane: int | None = None,
    axes: str | None = None,
    force: bool = False,
    ask: Ask | None = None,
) -> Started:
    """Write a commented recipe for the sections, volumes, drawings and tables in `sources`.

    What is in `images` or `labels` is taken as such, without a guess. `pixel_size` to `axes` are
    the recipe's keys, for what the files do not state. `ask` is called with a question for
    whatever is still open; without it, an `InputError` lists all that is.
    """
    recipe = _destination(Path(output), force)
    options = {"pixel_size": pixel_size, "spacing": spacing, "unit": unit, "dataset": dataset}
    stated = {**options, "timepoint": timepoint, "focal_plane": focal_plane, "axes": axes}
    interview = Interview(
        {k: tidied(k, str(v), unit) for k, v in stated.items() if v is not None}, ask
    )
    paths = [*_paths(sources), *_paths(images), *_paths(labels)]
    if not paths:
        raise InputError("Name a folder, a pattern or a file, as in: atlaspress init scans")
    title = title or _title(paths[0])
    top = {"title": title, "id": atlas_id(title.lower()), "lineage": new_lineage(paths[0])}
    top |= {"orientation": parse_orientation(orientation)} if orientation else {}
    found = survey(paths)
    told = {
        find.files[0]: is_labels
        for given, is_labels in ((images, False), (labels, True))
        for find in (survey(_paths(given)).finds if given else ())
    }
    try:
        drafts = draft_layers(found, told, interview)
        sections = fit_layers(drafts, interview, found.notes)
    finally:
        interview.close()  # an error that follows from a stand-in answer would mislead
    sections |= _registration(drafts)
    text = recipe_text(top, sections, drafts, found.notes, recipe.parent)
    write_bytes(recipe, text.encode())
    return Started(recipe, (*_summary(drafts, sections), *found.notes))


def _destination(output: Path, force: bool) -> Path:
    recipe = output / RECIPE if output.is_dir() or not output.suffix else output
    if recipe.suffix.lower() != ".toml":
        raise InputError(
            f"{recipe} cannot be a recipe. Give -o a folder, or a name ending in .toml."
        )
    if recipe.exists() and not force:
        raise InputError(
            f"{recipe} exists already. Give -o another name, or replace it with --force."
        )
    return recipe


def _paths(sources: Sources) -> list[Path]:
    listed = [sources] if isinstance(sources, Path | str) else sources
    return [Path(source).expanduser() for source in listed]


def _title(source: Path) -> str:
    path = source.resolve()
    if not path.exists() or (path.is_file() and stem_of(path)[-1:].isdecimal()):
        path = next(folder for folder in path.parents if folder.is_dir())
    name = stem_of(path.parent if path.name.lower() in _PLAIN_NAMES else path)
    words = one_line(name.replace("_", " ").replace("-", " "))
    return words[:1].upper() + words[1:] or "Atlas"


def _registration(drafts: Sequence[Draft]) -> dict[str, object]:
    cut = [d.series for d in drafts if d.series and d.series.voxel_to_world_nm is None]
    if not cut or len(cut[0].sections) < 2:
        return {}
    from atlaspress.conversion.registration.proposal import propose_method

    return {"register": propose_method(cut[0])}


def _summary(drafts: Sequence[Draft], sections: dict[str, object]) -> list[str]:
    lines = []
    for draft in drafts:
        assert draft.series is not None
        table = draft.keys.get("table")
        named = f"; names from {table.name}" if isinstance(table, Path) else ""
        kind = "Labels" if draft.labels else "Images"
        lines.append(f"{kind} '{draft.name}': {describe(draft.series)}{named}")
    if sections.get("register", "none") != "none":
        method = f'register = "{sections["register"]}"'
        lines.append(f"The sections are misaligned, so the build will align them ({method}).")
    return lines
