"""Intensity along a band, such as one across the cortex, as in Cheng et al. (2025)."""

from collections.abc import Iterator, Mapping

import numpy as np

from atlaspress.atlas.errors import InputError
from atlaspress.atlas.folder import AtlasFolder
from atlaspress.atlas.geometry import Floats, apply_affine, index_to_nm
from atlaspress.atlas.manifest import Layer
from atlaspress.atlas.voxels import Grid, layer_to_world, section_numbers_of
from atlaspress.conversion.measurements.results import Plot, Result, Table, rounded
from atlaspress.conversion.measurements.settings import Profile
from atlaspress.conversion.reports import plots

_MOST_STEPS, _MOST_LINES = 4000, 200


def profile_reports(atlas: AtlasFolder, profiles: Mapping[str, Profile]) -> Iterator[Result]:
    """A plot for each profile, and one table of them all."""
    rows: list[tuple[object, ...]] = []
    for number, (name, profile) in enumerate(profiles.items(), 1):
        section, depths_um, band = _band(atlas, name, profile)
        lines: list[plots.Marks] = []
        for layer in map(atlas.layer, profile.layers):
            for channel, values in _intensities(atlas, layer, band).items():
                low, high = np.fmin.reduce(values), np.fmax.reduce(values)
                scaled = (values - low) / (high - low or 1)
                color = plots.COLORS[len(lines) % len(plots.COLORS)]
                lines.append(plots.Marks(f"{layer.name} {channel}".strip(), color, scaled.tolist()))
                numbers = np.transpose([depths_um, values, scaled]).tolist()
                rows += [(name, layer.name, channel, *map(_cell, row)) for row in numbers]
        plot = plots.lines([(depths_um, m) for m in lines], "Distance (µm)", "Normalised intensity")
        title, note = f"Profile: {name}", f"Section {section}."
        yield Plot(f"profile-{number}.svg", title, note, plot.encode())
    if rows:
        header = ("name", "layer", "channel", "distance_um", "intensity", "normalised")
        note = "Means across each band. Each profile is also scaled to run from 0 to 1."
        yield Table("profiles.csv", "Intensity profiles", note, header, rows)


def _cell(value: float) -> float | str:
    return rounded(value) if np.isfinite(value) else ""


def _band(atlas: AtlasFolder, name: str, profile: Profile) -> tuple[int, Floats, Floats]:
    """The nearest section, each step's distance in µm, and `(steps, lines, 3)` world points."""
    layer = atlas.layer(profile.layers[0])
    numbers = section_numbers_of(atlas, layer)
    z = round((profile.section - numbers.start) / numbers.step)
    ends = np.array([(*profile.start, z), (*profile.end, z)])
    if (ends < 0).any() or (ends > np.subtract(layer.size_xyz, 1)).any():
        columns, rows, _ = layer.size_xyz
        raise InputError(
            f"The profile '{name}' leaves '{layer.name}', which has {columns} × {rows} pixels and "
            f"the sections {numbers[0]} to {numbers[-1]}. Move it inside."
        )
    for lacking in map(atlas.layer, profile.layers):
        if numbers[z] in lacking.missing_sections and layer.on_sections:
            raise InputError(
                f"The profile '{name}' is on section {numbers[z]}, which '{lacking.name}' lacks. "
                "Move it."
            )
    start, end = index_to_nm(ends, layer.voxel_size_nm)
    length, pixel = float(np.linalg.norm(end - start)), min(layer.voxel_size_nm[:2])
    along = np.linspace(0, length, min(round(length / pixel), _MOST_STEPS) + 1)
    width = profile.width or pixel
    lines = min(max(round(width / pixel), 1), _MOST_LINES)
    across = ((np.arange(lines) + 0.5) / lines - 0.5) * width
    x, y, _ = ahead = (end - start) / length
    points = start + along[:, None, None] * ahead + across[:, None] * (-y, x, 0)
    low, high = index_to_nm(np.array([(1, 1, 1), layer.size_xyz]) - 1, layer.voxel_size_nm)
    return numbers[z], along / 1000, apply_affine(layer_to_world(layer), points.clip(low, high))


def _intensities(atlas: AtlasFolder, layer: Layer, band: Floats) -> dict[str, Floats]:
    values = Grid.of(atlas, layer).sample(band.reshape(-1, 3))
    known = np.ma.masked_invalid(values.reshape(*band.shape[:2], -1))
    means = known.mean(axis=1).filled(np.nan)
    if layer.rgb or len(layer.channels) < 2:
        return {"": means.mean(axis=1)}
    return {channel.name: means[:, index] for index, channel in enumerate(layer.channels)}
