"""How the layers fit together: which lie on the sections, and which in a world of their own."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from atlaspress.atlas.errors import InputError
from atlaspress.atlas.geometry import Floats, apply_affine, index_to_layer
from atlaspress.atlas.units import format_length
from atlaspress.conversion.sections import Section, Series
from atlaspress.conversion.series import sizes
from atlaspress.conversion.series.contents import Contents
from atlaspress.conversion.series.numbering import planes_by_number
from atlaspress.conversion.series.settings import GeometrySettings


class MisfitError(InputError):
    """A stack that was not sampled as the other layers were."""

    def __init__(self, message: str, layer: str = "") -> None:
        super().__init__(message)
        self.layer = layer


def fit_together(layers: Sequence[Contents], defaults: GeometrySettings) -> dict[str, Series]:
    """Each layer with its size and place. Labels follow images, and stacks follow what has more."""
    fitted: dict[str, Series] = {}
    named = {contents.name: contents for contents in layers}
    for contents in sorted(layers, key=lambda c: (c.labels, not c.numbered, not _has_world(c))):
        fitted[contents.name] = _fit(contents, list(fitted.values()), defaults, named)
    return {contents.name: fitted[contents.name] for contents in layers}


def _has_world(contents: Contents) -> bool:
    return contents.stack.affine is not None and not contents.numbered


def _fit(
    contents: Contents,
    earlier: Sequence[Series],
    defaults: GeometrySettings,
    layers: Mapping[str, Contents],
) -> Series:
    """One layer among `earlier` ones; `layers` holds them all."""
    series = Series(
        name=contents.name,
        sections=contents.sections,
        pixel_size_nm=(0.0, 0.0),
        spacing_nm=0.0,
        labels=contents.labels,
        rgb=contents.stack.rgb and not contents.labels,
        channel_names=() if contents.labels else contents.stack.channel_names,
    )
    volumes = [other for other in earlier if other.voxel_to_world_nm is not None]
    hosts = [other for other in earlier if other.voxel_to_world_nm is None]
    grid = (len(series.sections), series.shape)
    twin = next((v for v in volumes if (len(v.sections), v.shape) == grid), None)
    if _has_world(contents):
        cut = contents.labels and twin is None and bool(hosts)
        if cut and volumes:
            cut = any(_renumbered(series, h) and h.shape == series.shape for h in hosts)
        if not cut or (hosts[0].labels and not _renumbered(series, hosts[0])):
            return _as_volume(series, contents, defaults, twin, volumes)
    if hosts and not (twin and not contents.numbered and not _renumbered(series, hosts[0])):
        return _on_sections(series, contents, defaults, hosts, layers)
    sized = contents.settings.pixel_size or contents.stack.pixel_size or defaults.pixel_size
    if twin and twin.voxel_to_world_nm is not None and (contents.labels or not sized):
        return _placed(series, twin.voxel_to_world_nm, twin.oriented)
    if contents.labels and (images := [volume for volume in volumes if not volume.labels]):
        raise _misfit(contents, series, images[0])
    size, spacing = sizes.section_sizes(contents, defaults, _lender(series, layers))
    return replace(series, pixel_size_nm=size, spacing_nm=spacing)


def _lender(series: Series, layers: Mapping[str, Contents]) -> Contents | None:
    """A volume of labels on these sections, which may state the sizes that they do not."""
    for other in layers.values():
        planes = other.stack.planes
        same = other.labels and not other.numbered and planes[0].shape[:2] == series.shape
        if same and planes_by_number(planes, list(series.sections)):
            # A voxel of exactly 1 is what programs write when they know no better.
            stated = (*(other.stack.stated_pixel_size or ()), other.stack.stated_spacing)
            return other if set(stated) != {1.0} else None
    return None


def _placed(series: Series, affine: Floats, oriented: bool) -> Series:
    x, y, z = (float(f"{step:.7g}") for step in np.linalg.norm(affine[:3, :3], axis=0))
    return replace(
        series,
        sections=dict(enumerate(series.sections.values())),
        pixel_size_nm=(x, y),
        spacing_nm=z,
        voxel_to_world_nm=affine,
        oriented=oriented,
    )


def _as_volume(
    series: Series,
    contents: Contents,
    defaults: GeometrySettings,
    twin: Series | None,
    volumes: Sequence[Series],
) -> Series:
    """A volume in its own place, or in that of an earlier one on the same grid that knows more."""
    stack, unit = contents.stack, sizes.unit_nm(contents, defaults)
    if unit is None and twin and stack.stated_pixel_size and stack.stated_pixel_size[0]:
        unit = twin.pixel_size_nm[0] / stack.stated_pixel_size[0]
    series = _placed(series, sizes.volume_affine(contents, defaults, unit), stack.oriented)
    if twin and twin.voxel_to_world_nm is not None and contents.labels and not twin.labels:
        lost = stack.has_identity and not np.allclose(_bounds(series), _bounds(twin))
        if lost or not stack.oriented or not twin.oriented:
            return _placed(series, twin.voxel_to_world_nm, twin.oriented)
    images = [volume for volume in volumes if not volume.labels]
    if contents.labels and images and not any(_overlap(series, image) for image in images):
        raise InputError(
            f"By their headers, the labels in {contents.path} lie wholly outside the images of "
            f"'{images[0].name}'. Check that they belong together, and each one's `unit`."
        )
    return series


def _bounds(volume: Series) -> Floats:
    """The lowest and the highest corner of the box that it takes up in the world."""
    assert volume.voxel_to_world_nm is not None
    sides = [(-0.5, n - 0.5) for n in (*volume.shape[::-1], len(volume.sections))]
    corners = apply_affine(volume.voxel_to_world_nm, list(itertools.product(*sides)))
    return np.array([corners.min(0), corners.max(0)])


def _overlap(one: Series, other: Series) -> bool:
    lows, highs = np.stack([_bounds(one), _bounds(other)], axis=1)
    return bool((lows.max(0) < highs.min(0)).all())


def _renumbered(stack: Series, host: Series) -> dict[int, Section] | None:
    return planes_by_number(list(stack.sections.values()), list(host.sections))


def _on_sections(
    series: Series,
    contents: Contents,
    defaults: GeometrySettings,
    hosts: Sequence[Series],
    layers: Mapping[str, Contents],
) -> Series:
    first, layer = hosts[0], contents.settings
    if not contents.numbered or len(series.sections) == len(first.sections) == 1:
        sections = next(filter(None, (_renumbered(series, host) for host in hosts)), None)
        if sections is None:
            return _beside_sections(series, contents, defaults, first)
        series = replace(series, sections=sections)
    elif not layers[first.name].numbered and (planes := _renumbered(series, first)):
        series = replace(series, sections=planes)  # a file for each plane, counted from anywhere
    if layer.spacing and not np.isclose(layer.spacing, first.spacing_nm, rtol=sizes.TOLERANCE):
        raise InputError(
            f"'{series.name}' and '{first.name}' lie on the same sections, so they cannot be "
            f"{format_length(layer.spacing)} and {format_length(first.spacing_nm)} apart. "
            "Set one `spacing`, in [sections]."
        )
    _check_numbers(series, contents, hosts)
    size = _pixel_size(series, contents, defaults, hosts)
    return replace(series, pixel_size_nm=size, spacing_nm=first.spacing_nm)


def _beside_sections(
    series: Series, contents: Contents, defaults: GeometrySettings, first: Series
) -> Series:
    """A stack that was not cut as the sections were, which must then say how it was."""
    layer = contents.settings
    stated = None if contents.labels else sizes.stated_spacing(contents, defaults)
    spacing = layer.spacing or stated
    size = layer.pixel_size or sizes.stated_pixel_size(contents, defaults)
    if spacing is None or size is None:
        raise _misfit(contents, series, first)
    return _placed(series, index_to_layer((*size, spacing)), oriented=False)


def _misfit(contents: Contents, series: Series, other: Series) -> MisfitError:
    def extent(of: Series) -> str:
        count = len(of.sections)
        return f"{count} plane{'s' * (count > 1)} of {of.shape[1]} × {of.shape[0]} pixels"

    return MisfitError(
        f"{contents.path} has {extent(series)}, which do not fit the {extent(other)} of "
        f"'{other.name}'. Check that they belong together; if it was sampled otherwise, give "
        f"'{series.name}' its own `pixel_size` and `spacing` in the recipe.",
        series.name,
    )


def _check_numbers(series: Series, contents: Contents, hosts: Sequence[Series]) -> None:
    images = [host for host in hosts if not host.labels]
    if not images:
        return
    low, high = min(min(h.sections) for h in images), max(max(h.sections) for h in images)
    outside = [n for n in series.sections if not low <= n <= high]
    if outside and (contents.labels or len(outside) == len(series.sections)):
        raise InputError(
            f"{series.sections[outside[0]].origin} is section {outside[0]}, but the sections of "
            f"'{images[0].name}' run from {low} to {high}. Number each file as its image is, "
            "or set `number_after` in the recipe."
        )


def _pixel_size(
    series: Series, contents: Contents, defaults: GeometrySettings, hosts: Sequence[Series]
) -> tuple[float, float]:
    """The first size, of those on offer, at which the layer covers what an earlier one does."""
    own = contents.settings.pixel_size
    alike = next((h for h in hosts if _mismatch(series, h, h.pixel_size_nm, 0) is None), None)
    if alike and (own is None or np.allclose(own, alike.pixel_size_nm, rtol=sizes.TOLERANCE)):
        return own or alike.pixel_size_nm
    size = own or sizes.stated_pixel_size(contents, defaults)
    if size and any(_mismatch(series, host, size, 1) is None for host in hosts):
        return size
    host = hosts[0]
    if contents.labels and not host.labels:
        number = _mismatch(series, host, size or host.pixel_size_nm, 1 if size else 0)
        assert number is not None
        mask, image = series.sections[number], host.sections[number]
        at = f" of {format_length(size[0])}" if size else ""
        raise InputError(
            f"{mask.origin} has {mask.shape[1]} × {mask.shape[0]} pixels{at}, which do not fit the "
            f"{image.shape[1]} × {image.shape[0]} of {image.origin}. Export it at the image's "
            f"size; or, if it is to another scale, give '{series.name}' its own `pixel_size`."
        )
    size = own or defaults.pixel_size or size
    if size is None:
        raise sizes.unstated_pixel_size(contents)
    return size


def _mismatch(series: Series, host: Series, size: tuple[float, float], slack: int) -> int | None:
    """The first section on which two layers differ in extent by more than `slack` coarse pixels."""
    ours, theirs = size[::-1], host.pixel_size_nm[::-1]
    allowed = [slack * max(a, b) if a != b else 0 for a, b in zip(ours, theirs, strict=True)]

    def fits(shape: Sequence[int], other: Sequence[int]) -> bool:
        sides = zip(shape, ours, other, theirs, allowed, strict=False)
        return all(abs(n * a - m * b) <= room * (1 + 1e-3 * n) for n, a, m, b, room in sides)

    shapes = {section.shape[:2] for section in series.sections.values()}
    if len(shapes) == 1 and fits(series.shape, host.shape):
        return None  # one canvas, over sections whose sizes may be mixed
    shared = (n for n in series.sections if n in host.sections)
    return next(
        (n for n in shared if not fits(series.sections[n].shape, host.sections[n].shape)), None
    )
