"""A match: where the tissue of one section lies on another. And the first, coarse one of a pair."""

from dataclasses import dataclass, replace
from typing import Literal, Self

import cv2
import numpy as np

from atlaspress.atlas.geometry import Array, Floats, apply_affine
from atlaspress.atlas.transforms import Transform
from atlaspress.conversion.registration import flow
from atlaspress.conversion.registration.pictures import (
    Picture,
    angle_of,
    blurred,
    bump,
    dot,
    edges,
    fit_rigid,
    inside,
    is_mirrored,
    lattice,
    local_correlation,
    nodes_of,
    remapped,
    texture,
)
from atlaspress.conversion.registration.portraits import Portrait
from atlaspress.conversion.registration.rotations import THUMBNAIL_PX, search_rotations

Pair = tuple[int, int]  # the numbers of the fixed and of the moving section
Look = Literal["stain", "reversed", "edges", "inside"]  # in what guise two sections are alike

COARSE_PX = 128  # across the larger tissue
_CELL = 6
_CANDIDATES = 4
# A link needs no second look if it scores this well, or prefers one face by this much:
_CONVINCING, _DECIDED = 0.7, 0.13
# Near a specimen's tip outlines mislead. The signs are a poor lead, and a ratio of areas:
_GUESSING, _GROWN = 0.25, 1.15
_ALIKE = 0.45  # a score that the insides of two sections seldom reach by chance
SLIGHTLY_UPRIGHT, MOSTLY_UPRIGHT = 0.01, 0.06  # what a candidate gains by needing no turn


@dataclass(frozen=True, eq=False, slots=True)
class Fit:
    """The turn and shift from the fixed section to the moving one."""

    affine: Floats
    score: float  # the correlation of their textures, once matched
    look: Look = "stain"


@dataclass(frozen=True, eq=False, kw_only=True)
class Match(Fit):
    """A fit with a displacement, which is applied first, and the trust that each part deserves."""

    corner_nm: Floats  # where the first node lies on the fixed section
    cell_nm: float
    field_nm: Array  # (rows, columns, xy)
    trust: Array  # (rows, columns), 0 to 1

    def to_moving(self, points_nm: Array) -> Floats:
        return self.transform.to_section(points_nm)

    @property
    def transform(self) -> Transform:
        return Transform(self.affine, self.field_nm, self.cell_nm, self.corner_nm)

    def trust_at(self, points_nm: Array) -> Array:
        """The trust at `(rows, columns, xy)` positions on the fixed section."""
        index = (points_nm - self.corner_nm) / self.cell_nm
        return remapped(self.trust, index.astype(np.float32))

    @property
    def nodes_nm(self) -> Floats:
        return nodes_of(self.corner_nm, self.cell_nm, self.trust.shape)

    def centred(self) -> Self:
        """The same match, with `affine` the turn and shift that come nearest to it."""
        nodes = self.nodes_nm
        reached = apply_affine(self.affine, nodes + self.field_nm)
        rigid = fit_rigid(nodes, reached, self.trust, mirrored=is_mirrored(self.affine))
        field = apply_affine(np.linalg.inv(rigid), reached) - nodes
        return replace(self, affine=rigid, field_nm=field.astype(np.float32))

    def pinned(self, start_nm: Floats, end_nm: Floats) -> Self:
        """The match, bent so that these points of the fixed section reach those of the moving."""
        back = np.linalg.inv(self.affine)
        misses = apply_affine(back, end_nm) - apply_affine(back, self.to_moving(start_nm))
        return replace(self, field_nm=self.field_nm + bump(start_nm, misses, self.nodes_nm))


@dataclass(frozen=True, eq=False, slots=True)
class Link:
    """How two sections fit: at best with the same face up, and with opposite faces."""

    same: Fit
    opposite: Fit
    chance: float  # the score of a wrong rotation

    def facing(self, *, opposite: bool) -> Fit:
        return self.opposite if opposite else self.same

    @property
    def lead(self) -> float:
        """How far the best score lies above chance."""
        return self.best.score - self.chance

    @property
    def face_gap(self) -> float:
        """How much one face is preferred. Outlines fit either way; only shared detail does this."""
        return abs(self.same.score - self.opposite.score)

    @property
    def best(self) -> Fit:
        return self.facing(opposite=self.opposite.score > self.same.score)


def link_pair(fixed: Portrait, moving: Portrait, upright: float = SLIGHTLY_UPRIGHT) -> Link:
    """Match two sections coarsely, whatever their rotation and stains."""
    link = _link(fixed, moving, "stain", upright)
    looks: list[Look] = ["edges"]
    if fixed.sketch.brightfield != moving.sketch.brightfield:
        looks.insert(0, "reversed")
    for look in looks:
        if link.best.score < _CONVINCING and link.face_gap < _DECIDED:
            other = _link(fixed, moving, look, upright)
            gain = _favour(other.best.affine, upright) - _favour(link.best.affine, upright)
            if other.lead + gain > 1.3 * link.lead + 0.02:
                link = other
    smaller, larger = sorted(portrait.sketch.area_nm2 for portrait in (fixed, moving))
    if link.lead < _GUESSING and larger > _GROWN * smaller:
        return _without_outlines(link, _link(fixed, moving, "inside", upright))
    return link


def _without_outlines(link: Link, inner: Link) -> Link:
    """A link, with the turn and shift that its sections' insides give, if those clearly agree.

    Broad shading is soon alike by chance, so the scores, which tell foreign sections, are kept.
    """
    same, opposite = (
        replace(other, score=own.score) if other.score > max(_ALIKE, own.score + 0.1) else own
        for own, other in ((link.same, inner.same), (link.opposite, inner.opposite))
    )
    return Link(same, opposite, link.chance)


def match_near(fixed: Portrait, moving: Portrait, fit: Fit) -> Match:
    """The coarse match of two sections that a fit brings roughly together."""
    first, second = _textures(*_coarse_stains(fixed, moving), fit.look)
    return replace(_settle(first, second, fit.affine), look=fit.look)


def pair_extent_nm(fixed: Portrait, moving: Portrait) -> float:
    """The size of the larger tissue, which sets the scales that a pair is matched on."""
    least = 24 * max(fixed.channels.pixel_nm, moving.channels.pixel_nm)
    return max(fixed.sketch.extent_nm, moving.sketch.extent_nm, least)


def moving_index(fixed: Picture, moving: Picture, affine: Floats, displacement: Array) -> Array:
    """For each pixel of `fixed`, displaced by so many pixels, its float32 index in `moving`."""
    matrix = np.linalg.inv(moving.to_nm) @ affine @ fixed.to_nm
    return cv2.transform(lattice(*displacement.shape[:2]) + displacement, matrix[:2])


def _coarse_stains(fixed: Portrait, moving: Portrait) -> tuple[Picture, Picture]:
    extent_nm = pair_extent_nm(fixed, moving)
    finest_nm = max(fixed.channels.pixel_nm, moving.channels.pixel_nm)
    pixel_nm = max(extent_nm / COARSE_PX, min(finest_nm, extent_nm / THUMBNAIL_PX))
    return fixed.stain(pixel_nm), moving.stain(pixel_nm)


def _textures(fixed: Picture, moving: Picture, look: Look) -> tuple[Picture, Picture]:
    first, second = fixed.pixels, -moving.pixels if look == "reversed" else moving.pixels
    if look == "inside":
        return fixed.showing(inside(first)), moving.showing(inside(second))
    if look == "edges":
        first, second = edges(first), edges(second)
    return fixed.showing(texture(first)), moving.showing(texture(second))


def _link(fixed: Portrait, moving: Portrait, look: Look, upright: float) -> Link:
    stains = _coarse_stains(fixed, moving)
    thumb_nm = pair_extent_nm(fixed, moving) / THUMBNAIL_PX
    thumbs = _textures(stains[0].resampled(thumb_nm), stains[1].resampled(thumb_nm), look)
    first, second = _textures(*stains, look)
    searches = search_rotations(*thumbs)
    highest = max(found[0][0] for found in searches)
    bests: list[Fit] = []
    for found in searches:
        heights = np.array([height + 2 * _favour(affine, upright) for height, affine in found])
        order = np.argsort(-heights, kind="stable")[:_CANDIDATES]
        likely = [i for i in order if i == order[0] or heights[i] > 0.8 * highest]
        tried = [_settle(first, second, found[i][1]) for i in likely]
        best = max(tried, key=lambda match: match.score + _favour(match.affine, upright))
        bests.append(Fit(best.affine, best.score, look))
    chance = _settle(first, second, searches[0][:_CANDIDATES][-1][1]).score
    return Link(bests[0], bests[1], min(chance, bests[0].score))


def _favour(affine: Floats, upright: float) -> float:
    return upright * float(np.cos(angle_of(affine)))


def _settle(fixed: Picture, moving: Picture, affine: Floats) -> Match:
    """Let one texture flow onto the other, but only smoothly, so that a wrong start scores low."""
    still, shape = fixed.pixels, fixed.pixels.shape

    def warped(displacement: Array) -> Array:
        return remapped(moving.pixels, moving_index(fixed, moving, affine, displacement))

    found = flow.optical_flow(still, warped(np.zeros((*shape, 2), np.float32)))
    weight = local_correlation(still, warped(found), 2.5) ** 2
    trust = flow.pooled(weight, _CELL)
    pulls = flow.pooled(found * weight[..., None], _CELL)
    sums = np.dstack([pulls, trust])
    sums = blurred(sums, 1.0) + 0.02 * blurred(sums, 4.0)
    field = sums[..., :2] / (sums[..., 2:] + 1e-4)
    shared = dot(still, warped(flow.spread(field, _CELL, shape)))
    score = shared / (np.sqrt(dot(still, still) * dot(moving.pixels, moving.pixels)) + 1e-9)
    return Match(
        affine,
        float(score),
        corner_nm=fixed.corner_nm,
        cell_nm=_CELL * fixed.pixel_nm,
        field_nm=field * np.float32(fixed.pixel_nm),
        trust=trust,
    ).centred()
