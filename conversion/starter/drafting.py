"""From what was found to layers that are known to open and to fit together."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from atlaspress.atlas.errors import InputError
from atlaspress.atlas.geometry import Array
from atlaspress.atlas.names import folder_name
from atlaspress.conversion.series.contents import Contents, read_contents, with_wanted_channels
from atlaspress.conversion.series.drawings.files import is_drawing
from atlaspress.conversion.series.drawings.layers import drawn_series
from atlaspress.conversion.series.files import list_files
from atlaspress.conversion.series.fitting import MisfitError, fit_together
from atlaspress.conversion.series.settings import GeometrySettings, SourceSettings
from atlaspress.conversion.series.stacks import UnstatedError
from atlaspress.conversion.starter import kinds
from atlaspress.conversion.starter.discovery import Find, Survey, is_table
from atlaspress.conversion.starter.questions import Interview
from atlaspress.conversion.starter.writing import Layer
from atlaspress.conversion.tables.structures import read_structures


@dataclass
class Draft(Layer):
    """A layer with what is known of its files. One of outlines has no contents."""

    find: Find = field(kw_only=True)
    contents: Contents | None = None
    pixels: Sequence[Array] = ()

    @property
    def settings(self) -> SourceSettings:
        return SourceSettings.model_validate(self.keys)


def draft_layers(found: Survey, told: Mapping[Path, bool], interview: Interview) -> list[Draft]:
    """A layer for each find, images first. `told` says of some files whether they are labels."""
    drafts: list[Draft] = []
    for find in found.finds:
        keys: dict[str, object] = {"source": find.source}
        keys |= {"order": find.order} if find.order else {}
        drafts.append(Draft(_free_name(find, drafts), True, keys, find=find))
    pictured = [draft for draft in drafts if not is_drawing(draft.find.files[0])]
    for draft in pictured:
        draft.contents = _read(draft, interview, labels=False)
        draft.pixels = kinds.sample(draft.contents)
        draft.labels = kinds.looks_like_labels(draft.contents, draft.pixels)
        draft.labels = told.get(draft.find.files[0], draft.labels)
    _give_tables(drafts, found)
    if len(drafts) == 1 and not told and _may_be_flat_picture(drafts[0]):
        drafts[0].labels = False
        drafts[0].remarks.append("If these are masks, change 'images' above to 'labels'.")
    for draft in pictured:
        contents = _read(draft, interview, labels=True) if draft.labels else draft.contents
        assert contents is not None
        draft.contents = with_wanted_channels(contents)
        unstated = contents.stack.unit_nm is None and contents.stack.stated_pixel_size
        if unstated and "unit" in interview.given:
            draft.keys["unit"] = interview.given["unit"]
    return sorted(drafts, key=lambda draft: draft.labels)


def fit_layers(drafts: list[Draft], interview: Interview, notes: list[str]) -> dict[str, object]:
    """Give each layer its series, asking until they fit; return the keys of `[sections]`."""
    shared = ("pixel_size", "spacing")
    sections: dict[str, object] = {k: interview.given[k] for k in shared if k in interview.given}
    while True:
        try:
            _fit(drafts, GeometrySettings.model_validate(sections))
            if not _size_volumes(drafts, sections, notes):
                return sections
        except (UnstatedError, MisfitError) as error:
            draft = next(draft for draft in drafts if draft.name == error.layer)
            if _is_bystander(draft, drafts, error):
                drafts.remove(draft)
                notes.append(f"Left out {draft.find.source}, which is not on the others' grid.")
            elif isinstance(error, MisfitError):
                raise
            else:
                keys = sections if error.key in shared else draft.keys
                _fill(keys if error.key not in keys else draft.keys, error, interview)


def _size_volumes(drafts: Sequence[Draft], sections: dict[str, object], notes: list[str]) -> bool:
    """Move `[sections]` into the layers, if all are volumes whose files leave their sizes open."""
    if not sections or any(d.series and d.series.voxel_to_world_nm is None for d in drafts):
        return False
    sized = [draft for draft in drafts if _states_sizes(draft)]
    notes += [f"Kept the sizes that {draft.find.source} states." for draft in sized]
    if not sized:
        for draft in (draft for draft in drafts if draft.contents):
            draft.keys |= sections
        sections.clear()
    return not sized


def _states_sizes(draft: Draft) -> bool:
    if draft.contents is None or (stack := draft.contents.stack).affine is None:
        return False
    usual = stack.usual_unit_nm and not stack.has_identity
    return bool(stack.unit_nm or "unit" in draft.keys or usual)


def _fill(keys: dict[str, object], gap: UnstatedError, interview: Interview) -> None:
    if gap.key in keys:
        raise gap
    keys[gap.key] = interview.answer(gap)


def _free_name(find: Find, earlier: Sequence[Draft]) -> str:
    taken = {draft.name.casefold() for draft in earlier}
    names = [find.name, f"{find.files[0].resolve().parent.name}-{find.name}"]
    names += [f"{find.name[:56]}-{n}" for n in range(2, len(taken) + 3)]
    return next(name for name in map(folder_name, names) if name.casefold() not in taken)


def _read(draft: Draft, interview: Interview, *, labels: bool) -> Contents:
    spacing = {"spacing": interview.given["spacing"]} if "spacing" in interview.given else {}
    while True:
        try:
            defaults = GeometrySettings.model_validate(spacing)
            return read_contents(draft.name, draft.settings, defaults, labels=labels)
        except UnstatedError as gap:
            _fill(draft.keys, gap, interview)


def _give_tables(drafts: Sequence[Draft], found: Survey) -> None:
    named = [t for t in found.tables if t not in {draft.find.order for draft in drafts}]
    for table in named:
        read_structures(table)  # a fault in a table that the user named is reported
    labels = [draft for draft in drafts if draft.labels]
    for draft in labels:
        first = draft.find.files[0].absolute()
        folders = [first.parent, *([first.parent.parent] if draft.find.files[1:] else [])]
        near = [table for folder in folders for table in list_files(folder, is_table)]
        unnamed = draft.contents is not None and not draft.contents.stack.structures
        best = kinds.best_table(draft.find.source, draft.pixels, named + near * unnamed, named)
        best = best or (named[0] if named and len(labels) == 1 else None)
        if best:
            draft.keys["table"] = best
        elif unnamed:
            draft.remarks.append('table = "names.csv"  # with the columns id, name, color, parent')
    for table in named:
        if not any(draft.keys.get("table") == table for draft in drafts):
            if not labels:
                raise InputError(
                    f"No source looks like labels for {table}. Name one with --labels."
                )
            found.notes.append(f"Left out {table}: another table, or none, fits the labels better.")


def _may_be_flat_picture(draft: Draft) -> bool:
    """Sections with nothing but even patches to suggest labels are more often a test pattern."""
    contents = draft.contents
    if not draft.labels or contents is None or "table" in draft.keys or contents.stack.labels:
        return False
    return contents.stack.affine is None and not kinds.is_hinted(contents)


def _fit(drafts: Sequence[Draft], defaults: GeometrySettings) -> None:
    contents = [replace(d.contents, settings=d.settings) for d in drafts if d.contents]
    fitted = fit_together(contents, defaults)
    for draft in drafts:
        hosts = list(fitted.values())
        draft.series = fitted.get(draft.name) or drawn_series(
            draft.name, draft.find.files, draft.settings, defaults, hosts, ()
        )


def _is_bystander(draft: Draft, drafts: Sequence[Draft], error: InputError) -> bool:
    """Whether this is one more file in a folder, such as a reduced copy, that nobody asked for."""
    if draft.find.named or len(draft.find.files) > 1 or draft.contents is None:
        return False
    if isinstance(error, MisfitError):
        return not draft.labels
    volumes = [d for d in drafts if d.contents and d.contents.stack.affine is not None]
    return draft.contents.stack.affine is None and any(d.labels == draft.labels for d in volumes)
