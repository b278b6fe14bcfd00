"""Bends a registered stack onto pictures of the specimen from before it was cut.

Neighbours say best how a section lies against the next, and the reference how the stack runs as
a whole. So only the part of their difference that is slow along z is taken from the reference.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from scipy import ndimage

from atlaspress.atlas.errors import InputError
from atlaspress.atlas.geometry import Array, Floats, apply_affine
from atlaspress.conversion.registration.grids import Grid, Stack, grid_of, poses_of
from atlaspress.conversion.registration.matches import Link, Match
from atlaspress.conversion.registration.matching import Matcher, Stored, link_stored, refine_stored
from atlaspress.conversion.registration.pictures import angle_of, fit_rigid, is_mirrored
from atlaspress.conversion.registration.reslicing import cut_like_sections
from atlaspress.conversion.sections import Series

_MOST_MATCHED = 200
_LEAST_LEAD = 0.08
_SMOOTHING = 1.5  # σ, in sections


def follow_reference(stack: Stack, reference: Series, spacing_nm: float, matcher: Matcher) -> Stack:
    """The stack with the reference's shape, still upright and facing as the sections do."""
    if reference.voxel_to_world_nm is not None:
        reference = cut_like_sections(reference, list(stack), spacing_nm, matcher)
    numbers = [number for number in stack if number in reference.sections]
    if not numbers:
        raise InputError(
            f"The reference {reference.first.origin} shares no number with the sections. "
            "Number each photograph like the section that was cut after it."
        )
    matches = _match(reference, numbers[:: -(-len(numbers) // _MOST_MATCHED)], stack, matcher)
    grid = grid_of(stack, poses_of(stack), matcher.sketches)
    corrections, weights = _corrections(stack, matches, grid)
    slow = _along_the_series(corrections, list(stack))
    return {
        number: grid.through(
            transform.to_section(grid.nodes_nm + correction),
            weights,
            transform.affine,
            elastic=transform.grid_nm is not None,
        )
        for (number, transform), correction in zip(stack.items(), slow, strict=True)
    }


def _link(
    reference: Series, numbers: Sequence[int], matcher: Matcher
) -> tuple[dict[int, Stored], dict[int, Link], float]:
    """The reference's portraits, their links to the sections, and the ratio of their sizes."""
    portraits, sketches = matcher.portray("Reading the reference", [reference], [], numbers)
    jobs = {n: partial(link_stored, portraits[n], matcher.portraits[n]) for n in numbers}
    ratio = np.median([matcher.sketches[n].area_nm2 / sketches[n].area_nm2 for n in numbers])
    return portraits, matcher.run("Matching the reference", jobs), float(np.sqrt(ratio))


def _match(
    reference: Series, numbers: Sequence[int], stack: Stack, matcher: Matcher
) -> dict[int, Match]:
    """The fine matches from the reference to those sections that agree on how it lies."""
    portraits, links, ratio = _link(reference, numbers, matcher)
    if abs(np.log(ratio)) > 0.08:  # tissue shrinks, and photographs are seldom calibrated
        x_nm, y_nm = reference.pixel_size_nm
        scaled = replace(reference, pixel_size_nm=(x_nm * ratio, y_nm * ratio))
        portraits, links = max(
            ((portraits, links), _link(scaled, numbers, matcher)[:2]),
            key=lambda tried: float(np.median([link.lead for link in tried[1].values()])),
        )
    down = {n: is_mirrored(stack[n].affine) for n in numbers}
    gains = [(k.opposite.score - k.same.score) * (-1 if down[n] else 1) for n, k in links.items()]
    starts = {n: k.facing(opposite=down[n] != (np.mean(gains) > 0.02)) for n, k in links.items()}
    turns = np.exp(
        [1j * angle_of(np.linalg.inv(stack[n].affine) @ starts[n].affine) for n in numbers]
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
    jobs = {
        n: partial(refine_stored, portraits[n], matcher.portraits[n], starts[n], False)
        for n in good
    }
    return matcher.run("Matching the reference in detail", jobs)


def _corrections(
    stack: Stack, matches: Mapping[int, Match], grid: Grid
) -> tuple[dict[int, Array], Array]:
    """For each matched section, where the stack has what the reference has at each node."""
    few = (slice(None, None, 3),) * 2
    nodes = np.concatenate([m.nodes_nm[few].reshape(-1, 2) for m in matches.values()])
    trust = np.concatenate([m.trust[few].ravel() for m in matches.values()])
    places = np.concatenate(
        [stack[n].to_atlas(m.to_moving(m.nodes_nm[few])).reshape(-1, 2) for n, m in matches.items()]
    )
    number, match = next(iter(matches.items()))
    mirrored = is_mirrored(match.affine) != is_mirrored(stack[number].affine)
    on_reference = apply_affine(fit_rigid(places, nodes, trust, mirrored=mirrored), grid.nodes_nm)
    corrections = {
        n: (stack[n].to_atlas(m.to_moving(on_reference)) - grid.nodes_nm).astype(np.float32)
        for n, m in matches.items()
    }
    return corrections, np.sum([m.trust_at(on_reference) for m in matches.values()], axis=0)


def _along_the_series(corrections: Mapping[int, Array], numbers: Sequence[int]) -> Floats:
    """The corrections without single strays, for every section."""
    known, fields = list(corrections), np.stack(list(corrections.values()))
    if len(known) > len(numbers) / 3:
        fields = ndimage.median_filter(fields, (3, 1, 1, 1), mode="nearest")
    ranks = np.interp(numbers, known, np.arange(len(known)))
    below = ranks.astype(int)
    share = (ranks - below).astype(np.float32)[:, None, None, None]
    between = fields[below] * (1 - share) + fields[np.minimum(below + 1, len(known) - 1)] * share
    return np.asarray(ndimage.gaussian_filter1d(between, _SMOOTHING, axis=0, mode="nearest"))
