"""The steps from the portraits of a series to the transform of each section, in order."""

import math
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import pairwise

import numpy as np

from atlaspress.atlas.errors import InputError
from atlaspress.atlas.geometry import Floats, apply_affine
from atlaspress.atlas.transforms import Transform
from atlaspress.conversion.registration.blocks import solve_blocks
from atlaspress.conversion.registration.elastic import solve_elastic
from atlaspress.conversion.registration.findings import Finding
from atlaspress.conversion.registration.grids import Grid, Stack, grid_of, poses_of, rebased
from atlaspress.conversion.registration.landmarks import Landmarks
from atlaspress.conversion.registration.matches import Match
from atlaspress.conversion.registration.matching import Matcher, Pair, match_stored_near
from atlaspress.conversion.registration.pictures import angle_of, shift, turn
from atlaspress.conversion.registration.poses import Poses, find_face_down, solve_poses
from atlaspress.conversion.registration.screening import screen
from atlaspress.conversion.registration.settings import RegistrationSettings
from atlaspress.conversion.registration.shape import keep_shape

_DISAGREEING = 0.12  # of the tissue's size: how far a link may put it from where its pose does


@dataclass
class Aligner:
    """Aligns the sections that a matcher has surveyed."""

    matcher: Matcher
    settings: RegistrationSettings
    landmarks: Landmarks
    findings: dict[int, Finding] = field(default_factory=dict)
    mirrored: set[int] = field(default_factory=set)

    def align_sound(self) -> Stack:
        """Screen the sections, and align those that are sound."""
        matcher, settings = self.matcher, self.settings
        found, kept = screen(matcher), {*settings.keep, *self.landmarks.points}
        self.findings = {
            n: replace(finding, left_out=False) if n in kept else finding
            for n, finding in found.items()
        }
        sound = [number for number in matcher.sketches if number not in found]
        if not sound:
            raise InputError(
                'No tissue was found on any section. Check the sources, or set register = "none".'
            )
        matcher.link(pairwise(sound))
        matcher.links |= self.landmarks.links(matcher.sketches)
        self._find_faces(sound)
        poses = self._solve_poses(sound)
        depths = np.array(sound, float) / max(1, math.gcd(*np.diff(sound)))
        stack = self._solve(poses, depths)
        poses = poses_of(stack)
        reflections = [
            np.linalg.inv(poses[b]) @ self._linked((a, b), wrong_way=True).affine @ poses[a]
            for a, b in pairwise(sound)
        ]
        changes = keep_shape(poses, matcher.sketches, depths, reflections)
        stack = rebased(stack, changes, matcher.sketches)
        if self.landmarks.points and settings.method != "rigid":
            stack = self.landmarks.pull(stack, grid_of(stack, poses_of(stack), matcher.sketches))
        return stack

    def add_bridged(self, stack: Stack) -> Stack:
        """Fit each bridged section between its sound neighbours, which stay where they are."""
        sound = np.array(list(stack))
        sides = {
            number: [int(n) for n in (*sound[sound < number][-1:], *sound[sound > number][:1])]
            for number, finding in self.findings.items()
            if finding.bridged
        }
        pins = [pair for pair, _, _ in self.landmarks.pairs()]
        pinned = {
            number: anchors
            for number in sides
            if (anchors := [n for pair in pins if number in pair for n in pair if n in stack])
        }
        sides |= pinned
        fitted = [
            n for n in sides if n in pinned or self.findings[n].fault not in ("blank", "foreign")
        ]
        pairs = [(side, number) for number in fitted for side in sides[number]]
        self.matcher.link(pairs)
        for number in fitted:
            self._find_face_between(number, sides[number])
        matches = {pair: self._linked(pair) for pair in pairs}
        if self.settings.method != "rigid":
            for faults, torn in ((("torn", "folded"), True), (("unlike",), False)):
                starts = {p: matches[p] for p in pairs if self.findings[p[1]].fault in faults}
                matches |= self.matcher.refine(starts, torn=torn)
            matches = {pair: self.landmarks.honoured(pair, m) for pair, m in matches.items()}
        else:
            matches |= self.matcher.refine({p: matches[p] for p in pairs if p[1] not in pinned})
        added = {
            number: self._between(stack, {s: matches[s, number] for s in sides[number]}, number)
            if number in fitted
            else self._beside(stack, sides[number][0], number)
            for number in sides
        }
        return dict(sorted((stack | added).items()))

    def remarks(self, stack: Stack) -> dict[int, Finding]:
        """All findings, with the sections that were put right and are not in the recipe."""
        upright = {n: np.cos(angle_of(transform.affine)) for n, transform in stack.items()}
        # Where sections lie every which way, none of them is the wrong way round.
        orderly = np.mean(np.abs(list(upright.values())) > 0.7) > 0.8
        remarks = dict(self.findings)
        for number in stack:
            if number in self.mirrored and number not in self.settings.flip:
                remark = Finding("face down", "mounted face down, and mirrored")
            elif orderly and upright[number] < -0.7:
                remark = Finding("half-turned", "mounted half-turned, and turned back")
            else:
                continue
            if earlier := remarks.get(number):
                remark = replace(earlier, reason=f"{earlier.reason}; {remark.reason}")
            remarks[number] = remark
        return dict(sorted(remarks.items()))

    def _find_faces(self, sound: list[int]) -> None:
        flip, keep = self.settings.flip, self.settings.keep
        self.mirrored = find_face_down(sound, self.matcher.links, flip, keep) | set(flip)

    def _find_face_between(self, number: int, sides: Iterable[int]) -> None:
        links = {side: self.matcher.links[side, number] for side in sides}
        gains = [
            (link.opposite.score - link.same.score) * (-1 if side in self.mirrored else 1)
            for side, link in links.items()
        ]
        if np.mean(gains) > 0.06 and min(gains) > 0 and number not in self.settings.keep:
            self.mirrored.add(number)

    def _linked(self, pair: Pair, *, wrong_way: bool = False) -> Match:
        opposite = (pair[0] in self.mirrored) != (pair[1] in self.mirrored)
        return self.matcher.links[pair].facing(opposite=opposite != wrong_way)

    def _solve_poses(self, sound: Collection[int]) -> Poses:
        sketches = {number: self.matcher.sketches[number] for number in sound}
        pairs = sorted((a, b) for a, b in self.matcher.links if a < b and {a, b} <= sketches.keys())
        matches = {pair: self._linked(pair) for pair in pairs}
        leads = [matches[pair].score - self.matcher.links[pair].chance for pair in pairs]
        return solve_poses(sketches, matches, np.maximum(leads, 0.02) ** 3, self.mirrored)

    def _solve(self, poses: Poses, depths: Floats) -> Stack:
        if self.settings.method == "blocks" and len(poses) > 1:
            return solve_blocks(self.matcher, poses, partial(self._match_finely, poses))
        matches = self._match_finely(poses, list(pairwise(poses)))
        if self.settings.method == "rigid" or not matches:
            pinned = {pair: self._linked(pair) for pair, _, _ in self.landmarks.pairs()}
            matches |= {pair: match for pair, match in pinned.items() if poses.keys() >= set(pair)}
            sketches = {number: self.matcher.sketches[number] for number in poses}
            trust = np.array([100.0 if pair in pinned else 1.0 for pair in matches])
            poses = solve_poses(sketches, matches, trust, self.mirrored)
            return {number: Transform(pose) for number, pose in poses.items()}
        grid = Grid.around(poses, self.matcher.sketches, (m.cell_nm for m in matches.values()))
        return solve_elastic(poses, matches, grid, depths)

    def _match_finely(self, poses: Poses, pairs: list[Pair]) -> dict[Pair, Match]:
        """Refine each pair's own link, or, where the other links outvoted it, what they imply."""
        matcher = self.matcher
        matcher.link(pairs)
        starts, outvoted = {pair: self._linked(pair) for pair in pairs}, {}
        for a, b in pairs:
            implied, sketch = poses[b] @ np.linalg.inv(poses[a]), matcher.sketches[a]
            apart = apply_affine(implied - starts[a, b].affine, sketch.outline_nm)
            if np.hypot(*apart.T).max() > _DISAGREEING * sketch.extent_nm:
                portraits = matcher.portraits[a], matcher.portraits[b]
                outvoted[a, b] = partial(match_stored_near, *portraits, implied, starts[a, b].look)
        matches = matcher.refine(starts | matcher.run("Matching sections again", outvoted))
        return {pair: self.landmarks.honoured(pair, match) for pair, match in matches.items()}

    def _between(self, stack: Stack, matches: Mapping[int, Match], number: int) -> Transform:
        """The blend of where each neighbour's tissue is found on a section."""
        poses = {side: stack[side].affine for side in matches}
        grid = Grid.around(poses, self.matcher.sketches, (m.cell_nm for m in matches.values()))
        best = max(matches, key=lambda side: matches[side].score)
        places, weights = {}, {}
        for side, match in matches.items():
            on_side = stack[side].to_section(grid.nodes_nm)
            places[side] = match.to_moving(on_side)
            weights[side] = (match.trust_at(on_side) + 0.01) / abs(side - number)
        extent_nm = self.matcher.sketches[best].extent_nm
        agreeing = [
            side
            for side in matches
            if np.median(np.abs(places[side] - places[best])) < _DISAGREEING * extent_nm / 2
        ]
        total = np.sum([weights[side] for side in agreeing], axis=0)
        reached = np.sum(
            [places[side] * (weights[side] / total)[..., None] for side in agreeing], 0
        )
        like = matches[best].affine @ poses[best]
        return grid.through(reached, total**2, like, elastic=self.settings.method != "rigid")

    def _beside(self, stack: Stack, side: int, number: int) -> Transform:
        """A section that nothing can be matched on, centred on its neighbour as it was scanned."""
        sketches = self.matcher.sketches
        centre = apply_affine(np.linalg.inv(stack[side].affine), sketches[side].centre_nm)
        facing = turn(0, mirrored=number in self.mirrored)
        return Transform(shift(sketches[number].centre_nm) @ facing @ shift(-centre))
