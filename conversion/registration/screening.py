"""Finds the sections that must have no say in where the others lie: blank, foreign or damaged."""

from bisect import bisect_left, bisect_right
from collections.abc import Mapping, Sequence
from functools import partial
from itertools import pairwise

import numpy as np

from atlaspress.atlas.geometry import Array
from atlaspress.conversion.registration.damage import Damage, measure_damage
from atlaspress.conversion.registration.findings import Finding
from atlaspress.conversion.registration.matching import Matcher

_LONGEST_RUN = 3  # of foreign sections in a row
_AROUND = 7  # sections on either side that say what is usual
# A link's lead over chance, as a share of the lead that is to be expected there:
_UNLIKE = 0.7
_FOREIGN = 0.55
_RELATED = 0.28  # likewise, of its preference for one face
# Shares of the tissue:
_NOTICEABLE = 0.006
_RUINED = 0.25
_STRANGE = "foreign: it matches neither neighbour, so is misnumbered or of another specimen"


def screen(matcher: Matcher) -> dict[int, Finding]:
    """The findings on a series. On the way, each section is linked to its near neighbours."""
    findings = _blanks(matcher)
    sound = _link_sound(matcher, findings)
    if len(sound) > 3:
        findings |= _strangers(matcher, sound)
    judged = [n for n in matcher.sketches if not (n in findings and findings[n].left_out)]
    damages: dict[int, Damage] = {}
    damaged: dict[int, Finding] = {}
    # A damaged section is a poor witness, so its neighbours are looked at again without it.
    for _ in range(2):
        sound = _link_sound(matcher, findings | damaged)
        if len(sound) > 3:
            damages |= _measure(matcher, judged, sound)
            damaged = _damaged(dict(sorted(damages.items())))
    return findings | damaged


def _link_sound(matcher: Matcher, findings: Mapping[int, Finding]) -> list[int]:
    sound = [number for number in matcher.sketches if number not in findings]
    matcher.link([*pairwise(sound), *zip(sound, sound[2:], strict=False)])
    return sound


def _blanks(matcher: Matcher) -> dict[int, Finding]:
    sketches = matcher.sketches
    usual = np.quantile([sketch.contrast for sketch in sketches.values()], 0.75)
    return {
        number: Finding("blank", "blank: no tissue was found on it", left_out=True)
        for number, sketch in sketches.items()
        if sketch.contrast <= usual * (0.25 if sketch.fills_scan and sketch.grain > 0.5 else 0.03)
    }


def _usual(values: Array) -> Array:
    """The median around each of a row of values."""
    padded = np.pad(np.asarray(values, float), _AROUND, constant_values=np.nan)
    windows = np.lib.stride_tricks.sliding_window_view(padded, 2 * _AROUND + 1)
    return np.asarray(np.nanmedian(windows, axis=1))


def _strangers(matcher: Matcher, numbers: Sequence[int]) -> dict[int, Finding]:
    """Runs of sections that fit their neighbours worse than those fit each other."""
    leads = np.array([matcher.links[pair].lead for pair in pairwise(numbers)])
    usual = _usual(leads)
    weak = np.flatnonzero(leads < _UNLIKE * usual).tolist()
    runs = [(i, j) for i in weak for j in weak if 0 < j - i <= _LONGEST_RUN]
    matcher.link((numbers[i], numbers[j + 1]) for i, j in runs)
    findings: dict[int, Finding] = {}
    for i, j in sorted(runs, key=lambda run: run[1] - run[0]):
        run, sides = numbers[i + 1 : j + 1], (numbers[i], numbers[j + 1])
        if not findings.keys() & sides:
            expected = min(matcher.links[sides].lead, usual[i])
            edges = [(sides[0], run[0]), (run[-1], sides[1])]
            asymmetric = matcher.links[sides].face_gap > 2 * _RELATED * expected
            findings = _judge(matcher, run, edges, expected, asymmetric=asymmetric) | findings
    for end, inner, edge in ((0, 1, 0), (-1, -2, -1)):
        pair = (min(numbers[end], numbers[inner]), max(numbers[end], numbers[inner]))
        if numbers[inner] not in findings:
            remote = pair[1] - pair[0] > np.median(np.diff(numbers))
            expected = 0.7 * min(usual[edge], leads[inner])
            findings |= _judge(matcher, [numbers[end]], [pair], expected, excused=bool(remote))
    return findings


def _judge(
    matcher: Matcher,
    run: Sequence[int],
    edges: Sequence[tuple[int, int]],
    expected: float,
    *,
    excused: bool = False,
    asymmetric: bool = False,
) -> dict[int, Finding]:
    link = max((matcher.links[edge] for edge in edges), key=lambda link: link.lead)
    if link.lead >= _UNLIKE * expected or expected < 0.1:
        return {}
    related = min(matcher.links[edge].face_gap for edge in edges) > _RELATED * expected
    others = [matcher.sketches[n] for edge in edges for n in edge if n not in run]
    # Near its tip a specimen changes fast, and is not to be taken for another.
    sizes = [matcher.sketches[run[0]].area_nm2, *(other.area_nm2 for other in others)]
    largest = max(sketch.area_nm2 for sketch in matcher.sketches.values())
    tip = max(sizes) < 0.2 * largest and sizes[0] < 1.3 * max(sizes[1:])
    if excused or tip or related or (link.lead >= _FOREIGN * expected and not asymmetric):
        reason = "unlike its neighbours: it may be damaged, out of order or of another stain"
        return dict.fromkeys(run, Finding("unlike", reason))
    faint = 0.25 * min(other.contrast for other in others)
    small = 0.1 * min(other.area_nm2 for other in others)
    return {
        number: Finding("blank", "blank: next to no tissue was found on it", left_out=True)
        if matcher.sketches[number].contrast < faint or matcher.sketches[number].area_nm2 < small
        else Finding("foreign", _STRANGE, left_out=True)
        for number in run
    }


def _measure(matcher: Matcher, judged: Sequence[int], sound: Sequence[int]) -> dict[int, Damage]:
    """Where sections lack tissue, or have it twice over, while two sound neighbours agree."""
    trios, step = [], int(np.diff(list(matcher.sketches)).min())
    for own in judged:
        start, end = bisect_left(sound, own), bisect_right(sound, own)
        before, after = sound[max(0, start - 2) : start][::-1], sound[end : end + 2]
        a, b = (before[0], after[0]) if before and after else before or after
        trios.append((a, own, b))
    matcher.link(pair for a, own, b in trios for pair in ((a, own), (a, b)))
    jobs = {
        own: partial(
            measure_damage,
            matcher.portraits[a],
            matcher.portraits[own],
            matcher.portraits[b],
            matcher.links[a, own].best,
            matcher.links[a, b].best,
            a < own < b,
            (max(a, own, b) - min(a, own, b)) / step,
        )
        for a, own, b in trios
    }
    return {n: damage for n, damage in matcher.run("Looking for damage", jobs).items() if damage}


def _damaged(damages: Mapping[int, Damage]) -> dict[int, Finding]:
    if not damages:
        return {}
    gaps = _usual(np.array([damage.gap for damage in damages.values()]))
    folds = _usual(np.array([damage.fold for damage in damages.values()]))
    findings = {
        number: _describe(damage, usual_gap, usual_fold)
        for (number, damage), usual_gap, usual_fold in zip(
            damages.items(), gaps, folds, strict=True
        )
    }
    return {number: finding for number, finding in findings.items() if finding}


def _describe(damage: Damage, usual_gap: float, usual_fold: float) -> Finding | None:
    gap = damage.gap if damage.gap > max(_NOTICEABLE * damage.doubt, 4 * usual_gap) else 0
    fold = damage.fold if damage.fold > max(_NOTICEABLE * damage.doubt, 4 * usual_fold) else 0
    if gap and gap >= fold:
        reason = f"torn: a gap lies where its neighbours have {gap:.0%} of their tissue"
        return Finding("torn", reason, left_out=gap > _RUINED)
    if fold:
        reason = f"folded or soiled: {fold:.0%} of it is far denser than its neighbours"
        return Finding("folded", reason, left_out=fold > _RUINED)
    return None
