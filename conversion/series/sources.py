"""Opening a recipe's sources as series, with every check that can precede the long work."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from atlaspress.atlas.manifest import Structure
from atlaspress.atlas.units import format_length
from atlaspress.conversion.fingerprints import file_stamp, fingerprint
from atlaspress.conversion.sections import Section, Series
from atlaspress.conversion.series import sizes
from atlaspress.conversion.series.contents import Contents, read_contents, with_wanted_channels
from atlaspress.conversion.series.drawings.files import is_drawing, list_drawings
from atlaspress.conversion.series.drawings.layers import drawn_series, without_overlaps
from atlaspress.conversion.series.files import is_image, list_files
from atlaspress.conversion.series.fitting import fit_together
from atlaspress.conversion.series.ids import as_labels
from atlaspress.conversion.series.raw import PackedVoxels
from atlaspress.conversion.series.settings import GeometrySettings, SourceSettings
from atlaspress.conversion.series.values import Converted, mask_of
from atlaspress.conversion.series.voxels import Plane
from atlaspress.conversion.tables.structures import as_listed, distinct_names, read_structures
from atlaspress.conversion.tasks import Task
from atlaspress.conversion.workshop import Workshop

Layers = Mapping[str, SourceSettings]


def open_sources(
    images: Layers, labels: Layers, defaults: GeometrySettings, workshop: Workshop
) -> dict[str, Series]:
    """The series of each layer. Structures that overlap each get one, called `layer/structure`."""
    tables = {name: read_structures(s.table) if s.table else () for name, s in labels.items()}
    drawn = {
        name: files for name, s in labels.items() if s.source and (files := list_drawings(s.source))
    }
    pictured = {name: s for name, s in {**images, **labels}.items() if name not in drawn}
    folders = {name: workshop.folder("unpacked", name, _name(s)) for name, s in pictured.items()}
    layers = {
        name: read_contents(
            name,
            layer,
            defaults,
            labels=name in labels,
            unpack_into=folders[name],
            workshop=workshop,
        )
        for name, layer in pictured.items()
    }
    fit_together(list(layers.values()), defaults)  # its refusals should not wait for the unpacking
    _unpack(list(layers.values()), set(folders.values()), workshop)
    layers = {name: with_wanted_channels(contents) for name, contents in layers.items()}
    fitted = fit_together(list(layers.values()), defaults)
    opened = [fitted[name] for name in images]
    for series in opened:
        _mention_override(series, layers[series.name], defaults, workshop)
    _mention_unused_sizes(list(fitted.values()), layers, defaults, workshop)
    for name, layer in labels.items():
        if name in drawn:
            hosts = list(fitted.values())
            series = drawn_series(name, drawn[name], layer, defaults, hosts, tables[name])
            opened += without_overlaps(series, workshop)
        else:
            opened += _labelled(fitted[name], layers[name], tables[name], workshop)
    return {series.name: series for series in opened}


def source_state(images: Layers, labels: Layers) -> str:
    """A hash that changes when a source's file is added, removed or edited. None is read."""
    sources = [layer.source for layer in (*images.values(), *labels.values()) if layer.source]
    files = [p for s in sources for p in list_files(s, lambda p: is_image(p) or is_drawing(p))]
    return fingerprint([file_stamp(path) for path in files if path.exists()])


def _name(layer: SourceSettings) -> str:
    return layer.source.name if layer.source else ""


def _packed(section: Section) -> Iterator[PackedVoxels]:
    while isinstance(section, Converted):
        section = section.inner
    if isinstance(section, Plane) and isinstance(section.voxels, PackedVoxels):
        yield section.voxels


def _unpack(layers: Sequence[Contents], folders: set[Path], workshop: Workshop) -> None:
    """Unpack what cannot be read by region, and delete the copies of files that have changed."""
    firsts = [stack.planes[0] for contents in layers for stack in contents.stacks.values()]
    wanted = {voxels.kept: voxels for section in firsts for voxels in _packed(section)}
    for stale in {path for folder in folders for path in folder.iterdir()} - wanted.keys():
        stale.unlink()
    missing = [voxels for path, voxels in wanted.items() if path and not path.exists()]
    held = max((voxels.held_bytes for voxels in missing), default=0)
    if held:
        largest = next(voxels.file.path for voxels in missing if voxels.held_bytes == held)
        workshop.share_out(len(missing), held, f"Unpacking {largest}, which is no tiled TIFF,")
    tasks = [Task(voxels.keep) for voxels in missing]
    workshop.run("Unpacking compressed sources", tasks, memory=held)


def _labelled(
    series: Series, contents: Contents, table: tuple[Structure, ...], workshop: Workshop
) -> list[Series]:
    stack = contents.stack
    if not stack.overlapping:
        structures = {s.id: s for s in (*stack.structures, *table)}
        return [as_labels(replace(series, structures=tuple(structures.values())), workshop)]
    masks = as_listed(stack.structures, table)
    return [
        replace(
            series,
            name=f"{series.name}/{name}",
            sections={n: mask_of(s, *stack.overlapping[k]) for n, s in series.sections.items()},
            structures=(masks[k].model_copy(update={"id": 1}),),
        )
        for k, name in enumerate(distinct_names(stack.structures))
    ]


def _mention_override(
    series: Series, contents: Contents, defaults: GeometrySettings, workshop: Workshop
) -> None:
    size, unit = contents.stack.stated_pixel_size, sizes.unit_nm(contents, defaults)
    used = series.pixel_size_nm[0]
    if size and unit and not np.isclose(size[0] * unit, used, rtol=sizes.TOLERANCE):
        workshop.say(
            f"{contents.path} states pixels of {format_length(size[0] * unit)}; "
            f"following the recipe, they are taken as {format_length(used)}."
        )


def _mention_unused_sizes(
    fitted: Sequence[Series],
    layers: Mapping[str, Contents],
    defaults: GeometrySettings,
    workshop: Workshop,
) -> None:
    if not defaults.pixel_size or any(series.voxel_to_world_nm is None for series in fitted):
        return
    for series in (series for series in fitted if not layers[series.name].settings.pixel_size):
        if not np.allclose(series.pixel_size_nm, defaults.pixel_size, rtol=sizes.TOLERANCE):
            workshop.say(
                f"'{series.name}' is a volume, and keeps its pixels of "
                f"{format_length(series.pixel_size_nm[0])}. To overrule them, move `pixel_size` "
                "and `spacing` from [sections] to its own table."
            )
