"""Measures a finished atlas, into a part of tables and plots."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from atlaspress.atlas.errors import InputError, suggestion
from atlaspress.atlas.folder import AtlasFolder
from atlaspress.atlas.geometry import Array
from atlaspress.atlas.manifest import Structure
from atlaspress.conversion.fingerprints import file_stamp
from atlaspress.conversion.measurements.centre_lines import centre_line_reports
from atlaspress.conversion.measurements.choices import choose
from atlaspress.conversion.measurements.counts import count_tables, read_counts
from atlaspress.conversion.measurements.pins import pins_table, read_pins
from atlaspress.conversion.measurements.profiles import profile_reports
from atlaspress.conversion.measurements.results import Result, write_results
from atlaspress.conversion.measurements.settings import MeasurementSettings
from atlaspress.conversion.measurements.size_reports import size_reports
from atlaspress.conversion.measurements.splits import check_splits
from atlaspress.conversion.measurements.volumes import measure_sizes
from atlaspress.conversion.sections import Series
from atlaspress.conversion.workshop import Workshop


def check_measurements(
    settings: MeasurementSettings, images: Sequence[str], labels: Sequence[str]
) -> None:
    """Make the checks that need only the recipe and its small files, ahead of the long work."""
    check_splits(settings.splits)
    for table in (count.table for count in settings.counts.values() if count.table):
        read_counts(table)
    for path in settings.pins.values():
        read_pins(path)
    amounts = (*settings.counts.values(), *settings.spheres.values())
    named = [
        *settings.pieces,
        *settings.fibres,
        *(amount.structure for amount in amounts),
        *(name for split in settings.splits.values() for name in split.layers),
        *(name for each in settings.thickness.values() for name in (each.layer, each.regions)),
    ]
    shown = [name for profile in settings.profiles.values() for name in profile.layers]
    for names, known, kind in ((named, labels, "label"), (shown, images, "image")):
        for layer in (name.partition("/")[0] for name in names if name is not None):
            if layer not in known:
                hint = ' Write a structure as "layer/name".' if kind == "label" else ""
                raise InputError(
                    f"[measurements] names '{layer}', which is no {kind} layer. "
                    f"{suggestion(layer, known) if known else 'Add one.'}{hint}"
                )


def measure_atlas(
    atlas: AtlasFolder,
    scanned: Mapping[str, Series],
    settings: MeasurementSettings,
    workshop: Workshop,
    *,
    counted: Mapping[str, Array] = {},
) -> str:
    """The address of the part. `scanned` holds each layer as it was before registration.

    A layer that was published as scanned may be `counted`, as uint64 rows of plane, id and voxels.
    """
    files = (
        *settings.pins.values(),
        *(count.table for count in settings.counts.values() if count.table),
        *(split.curves for split in settings.splits.values() if split.curves),
    )
    manifest = atlas.manifest
    labels = [series for series in scanned.values() if series.labels]
    inputs = manifest.layers, manifest.sections, labels, settings, list(map(file_stamp, files))

    def make(out: Path, scratch: Path) -> list[Path]:
        before = set(workshop.used)
        listed = _with_empty_structures(atlas)
        write_results(out, _results(listed, scanned, counted, settings, scratch, workshop))
        return [path.relative_to(workshop.cache) for path in workshop.used - before]

    # The counts of pixels stay in the cache, so that a new name or colour costs no second count.
    address, folders = workshop.part("measurements", inputs, make)
    workshop.used |= {workshop.cache / folder for folder in folders}
    return address


def _results(
    atlas: AtlasFolder,
    scanned: Mapping[str, Series],
    counted: Mapping[str, Array],
    settings: MeasurementSettings,
    scratch: Path,
    workshop: Workshop,
) -> Iterator[Result]:
    sizes = {
        layer.name: measure_sizes(
            atlas, layer, scanned[layer.name], counted.get(layer.name), settings.splits, workshop
        )
        for layer in atlas.manifest.layers
        if layer.structures
    }
    yield from size_reports(list(sizes.values()), settings.sampling)
    yield from count_tables(settings, sizes)
    yield from centre_line_reports(atlas)
    yield from profile_reports(atlas, settings.profiles)
    if settings.pins:
        yield pins_table(atlas, settings.pins, settings.splits)
    if settings.pieces:
        from atlaspress.conversion.measurements.pieces import pieces_table

        yield pieces_table(atlas, choose(atlas, settings.pieces), workshop)
    if settings.fibres:
        from atlaspress.conversion.measurements.fibres import fibre_reports

        yield from fibre_reports(atlas, choose(atlas, settings.fibres), scanned, workshop)
    if settings.thickness:
        from atlaspress.conversion.measurements.thickness_reports import thickness_reports

        yield from thickness_reports(atlas, settings.thickness, scratch, workshop)


def _with_empty_structures(atlas: AtlasFolder) -> AtlasFolder:
    """An empty label layer lists no structure, but it is a result that none was found."""
    layers = tuple(
        layer.model_copy(
            update={"structures": (Structure(id=1, name=layer.name.rpartition("/")[2]),)}
        )
        if layer.kind == "labels" and not layer.structures
        else layer
        for layer in atlas.manifest.layers
    )
    return AtlasFolder(atlas.path, atlas.manifest.model_copy(update={"layers": layers}))
