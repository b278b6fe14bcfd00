"""A layer's pixel size, spacing and affine, from the recipe or else from its files."""

import numpy as np

from atlaspress.atlas.errors import InputError
from atlaspress.atlas.geometry import Floats
from atlaspress.atlas.units import format_length
from atlaspress.conversion.series.contents import Contents
from atlaspress.conversion.series.settings import GeometrySettings
from atlaspress.conversion.series.stacks import Stack, UnstatedError

TOLERANCE = 0.01  # sizes that differ by a smaller share are the same size, rounded


def unit_nm(contents: Contents, defaults: GeometrySettings) -> float | None:
    """The nanometres in the unit of the lengths that a layer's files state."""
    stack = contents.stack
    return contents.settings.unit or stack.unit_nm or defaults.unit or stack.usual_unit_nm


def stated_pixel_size(contents: Contents, defaults: GeometrySettings) -> tuple[float, float] | None:
    """The pixel size in nanometres that the files state, if they do, and agree."""

    def stated(stack: Stack) -> tuple[float, float] | None:
        size = stack.stated_pixel_size
        unit = stack.unit_nm or unit_nm(contents, defaults)
        return (round(size[0] * unit, 6), round(size[1] * unit, 6)) if size and unit else None

    sizes = [(size, s.planes[0].origin) for s in contents.stacks.values() if (size := stated(s))]
    for size, origin in sizes:
        if not np.allclose(size, sizes[0][0], rtol=TOLERANCE, atol=0):
            if defaults.pixel_size:
                return None
            raise InputError(
                f"{sizes[0][1]} has pixels of {format_length(sizes[0][0][0])}, but {origin} of "
                f"{format_length(size[0])}. Export the sections at one size; or, if the files "
                "are wrong, set `pixel_size` in the recipe."
            )
    return sizes[0][0] if sizes else None


def stated_spacing(contents: Contents, defaults: GeometrySettings) -> float | None:
    """The spacing in nanometres that a stack, or a table of positions, states."""
    if len(contents.stacks) > 1:
        return contents.listed_spacing_nm
    spacing, unit = contents.stack.stated_spacing, unit_nm(contents, defaults)
    return round(spacing * unit, 6) if spacing and unit else None


def section_sizes(
    contents: Contents, defaults: GeometrySettings, lender: Contents | None
) -> tuple[tuple[float, float], float]:
    """The pixel size and spacing of the layer that the others on the sections follow."""
    layer = contents.settings
    size = layer.pixel_size or defaults.pixel_size or stated_pixel_size(contents, defaults)
    size = size or (stated_pixel_size(lender, defaults) if lender else None)
    if size is None:
        raise unstated_pixel_size(contents)
    spacing = layer.spacing or defaults.spacing or stated_spacing(contents, defaults)
    spacing = spacing or (stated_spacing(lender, defaults) if lender else None)
    if spacing is None and len(contents.sections) > 1:
        problem = f"Nothing in '{contents.path}' says how far apart its sections are."
        raise UnstatedError(problem, "spacing", "20 um", contents.name)
    return size, spacing or max(size)


def unstated_pixel_size(contents: Contents) -> UnstatedError:
    """The error for a layer whose pixels have no known size."""
    problem = f"Nothing in '{contents.path}' says how large its pixels are."
    return UnstatedError(problem, "pixel_size", "2 um", contents.name)


def volume_affine(contents: Contents, defaults: GeometrySettings, unit: float | None) -> Floats:
    """A volume's `voxel_to_world_nm`, given the nanometres in its unit if those are known."""
    affine, layer = contents.stack.affine, contents.settings
    assert affine is not None
    steps = np.linalg.norm(affine[:3, :3], axis=0)
    if not np.isfinite(affine).all() or abs(np.linalg.det(affine[:3, :3])) <= 1e-6 * steps.prod():
        raise InputError(
            f"{contents.path} states voxels with no volume ({_listed(steps)}). "
            "Correct its header, or export it again."
        )
    shared = defaults if unit is None else layer  # [sections] only fills in what a volume lacks
    size, spacing = layer.pixel_size or shared.pixel_size, layer.spacing or shared.spacing
    if unit is None and size is None:
        problem = f"{contents.path} states voxels of {_listed(steps)}, but not their unit."
        raise UnstatedError(problem, "unit", "um" if steps.min() > 5 else "mm", contents.name)
    unit = unit or (size or steps)[0] / steps[0]
    wanted = np.array([*(size or steps[:2] * unit), spacing or steps[2] * unit])
    placed = affine.copy()
    placed[:3, :3] *= wanted / steps
    placed[:3, 3] *= wanted[0] / steps[0]
    return placed


def _listed(steps: Floats) -> str:
    return " × ".join(f"{step:.6g}" for step in steps)
