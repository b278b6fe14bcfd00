"""The way of the data, from a recipe to an atlas folder."""

from collections.abc import Mapping
from pathlib import Path

from atlaspress.atlas.errors import InputError
from atlaspress.atlas.folder import AtlasFolder
from atlaspress.atlas.geometry import Array
from atlaspress.atlas.lineage import trace_lineage
from atlaspress.atlas.manifest import Manifest, Sections
from atlaspress.atlas.names import atlas_id
from atlaspress.conversion.cache import claim_cache, prune_cache
from atlaspress.conversion.estimate import check_room, mark_built
from atlaspress.conversion.layers import store_layers
from atlaspress.conversion.making import make_layers, read_layers
from atlaspress.conversion.pictures.stage import make_pictures
from atlaspress.conversion.placement import on_sections, section_numbers
from atlaspress.conversion.publishing import check_destination, publish
from atlaspress.conversion.recipe import RECIPE, Recipe, read_recipe
from atlaspress.conversion.registration.stage import Registration, register
from atlaspress.conversion.sections import Series
from atlaspress.conversion.series.sources import source_state
from atlaspress.conversion.tasks import Crew
from atlaspress.conversion.workshop import Workshop

_CARRIED_OVER = {
    "id",
    "lineage",
    "title",
    "description",
    "authors",
    "license",
    "citation",
    "private",
}


def follow_recipe(
    path: Path, atlas: Path, crew: Crew, every: int | None, quiet: bool
) -> AtlasFolder:
    """Bring the atlas up to date with the recipe at `path`."""
    path = path / RECIPE if path.is_dir() else path
    recipe = read_recipe(path)
    if every is not None:
        sections = recipe.sections.model_copy(update={"every": every})
        recipe = recipe.model_copy(update={"sections": sections})
    check_destination(atlas)
    with claim_cache(atlas) as cache:
        name, lineage = recipe.id or atlas_id(atlas.name), recipe.lineage
        if lineage is None:
            lineage = trace_lineage(path, name, atlas, cache, named=bool(recipe.id))
        recipe = recipe.model_copy(update={"id": name, "lineage": lineage})
        return _build(recipe, atlas, Workshop(cache, *crew, quiet=quiet))


def _build(recipe: Recipe, atlas: Path, workshop: Workshop) -> AtlasFolder:
    state = source_state(recipe.images, recipe.labels)
    sources = read_layers(recipe, workshop)
    marks = check_room(recipe, sources, workshop)
    scanned = make_layers(recipe, sources, workshop)
    # The first of these sets the pixel that `points` counts in, so scans go before the rest.
    stack = sorted(on_sections(scanned), key=lambda s: (s.labels, s.name not in sources))
    numbers = section_numbers(stack, recipe.sections.every)
    registration = _register(recipe, stack, workshop) if stack else None
    layers, counted = store_layers(recipe, scanned, numbers, registration, workshop)
    manifest = Manifest(
        **recipe.model_dump(include=_CARRIED_OVER),
        oriented=bool(recipe.orientation) or all(s.oriented for s in scanned.values()),
        sections=registration and _describe_sections(recipe, stack, numbers, registration),
        layers=layers,
    )
    draft = AtlasFolder(workshop.root, manifest)
    manifest = _add_extras(draft, recipe, scanned, counted, workshop)
    if source_state(recipe.images, recipe.labels) != state:
        raise InputError(
            "A source changed during the build, so nothing was published. "
            "Run the command again once the files are at rest."
        )
    check_destination(atlas)
    publish(AtlasFolder(workshop.root, manifest), workshop.sealed.values(), atlas)
    report = atlas.with_name(f"{atlas.name}-report.html")
    if registration and registration.write_report(report):
        left_out, flagged = len(registration.excluded), len(registration.flagged)
        workshop.say(
            f"Sections left out: {left_out}; put right or flagged: {flagged}. See {report}"
        )
    mark_built(marks)
    prune_cache(workshop)
    return AtlasFolder(atlas, manifest)


def _register(recipe: Recipe, stack: list[Series], workshop: Workshop) -> Registration:
    images = [series for series in stack if not series.labels]
    return register(images, [s for s in stack if s.labels], recipe.sections, workshop)


def _describe_sections(
    recipe: Recipe, stack: list[Series], numbers: range, registration: Registration
) -> Sections:
    scans = [series for series in stack if not series.labels] or stack
    return Sections(
        first=numbers[0],
        last=numbers[-1],
        step=numbers.step,
        missing=tuple(n for n in numbers if not any(n in series.sections for series in scans)),
        excluded=registration.excluded,
        flagged=registration.flagged,
        pixel_size_nm=stack[0].pixel_size_nm,
        spacing_nm=stack[0].spacing_nm * numbers.step,
        registration=recipe.sections.method,
        transforms=registration.transforms,
    )


def _add_extras(
    draft: AtlasFolder,
    recipe: Recipe,
    scanned: Mapping[str, Series],
    counted: Mapping[str, Array],
    workshop: Workshop,
) -> Manifest:
    """The manifest with the parts that are made from the finished layers."""
    extras: dict[str, object] = {"pictures": make_pictures(draft, workshop)}
    if recipe.labels or recipe.measurements.model_fields_set:
        from atlaspress.conversion.measurements.stage import measure_atlas

        extras["measurements"] = measure_atlas(
            draft, scanned, recipe.measurements, workshop, counted=counted
        )
    if recipe.tours:
        from atlaspress.conversion.tours import publish_tours

        extras["tours"] = publish_tours(recipe.tours, draft, workshop)
    return draft.manifest.model_copy(update=extras | {"parts": tuple(sorted(workshop.sealed))})
