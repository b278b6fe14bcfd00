"""Measures on a few pairs of neighbours whether a series needs registering."""

import numpy as np

from atlaspress.conversion.registration.matches import link_pair, match_near, pair_extent_nm
from atlaspress.conversion.registration.portraits import take_portrait
from atlaspress.conversion.sections import Series

_PLACES = 5
_MANY_PIXELS = 30_000_000  # beyond this, reading dominates and fewer sections are looked at
_MISPLACED = 0.005  # of the tissue's size


def propose_method(series: Series) -> str:
    """ "none" for a stack that is aligned already, and "elastic" for sections as they were cut."""
    numbers = list(series.sections)
    if len(numbers) < 3:
        return "none"
    places = 1 if np.prod(series.shape) > _MANY_PIXELS else _PLACES
    ranks = np.unique(np.linspace(0, len(numbers) - 3, places + 2)[1:-1].round().astype(int))
    jolts = [
        jolt for rank in ranks if (jolt := _jolt(series, numbers[rank : rank + 3])) is not None
    ]
    return "elastic" if jolts and np.median(jolts) > 1 else "none"


def _jolt(series: Series, numbers: list[int]) -> float | None:
    """How far the middle of three sections lies off the way between the others; 1 is too far.

    Anatomy moves steadily from section to section, and mounting does not.
    """
    before, middle, after = (take_portrait([series], [], [series.channels], n)[0] for n in numbers)
    links = [link_pair(middle, other) for other in (before, after)]
    if min(link.lead for link in links) < 0.06:
        return None
    first, second = map(match_near, (middle, middle), (before, after), (k.same for k in links))
    share = (numbers[1] - numbers[0]) / (numbers[2] - numbers[0])
    nodes = first.nodes_nm
    between = (1 - share) * first.to_moving(nodes) + share * second.to_moving(nodes)
    weights = first.trust * second.trust_at(nodes) + 1e-9
    jolt_nm = np.average(np.linalg.norm(between - nodes, axis=2), weights=weights)
    limit_nm = max(_MISPLACED * pair_extent_nm(middle, before), 0.7 * max(series.pixel_size_nm))
    return float(jolt_nm / limit_nm)
