"""From a recipe's layers to series as scanned: read from files, or made from one another."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import groupby

from atlaspress.atlas.errors import InputError, require_extra, suggestion
from atlaspress.atlas.names import distinct_folder_names
from atlaspress.conversion.placement import on_sections, section_numbers
from atlaspress.conversion.recipe import ImageSettings, LabelSettings, LayerSettings, Recipe
from atlaspress.conversion.sections import Series
from atlaspress.conversion.series.sources import open_sources
from atlaspress.conversion.tables.structures import as_listed, read_structures
from atlaspress.conversion.workshop import Workshop


def layer_of(series_name: str) -> str:
    """The recipe's layer that a series belongs to: "tissue" for "tissue/bone"."""
    return series_name.partition("/")[0]


def read_layers(recipe: Recipe, workshop: Workshop) -> dict[str, Series]:
    """The layers that come straight from files, with every check that can precede the long work."""
    _check_small_files(recipe)
    images = {name: s for name, s in recipe.images.items() if s.source and not s.fit}
    labels = {name: s for name, s in recipe.labels.items() if s.source}
    opened = open_sources(images, labels, recipe.sections, workshop) if images or labels else {}
    sources = _with_folder_names(list(opened.values()))
    if stack := on_sections(sources):
        recipe.sections.check_numbers(section_numbers(stack, every=1))
    for layer in recipe.layers.values():
        if layer.model and all(wanted in sources for wanted in layer.inputs):
            _check_model(layer, [sources[wanted] for wanted in layer.inputs])
    return _sampled(sources, recipe.sections.every)


def make_layers(
    recipe: Recipe, sources: Mapping[str, Series], workshop: Workshop
) -> dict[str, Series]:
    """All series in the recipe's order: the sources, and what is computed from them."""
    made = dict(sources)
    for name in recipe.making_order():
        layer = recipe.layers[name]
        if isinstance(layer, ImageSettings) and layer.fit:
            from atlaspress.conversion.scattering.stage import fit_layer

            fitted = _with_folder_names(fit_layer(name, layer, recipe.sections, workshop))
            made |= _sampled(fitted, recipe.sections.every)
        elif layer.inputs:
            inputs = [series for wanted in layer.inputs for series in _named(wanted, made)]
            made |= _with_folder_names(_derive(name, layer, inputs, workshop))
    order = list(recipe.layers)
    return dict(sorted(made.items(), key=lambda item: order.index(layer_of(item[0]))))


def _check_small_files(recipe: Recipe) -> None:
    for name, layer in recipe.layers.items():
        if isinstance(layer, LabelSettings) and layer.skeletons:
            require_extra("skeletons", "igneous", f"'skeletons = true' in [labels.{name}]")
        if layer.model and not layer.model.is_file():
            raise InputError(f"The model of '{name}', {layer.model}, is missing. Correct its path.")
    if recipe.tours:
        from atlaspress.conversion.tours import read_tours

        read_tours(recipe.tours)
    if recipe.measurements.model_fields_set:
        from atlaspress.conversion.measurements.stage import check_measurements

        check_measurements(recipe.measurements, list(recipe.images), list(recipe.labels))


def _derive(
    name: str, layer: LayerSettings, inputs: Sequence[Series], workshop: Workshop
) -> list[Series]:
    if layer.model:
        from atlaspress.conversion.models.stage import apply_model

        _check_model(layer, inputs)
        table = read_structures(layer.table) if layer.table else ()
        made = apply_model(name, layer.model, inputs, workshop)
        return [replace(s, structures=as_listed(s.structures, table)) for s in made]
    if isinstance(layer, LabelSettings) and layer.operation:
        from atlaspress.conversion.operations.stage import derive_layer

        return derive_layer(name, layer, inputs, workshop)
    from atlaspress.conversion.staining.stage import find_layer

    return find_layer(name, layer, inputs, workshop)


def _check_model(layer: LayerSettings, inputs: Sequence[Series]) -> None:
    from atlaspress.conversion.models.stage import check_model

    if layer.model:
        check_model(layer.model, inputs, labels=isinstance(layer, LabelSettings))


def _named(wanted: str, made: Mapping[str, Series]) -> list[Series]:
    """One series, or all the structures of a layer that has several."""
    found = [series for name, series in made.items() if wanted in (name, layer_of(name))]
    if not found:
        raise InputError(f"'from' names '{wanted}', which was not made. {suggestion(wanted, made)}")
    return found


def _with_folder_names(found: Sequence[Series]) -> dict[str, Series]:
    """Structures are named by models and drawings, and their names become folders."""
    named = {}
    for layer, group in groupby(found, lambda series: layer_of(series.name)):
        members = list(group)
        folders = distinct_folder_names(series.name.partition("/")[2] for series in members)
        for series, folder in zip(members, folders, strict=True):
            name = f"{layer}/{folder}" if "/" in series.name else layer
            named[name] = replace(series, name=name)
    return named


def _sampled(layers: dict[str, Series], every: int) -> dict[str, Series]:
    """The layers with every nth section alone. Volumes with a place of their own stay whole."""
    sampled = dict(layers)
    for name, series in layers.items():
        if every > 1 and series.voxel_to_world_nm is None:
            sampled[name] = series.only(n for n in series.sections if n % every == 0)
            if not sampled[name].sections:
                raise InputError(
                    f"No section number of '{name}' is a multiple of {every}. Lower 'every'."
                )
    return sampled
