"""One OCT volume, from its pages to its two maps."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice, product

import numpy as np

from atlaspress.atlas.errors import InputError
from atlaspress.atlas.geometry import Array
from atlaspress.atlas.units import format_length
from atlaspress.conversion.scattering.calibration import Optics, Profile
from atlaspress.conversion.scattering.fit import Floor, despeckled, fit_lines, signal_power
from atlaspress.conversion.scattering.settings import Fit
from atlaspress.conversion.scattering.surface import (
    LEAST_SIGNAL,
    clear_samples,
    find_surface,
    gather_lines,
    measure_floor,
)
from atlaspress.conversion.sections import shrunk

_NM_IN_MM = 1e6
_FEWEST_SAMPLES = 5
_MOST_DECIBELS = 200
_SPARSE = 7  # every so many A-lines are also kept unaveraged, to measure the floor
_PATCHES = 4  # across a tile, for calibration
_FEWEST_LINES = 30  # in such a patch
_CALIBRATED_DEPTHS = 2  # times the fitted depth


@dataclass(frozen=True)
class Scan:
    """A volume of averaged amplitudes, `(depth, rows, columns)`, and what was measured in it."""

    amplitudes: Array
    surface: Array
    floor: Floor
    origin: str


def read_scan(pages: Iterable[Array], fit: Fit, skip_xy: tuple[int, int], origin: str) -> Scan:
    """Average a file's 2D pages, after leaving out the first `skip_xy` A-lines."""
    amplitudes = (_amplitude(page, fit, origin) for page in pages)
    (left, top), n = skip_xy, fit.average
    if fit.depth_axis == "z":
        planes = (_averaged(plane[top:, left:], n) for plane in amplitudes)
        volume, raw = (np.stack(kind) for kind in zip(*planes, strict=True))
    else:
        scans = (scan if fit.depth_axis == "y" else scan.T for scan in amplitudes)
        rows = _averaged_scans((scan[:, left:] for scan in islice(scans, top, None)), n)
        volume, raw = (np.stack(kind, axis=1) for kind in zip(*rows, strict=True))
    surface = find_surface(volume)
    floor = measure_floor(raw.reshape(len(raw), -1)[: clear_samples(surface)])
    return Scan(volume, surface, floor, origin)


def bytes_to_fit(shape: tuple[int, int, int], fit: Fit) -> int:
    """The most that a file of these pages, rows and columns takes, from reading to its maps."""
    depth, n = shape["zyx".index(fit.depth_axis)], fit.average
    # The volume is held three times while its surface is found, and once beside the fitted samples.
    averaged = math.prod(shape) // (depth * n * n) * max(3 * depth, depth + 3 * _samples(fit)[1])
    unaveraged = 2 * math.prod(shape) // (_SPARSE * min(n, _SPARSE))
    return 4 * (averaged + unaveraged + (2 * n + 4) * shape[1] * shape[2])


def fit_scan(scan: Scan, fit: Fit, optics: Optics) -> Array:
    """`(rows, columns, 2)` scattering per millimetre and back-scattering; 0 without tissue."""
    step, (skip, count) = fit.depth_step / _NM_IN_MM, _samples(fit)
    surface = scan.surface.ravel()
    lines = np.flatnonzero((surface >= 0) & (surface + skip + count <= len(scan.amplitudes)))
    if 2 * lines.size < np.count_nonzero(surface >= 0):
        left = (len(scan.amplitudes) - np.median(surface[surface >= 0]) - skip) * fit.depth_step
        raise InputError(
            f"{scan.origin} reaches only {format_length(max(left, 0))} into its tissue, and "
            f"{format_length(fit.depth)} are to be fitted. Check 'depth_axis' and 'depth_step', "
            "or lower 'depth'."
        )
    focus = np.broadcast_to(optics.focus_at(*_places(scan)), scan.surface.shape).ravel()
    depth_mm = step * (skip + 0.5 + np.arange(count))  # the surface lies between two samples
    samples = gather_lines(scan.amplitudes, lines, surface[lines] + skip, count)
    # In a vessel the surface is that of its neighbours, and the slope that of noise.
    lit = samples.mean(axis=0) > LEAST_SIGNAL * sum(scan.floor)
    lines, samples = lines[lit], samples.compress(lit, axis=1)
    below_surface = focus[lines] - step * (surface[lines] - 0.5)
    maps = np.zeros((3, *scan.surface.shape), np.float32)
    maps.reshape(3, -1)[:, lines] = fit_lines(
        samples, depth_mm, below_surface, optics.rayleigh_mm, scan.floor
    )
    return np.dstack(list(despeckled(maps, float(depth_mm.mean())) if fit.despeckle else maps[:2]))


def profiles_of(scan: Scan, fit: Fit) -> list[Profile]:
    """What the calibration needs of a volume: a profile of each patch that holds tissue."""
    (skip, count), (x, y) = _samples(fit), _places(scan)
    quiet = 3 * scan.floor.noise + scan.floor.offset
    profiles = []
    for rows, columns in product(*(np.array_split(range(n), _PATCHES) for n in scan.surface.shape)):
        patch = np.ix_(rows, columns)
        surface = scan.surface[patch]
        if np.count_nonzero(surface >= 0) < _FEWEST_LINES:
            continue
        deepest = int(np.percentile(surface[surface >= 0], 80))
        depths = np.arange(deepest + skip, len(scan.amplitudes))[: _CALIBRATED_DEPTHS * count]
        samples = scan.amplitudes[depths[:, None, None], *patch]
        chosen = (surface >= 0) & (surface <= deepest) & (samples.mean(axis=0) > 2 * quiet)
        if np.count_nonzero(chosen) < _FEWEST_LINES or len(depths) < count:
            continue
        # Near the floor a logarithm no longer falls in a straight line.
        clear = np.minimum.accumulate(np.percentile(samples[:, chosen], 10, axis=1)) > quiet
        if np.count_nonzero(clear) >= _FEWEST_SAMPLES:
            logs = np.log(signal_power(samples[clear][:, chosen], scan.floor)).mean(1, float) / 2
            at_y, at_x = np.nonzero(chosen)
            centre = float(x[0, columns[at_x]].mean()), float(y[rows[at_y], 0].mean())
            depth_mm = depths[clear] * fit.depth_step / _NM_IN_MM
            profiles.append(Profile(centre, len(at_x), depth_mm, logs))
    return profiles


def _samples(fit: Fit) -> tuple[int, int]:
    """How many samples are left out below the surface, and how many are then fitted."""
    count = round(fit.depth / fit.depth_step)
    if count < _FEWEST_SAMPLES:
        raise InputError(
            f"A 'depth' of {format_length(fit.depth)} holds {count} steps of "
            f"{format_length(fit.depth_step)}, and a fit needs {_FEWEST_SAMPLES}. Check both."
        )
    return math.ceil(fit.skip / fit.depth_step), count


def _places(scan: Scan) -> tuple[Array, Array]:
    """A row of x and a column of y, from -1 to 1 across the tile."""
    rows, columns = (np.linspace(-1, 1, n, dtype=np.float32) for n in scan.surface.shape)
    return columns[None], rows[:, None]


def _amplitude(page: Array, fit: Fit, origin: str) -> Array:
    values: Array = page.astype(np.float32)
    if page.dtype.kind == "f":
        np.nan_to_num(values, copy=False, nan=0, posinf=0, neginf=-_MOST_DECIBELS)
    if fit.values == "decibels":
        values *= fit.decibels_per_count
        if values.max() > _MOST_DECIBELS:
            raise InputError(
                f"{origin} would reach {values.max():g} dB, which no OCT does. "
                "Check 'values' and 'decibels_per_count'."
            )
        return np.asarray(np.exp(values * np.float32(math.log(10) / 20)))
    if values.mean() < 0:
        raise InputError(f"{origin} is mostly negative, unlike an {fit.values}. Check 'values'.")
    return np.sqrt(np.maximum(values, 0)) if fit.values == "intensity" else values


def _averaged(plane: Array, n: int) -> tuple[Array, Array]:
    """An en-face plane averaged, and a few of its values as they were."""
    averaged = plane if n == 1 else shrunk(plane[..., None], n)[..., 0]
    return averaged, plane[::_SPARSE, ::_SPARSE].copy()


def _averaged_scans(scans: Iterator[Array], n: int) -> Iterator[tuple[Array, Array]]:
    """The same for each `n` B-scans, which make one `(depth, columns)` row of the volume."""
    while group := list(islice(scans, n)):
        group += group[-1:] * (n - len(group))
        mean = np.pad(np.mean(group, axis=0), ((0, 0), (0, -group[0].shape[1] % n)), "edge")
        yield mean.reshape(len(mean), -1, n).mean(axis=2), group[0][:, ::_SPARSE].copy()
