"""The fine match of a pair: from the coarse one down to the scan's own detail."""

import math
from collections.abc import Iterator
from dataclasses import replace

import cv2
import numpy as np
from scipy import linalg

from atlaspress.atlas.geometry import Array
from atlaspress.conversion.registration import flow
from atlaspress.conversion.registration.matches import (
    COARSE_PX,
    Fit,
    Match,
    match_near,
    moving_index,
    pair_extent_nm,
)
from atlaspress.conversion.registration.pictures import (
    Picture,
    band_pass,
    blurred,
    correlation,
    edges,
    lattice,
    levelled,
    local_correlation,
    remapped,
    texture,
)
from atlaspress.conversion.registration.portraits import Portrait

Details = tuple[Picture, Picture]

_SEARCHED_PX = 420  # up to this size across the tissue flow is searched for; beyond, only refined
_STIFFNESS = 0.06
_GUIDE_WEIGHT = 2.0  # against all the channels together
_UNRELATED = 0.12  # a correlation below which two sections share no detail of a size
_BAND_PIXELS = 1_000_000
_HALO = 16


def refine(
    fixed: Portrait,
    moving: Portrait,
    start: Fit,
    details: Details | None = None,
    *,
    torn: bool = False,
) -> Match:
    """Refine a rough fit on ever smaller pixels, for as long as the sections share detail.

    If the moving section is `torn`, the displacement may jump.
    """
    match, extent_nm = match_near(fixed, moving, start), pair_extent_nm(fixed, moving)
    if start.look == "inside" and not torn:  # such sections share nothing finer
        return match
    overview_nm = max(fixed.channels.pixel_nm, moving.channels.pixel_nm)
    finest_nm = max(detail.pixel_nm for detail in details) if details else overview_nm
    guided = bool(fixed.guide and moving.guide) and not torn
    for level, pixel_nm in enumerate(_pixel_sizes(extent_nm, finest_nm)):
        across = extent_nm / pixel_nm
        if details and pixel_nm < 0.99 * overview_nm:
            if guided:  # masks are kept at the overview's size, so they speak before finer detail
                match, guided = _follow_guides(fixed, moving, match), False
            first, second = (detail.resampled(pixel_nm) for detail in details)
        else:
            first, second = _most_alike(fixed, moving, match, pixel_nm)
        finer = _regridded(match, first, _cell(across, torn))
        if across <= _SEARCHED_PX or not level:
            finer = _search(first, second, finer, torn)
        if not torn:
            finer = _polish(first, second, _polish(first, second, finer))
        elif across > _SEARCHED_PX:
            break  # a smooth fit would reopen the tear
        if level and finer.score < _UNRELATED:
            break
        match = replace(finer, score=match.score).centred()
    return _follow_guides(fixed, moving, match) if guided else match


def _pixel_sizes(extent_nm: float, finest_nm: float) -> list[float]:
    halvings = max(0, math.floor(math.log2(extent_nm / finest_nm / (0.85 * COARSE_PX))))
    return [finest_nm * 2**k for k in range(halvings, -1, -1)]


def _cell(across: float, torn: bool) -> int:
    """The even number of pixels between nodes: 38 cells span 300 pixels, and 128 span 4,000."""
    cells = min(128, 2.2 * math.sqrt(across)) * (1.6 if torn else 1)
    return max(4, 2 * round(across / cells / 2))


def _regridded(match: Match, frame: Picture, cell: int) -> Match:
    trust = np.zeros(flow.node_shape(frame.pixels, cell), np.float32)
    grid = replace(match, corner_nm=frame.corner_nm, cell_nm=cell * frame.pixel_nm, trust=trust)
    nodes = grid.nodes_nm
    index = ((nodes - match.corner_nm) / match.cell_nm).astype(np.float32)
    field_nm = remapped(match.field_nm, index, cv2.BORDER_REPLICATE)
    return replace(grid, field_nm=field_nm, trust=match.trust_at(nodes))


def _in_pixels(match: Match, frame: Picture) -> tuple[Array, int]:
    return match.field_nm / np.float32(frame.pixel_nm), round(match.cell_nm / frame.pixel_nm)


def _index(fixed: Picture, moving: Picture, match: Match) -> Array:
    """Where each pixel of `fixed` lies in `moving`, for a match whose grid suits `fixed`."""
    field, cell = _in_pixels(match, fixed)
    return moving_index(fixed, moving, match.affine, flow.spread(field, cell, fixed.pixels.shape))


def _most_alike(
    fixed: Portrait, moving: Portrait, match: Match, pixel_nm: float
) -> tuple[Picture, Picture]:
    """One plane of each section: the blends of their channels that correlate best.

    Canonical correlation weighs each channel by what it shares with the other section, with
    either sign. Edges count as one more channel, for stains that share little else.
    """
    pictures = [portrait.channels.resampled(pixel_nm) for portrait in (fixed, moving)]
    stacks = [list(np.moveaxis(picture.pixels, 2, 0).copy()) for picture in pictures]
    if match.look == "edges" or match.score < 0.5:
        stacks = [[*planes, edges(np.mean(planes, axis=0))] for planes in stacks]
    if len(stacks[0]) == len(stacks[1]) == 1:
        sign = -1 if match.look == "reversed" else 1
        return pictures[0].showing(stacks[0][0]), pictures[1].showing(sign * stacks[1][0])
    cell = 2 * round(match.cell_nm / pixel_nm / 2) or 2
    index = _index(pictures[0], pictures[1], _regridded(match, pictures[0], cell))[::2, ::2].copy()
    first = np.stack([band_pass(plane, 3.0)[::2, ::2].ravel() for plane in stacks[0]])
    second = np.stack([remapped(band_pass(plane, 3.0), index).ravel() for plane in stacks[1]])
    blends = _canonical_weights(first, second)
    first_plane, second_plane = (
        np.einsum("c,cyx->yx", weights.astype(np.float32), planes)
        for weights, planes in zip(blends, stacks, strict=True)
    )
    return pictures[0].showing(first_plane), pictures[1].showing(second_plane)


def _canonical_weights(first: Array, second: Array) -> tuple[Array, Array]:
    """Weights for two `(channels, samples)` arrays: all canonical pairs, the better ones more."""
    both = np.concatenate([first, second])
    # The strong outline, which every channel shares, must not outvote the inside.
    both = both / np.sqrt(np.square(both).mean(axis=0) + np.square(both).mean() + 1e-12)
    moments, n = np.einsum("is,js->ij", both, both).astype(float), len(first)
    whiteners = [
        linalg.inv(linalg.cholesky(own + (0.03 * own.trace() / len(own) + 1e-9) * np.eye(len(own))))
        for own in (moments[:n, :n], moments[n:, n:])
    ]
    left, strengths, right = linalg.svd(
        whiteners[0].T @ moments[:n, n:] @ whiteners[1], full_matrices=False
    )
    shares = (strengths / (strengths[0] + 1e-12)) ** 4
    return whiteners[0] @ left @ shares, whiteners[1] @ right.T @ shares


def _search(fixed: Picture, moving: Picture, match: Match, torn: bool) -> Match:
    """Follow the flow, which may reach many pixels."""
    field, cell = _in_pixels(match, fixed)
    still, other = texture(fixed.pixels, 4.0), texture(moving.pixels, 4.0)
    index = _index(fixed, moving, match)
    found = flow.optical_flow(still, remapped(other, index), thorough=torn)
    index = remapped(index, lattice(*still.shape) + found, cv2.BORDER_REPLICATE)
    warped = remapped(other, index)
    weight = local_correlation(still, warped, 3.0) ** 2
    trust = flow.pooled(weight, cell)
    if torn:
        field = _piecewise_smooth(field, flow.pooled(found * weight[..., None], cell), trust)
    else:
        field = flow.fit_field(field, flow.evidence(still, warped, weight, cell, found), _STIFFNESS)
    field_nm = field * np.float32(fixed.pixel_nm)
    return replace(match, field_nm=field_nm, trust=trust, score=correlation(still, warped))


def _piecewise_smooth(field: Array, pulls: Array, trust: Array) -> Array:
    """Add the flow, and take medians, which remove strays and keep a tear's step sharp."""
    sums = np.dstack([pulls, trust])
    sums += 0.05 * blurred(sums, 2.0)
    moved: Array = field + sums[..., :2] / (sums[..., 2:] + 1e-3)
    for _ in range(3):
        moved = np.dstack([cv2.medianBlur(moved[..., axis].copy(), 5) for axis in range(2)])
    return moved


def _polish(fixed: Picture, moving: Picture, match: Match) -> Match:
    """One Gauss-Newton step, for what is left under a pixel or so."""
    equations, trust, score = _gather(fixed, moving, match)
    field = flow.fit_field(_in_pixels(match, fixed)[0], equations, _STIFFNESS)
    return replace(match, field_nm=field * np.float32(fixed.pixel_nm), trust=trust, score=score)


def _gather(fixed: Picture, moving: Picture, match: Match) -> tuple[Array, Array, float]:
    """The evidence at each node, the trust in it, and the correlation of the two textures."""
    field, cell = _in_pixels(match, fixed)
    equations = np.zeros((5, *match.trust.shape), np.float32)
    trust, agreement = np.zeros_like(match.trust), np.zeros(2)
    for rows, kept in _bands(fixed.pixels.shape, cell):
        corner_nm = fixed.corner_nm + np.array([0, rows.start * fixed.pixel_nm])
        band = Picture(fixed.pixels[rows].astype(np.float32), corner_nm, fixed.pixel_nm)
        first = rows.start // cell
        nodes = slice(first, first + flow.node_shape(band.pixels, cell)[0])
        displacement = flow.spread(field[nodes], cell, band.pixels.shape)
        index = moving_index(band, moving, match.affine, displacement)
        other = remapped(moving.pixels, index, cv2.BORDER_REPLICATE).astype(np.float32)
        inside = cv2.inRange(index, (1, 1), (moving.size[0] - 2, moving.size[1] - 2)) > 0
        still, warped = texture(band.pixels), levelled(band_pass(other, 3.0) * inside, 4.5)
        weight = local_correlation(still, warped, 3.0) ** 2
        own = slice(kept.start - first, kept.stop - first)
        equations[:, kept] = flow.evidence(still, warped, weight, cell, None)[:, own]
        trust[kept] = flow.pooled(weight, cell)[own]
        energy = float(np.square(still).sum())
        agreement += (correlation(still, warped) * energy, energy)
    return equations, trust, float(agreement[0] / (agreement[1] + 1e-9))


def _bands(shape: tuple[int, ...], cell: int) -> Iterator[tuple[slice, slice]]:
    """Rows of pixels to work on at once, each with the rows of nodes that they decide."""
    node_rows = -(-shape[0] // cell) + 1
    step, halo = max(4, _BAND_PIXELS // (shape[1] * cell)), -(-_HALO // cell)
    for first in range(0, node_rows, step):
        last = min(first + step, node_rows)
        yield slice(max(0, first - 1 - halo) * cell, (last + halo) * cell), slice(first, last)


def _follow_guides(fixed: Portrait, moving: Portrait, match: Match) -> Match:
    """Add the outlines of the guiding structures to the evidence of the channels."""
    assert fixed.guide
    assert moving.guide
    overview_nm = max(fixed.channels.pixel_nm, moving.channels.pixel_nm)
    extent_nm = pair_extent_nm(fixed, moving)
    guided = match
    for pixel_nm in _pixel_sizes(extent_nm, overview_nm):
        stains = _most_alike(fixed, moving, guided, pixel_nm)
        first, second = fixed.guide.resampled(pixel_nm), moving.guide.resampled(pixel_nm)
        guided = _regridded(guided, first, _cell(extent_nm / pixel_nm, torn=False))
        for _ in range(3):
            channels, trust, _ = _gather(*stains, guided)
            outlines, more, _ = _gather(first, second, guided)
            field = _in_pixels(guided, first)[0]
            field = flow.fit_field(field, channels + _GUIDE_WEIGHT * outlines, _STIFFNESS)
            field_nm = field * np.float32(pixel_nm)
            guided = replace(guided, field_nm=field_nm, trust=np.maximum(trust, more))
    return guided.centred()
