"""Bends a registered stack onto pictures of the specimen from before it was cut.

Neighbours say best how a section lies against the next, and the reference how the stack runs as
a whole. So only the part of their difference that is slow along z is taken from the reference.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from scipy import ndimage

from atlaspress.atlas.errors import InputError
from atlaspress.atlas.geometry import Array, Floats, apply_affine
from atlaspress.conversion.registration.grids import Grid, grid_of
from atlaspress.conversion.registration.matches import Link, Match
from atlaspress.conversion.registration.matching import Matcher, Stored, link_stored, refine_stored
from atlaspress.conversion.registration.pictures import angle_of, fit_rigid, is_mirrored
from atlaspress.conversion.registration.reslicing import cut_like_sections
from atlaspress.conversion.registration.shelves import Stack
from atlaspress.conversion.sections import Series

_MOST_MATCHED = 200
_LEAST_LEAD = 0.08
_SMOOTHING = 1.5  # σ, in sections


def follow_reference(stack: Stack, reference: Series, spacing_nm: float, matcher: Matcher) -> None:
    """Give the stack the reference's shape, still upright and facing as the sections do."""
    if reference.voxel_to_world_nm is not None:
        reference = cut_like_sections(reference, list(stack), spacing_nm, matcher)
    numbers = [number for number in stack if number in reference.sections]
    if not numbers:
        raise InputError(
            f"The reference {reference.first.origin} shares no number with the sections. "
            "Number each photograph like the section that was cut after it."
        )
    matches = _match(reference, numbers[:: -(-len(numbers) // _MOST_MATCHED)], stack, matcher)
    grid = grid_of(stack, stack.poses, matcher.sketches)
    corrections, weights = _corrections(stack, matches, grid)
    slow = _along_the_series(corrections, list(matches), list(stack))
    for (number, transform), correction in zip(stack.items(), slow, strict=True):
        reached = transform.to_section(grid.nodes_nm + correction)
        elastic = transform.grid_nm is not None
        stack[number] = grid.through(reached, weights, transform.affine, elastic=elastic)


def _link(
    reference: Series, numbers: Sequence[int], matcher: Matcher
) -> tuple[dict[int, Stored], Mapping[int, Link], float]:
    """The reference's portraits, their links to the sections, and the ratio of their sizes."""
    portraits, sketches = matcher.portray("Reading the reference", [reference], [], numbers)
    jobs = {n: partial(link_stored, portraits[n], matcher.portraits[n]) for n in numbers}
    ratio = np.median([matcher.sketches[n].area_nm2 / sketches[n].area_nm2 for n in numbers])
    return portraits, matcher.run("Matching the reference", jobs), float(np.sqrt(ratio))


def _match(
    reference: Series, numbers: Sequence[int], stack: Stack, matcher: Matcher
) -> Mapping[int, Match]:
    """The fine matches from the reference to those sections that agree on how it lies."""
    portraits, links, ratio = _link(reference, numbers, matcher)
    if abs(np.log(ratio)) > 0.08:  # tissue shrinks, and photographs are seldom calibrated
        x_nm, y_nm = reference.pixel_size_nm
        scaled = replace(reference, pixel_size_nm=(x_nm * ratio, y_nm * ratio))
        portraits, links = max(
            ((portraits, links), _link(scaled, numbers, matcher)[:2]),
            key=lambda tried: float(np.median([link.lead for link in tried[1].values()])),
        )
    down = {n: is_mirrored(stack.poses[n]) for n in numbers}
    gains = [(k.opposite.score - k.same.score) * (-1 if down[n] else 1) for n, k in links.items()]
    starts = {n: k.facing(opposite=down[n] != (np.mean(gains) > 0.02)) for n, k in links.items()}
    turns = np.exp(
        [1j * angle_of(np.linalg.inv(stack.poses[n]) @ starts[n].affine) for n in numbers]
    )
    good = [
        number
        for number, turn in zip(numbers, turns, strict=True)
        if starts[number].score - links[number].chance > _LEAST_LEAD
        and abs(np.angle(turn / turns.sum())) < np.radians(25)
    ]
    if len(good) < len(numbers) / 3:
        raise InputError(
            f"Only {len(good)} of {len(numbers)} sections match the reference "
            f"{reference.first.origin}. Check that it shows the same specimen, cropped to the "
            "tissue that was cut, and check its pixel size; or remove 'reference'."
        )
    jobs = {n: partial(refine_stored, portraits[n], matcher.portraits[n], starts[n]) for n in good}
    return matcher.run("Matching the reference in detail", jobs)


def _corrections(stack: Stack, matches: Mapping[int, Match], grid: Grid) -> tuple[Array, Array]:
    """For each matched section, where the stack has what the reference has at each node."""
    few = (slice(None, None, 3),) * 2
    nodes = np.concatenate([m.nodes_nm[few].reshape(-1, 2) for m in matches.values()])
    trust = np.concatenate([m.trust[few].ravel() for m in matches.values()])
    places = np.concatenate(
        [stack[n].to_atlas(m.to_moving(m.nodes_nm[few])).reshape(-1, 2) for n, m in matches.items()]
    )
    number, match = next(iter(matches.items()))
    mirrored = is_mirrored(match.affine) != is_mirrored(stack.poses[number])
    on_reference = apply_affine(fit_rigid(places, nodes, trust, mirrored=mirrored), grid.nodes_nm)
    corrections, weights = (
        np.empty((len(matches), *grid.shape, 2), np.float32),
        np.zeros(grid.shape),
    )
    for correction, (number, match) in zip(corrections, matches.items(), strict=True):
        correction[:] = stack[number].to_atlas(match.to_moving(on_reference)) - grid.nodes_nm
        weights += match.trust_at(on_reference)
    return corrections, weights


def _along_the_series(
    corrections: Array, known: Sequence[int], numbers: Sequence[int]
) -> Iterator[Floats]:
    """The corrections of the `known` sections, without single strays, for every section."""
    if len(known) > len(numbers) / 3:
        corrections = ndimage.median_filter(corrections, (3, 1, 1, 1), mode="nearest")
    shares = np.column_stack([np.interp(numbers, known, own) for own in np.eye(len(known))])
    for row in ndimage.gaussian_filter1d(shares, _SMOOTHING, axis=0, mode="nearest"):
        yield np.einsum("k,kyxc->yxc", row[row > 0], corrections[row > 0])
