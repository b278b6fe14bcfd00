"""The steps from the portraits of a series to the transform of each section, in order."""

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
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
from atlaspress.conversion.registration.grids import Grid, grid_of, rebase
from atlaspress.conversion.registration.landmarks import Landmarks
from atlaspress.conversion.registration.matches import Fit, Match, Pair
from atlaspress.conversion.registration.matching import Matcher, refine_stored
from atlaspress.conversion.registration.pictures import angle_of, shift, turn
from atlaspress.conversion.registration.poses import Poses, find_face_down, solve_poses
from atlaspress.conversion.registration.screening import screen
from atlaspress.conversion.registration.settings import RegistrationSettings
from atlaspress.conversion.registration.shape import keep_shape
from atlaspress.conversion.registration.shelves import Stack

_DISAGREEING = 0.12  # of the tissue's size: how far a link may put it from where its pose does


@dataclass
class Aligner:
    """Aligns the sections that a matcher has surveyed, and puts them on a stack."""

    stack: Stack
    matcher: Matcher
    settings: RegistrationSettings
    landmarks: Landmarks
    findings: dict[int, Finding] = field(default_factory=dict)
    mirrored: set[int] = field(default_factory=set)

    def align_sound(self) -> None:
        """Screen the sections, and align those that are sound."""
        stack, matcher, settings = self.stack, self.matcher, self.settings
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
        self._solve(poses, depths)
        poses = {number: stack.poses[number] for number in sound}
        reflections = [
            np.linalg.inv(poses[b]) @ self._linked((a, b), wrong_way=True).affine @ poses[a]
            for a, b in pairwise(sound)
        ]
        changes = keep_shape(poses, matcher.sketches, depths, reflections)
        rebase(stack, changes, matcher.sketches)
        if self.landmarks.points and settings.method != "rigid":
            self.landmarks.pull(stack, grid_of(stack, stack.poses, matcher.sketches))

    def add_bridged(self) -> None:
        """Fit each bridged section between its sound neighbours, which stay where they are."""
        stack, sound = self.stack, np.array(list(self.stack))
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
        fitted = {n for n in sides if self.findings[n].fault not in ("blank", "foreign")}
        linked = [number for number in sides if number in fitted or number in pinned]
        self.matcher.link((side, number) for number in linked for side in sides[number])
        for number in linked:
            self._find_face_between(number, sides[number])
        if self.settings.method == "rigid":
            fitted -= pinned.keys()
        starts = {(s, n): self._linked((s, n)) for n in sorted(fitted) for s in sides[n]}
        matches = self._refine("Fitting damaged sections", starts)
        for number, own in sides.items():
            if number in fitted:
                stack[number] = self._between({side: matches[side, number] for side in own}, number)
            elif number in pinned:
                self._pin(number, own)
            else:
                stack[number] = self._beside(own[0], number)

    def remarks(self) -> dict[int, Finding]:
        """All findings, with the sections that were put right and are not in the recipe."""
        upright = {n: np.cos(angle_of(pose)) for n, pose in self.stack.poses.items()}
        # Where sections lie every which way, none of them is the wrong way round.
        orderly = np.mean(np.abs(list(upright.values())) > 0.7) > 0.8
        remarks = dict(self.findings)
        for number in self.stack:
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

    def _linked(self, pair: Pair, *, wrong_way: bool = False) -> Fit:
        opposite = (pair[0] in self.mirrored) != (pair[1] in self.mirrored)
        return self.matcher.links[pair].facing(opposite=opposite != wrong_way)

    def _solve_poses(self, sound: Collection[int]) -> Poses:
        sketches = {number: self.matcher.sketches[number] for number in sound}
        pairs = sorted((a, b) for a, b in self.matcher.links if a < b and {a, b} <= sketches.keys())
        affines = {pair: self._linked(pair).affine for pair in pairs}
        leads = [self._linked(pair).score - self.matcher.links[pair].chance for pair in pairs]
        return solve_poses(sketches, affines, np.maximum(leads, 0.02) ** 3, self.mirrored)

    def _solve(self, poses: Poses, depths: Floats) -> None:
        method, sketches = self.settings.method, self.matcher.sketches
        if method == "rigid" or len(poses) == 1:
            self._solve_rigid(poses)
        elif method == "blocks":
            solve_blocks(self.stack, self.matcher, poses, partial(self._match_finely, poses))
        else:
            matches = self._match_finely(poses, list(pairwise(poses)))
            grid = Grid.around(poses, sketches, (match.cell_nm for match in matches.values()))
            solve_elastic(self.stack, poses, matches, grid, depths)

    def _solve_rigid(self, poses: Poses) -> None:
        matches = self._match_finely(poses, list(pairwise(poses)))
        pinned = [pair for pair, _, _ in self.landmarks.pairs() if poses.keys() >= set(pair)]
        affines = {pair: match.affine for pair, match in matches.items()}
        affines |= {pair: self._linked(pair).affine for pair in pinned}
        trust = np.array([100.0 if pair in pinned else 1.0 for pair in affines])
        sketches = {number: self.matcher.sketches[number] for number in poses}
        for number, pose in solve_poses(sketches, affines, trust, self.mirrored).items():
            self.stack[number] = Transform(pose)

    def _match_finely(self, poses: Poses, pairs: list[Pair]) -> Mapping[Pair, Match]:
        """Refine each pair's own link, or, where the other links outvoted it, what they imply."""
        self.matcher.link(pairs)
        starts = {pair: self._linked(pair) for pair in pairs}
        for (a, b), start in starts.items():
            implied, sketch = poses[b] @ np.linalg.inv(poses[a]), self.matcher.sketches[a]
            apart = apply_affine(implied - start.affine, sketch.outline_nm)
            if np.hypot(*apart.T).max() > _DISAGREEING * sketch.extent_nm:
                starts[a, b] = replace(start, affine=implied)
        return self._refine("Matching in detail", starts)

    def _refine(self, title: str, starts: Mapping[Pair, Fit]) -> Mapping[Pair, Match]:
        portraits, elastic = self.matcher.portraits, self.settings.method != "rigid"
        torn = {n for n, f in self.findings.items() if elastic and f.fault in ("torn", "folded")}
        pins = self.landmarks.shared
        jobs = {
            (a, b): partial(refine_stored, portraits[a], portraits[b], fit, b in torn, pins((a, b)))
            for (a, b), fit in starts.items()
        }
        return self.matcher.run(title, jobs)

    def _between(self, matches: Mapping[int, Match], number: int) -> Transform:
        """The blend of where each neighbour's tissue is found on a section."""
        poses = {side: self.stack.poses[side] for side in matches}
        grid = Grid.around(poses, self.matcher.sketches, (m.cell_nm for m in matches.values()))
        best = max(matches, key=lambda side: matches[side].score)
        places, weights = {}, {}
        for side, match in matches.items():
            on_side = self.stack[side].to_section(grid.nodes_nm)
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

    def _pin(self, number: int, anchors: Sequence[int]) -> None:
        """Place a section by its landmarks alone."""
        stack = self.stack
        pose = self._linked((anchors[0], number)).affine @ stack.poses[anchors[0]]
        stack[number] = Transform(pose)
        if self.settings.method != "rigid":
            grid = Grid.around({number: pose}, self.matcher.sketches, ())
            self.landmarks.pull_onto(stack, grid, number, anchors)

    def _beside(self, side: int, number: int) -> Transform:
        """A section that nothing can be matched on, centred on its neighbour as it was scanned."""
        sketches = self.matcher.sketches
        centre = apply_affine(np.linalg.inv(self.stack.poses[side]), sketches[side].centre_nm)
        facing = turn(0, mirrored=number in self.mirrored)
        return Transform(shift(sketches[number].centre_nm) @ facing @ shift(-centre))
