import numpy as np
import pytest

from atlaspress.conversion.pyramids.bridging import bridge_labels
from atlaspress.conversion.sections import Box
from tests.labels import ball
from tests.series import series_of


def test_a_bridged_disc_has_the_radius_in_between_however_it_is_read():
    small, large = (ball((1, 1200, 1200), (1010, 1000, 0.5), r)[0] for r in (40, 80))
    series = bridge_labels(series_of({0: small.astype(np.uint8), 4: large.astype(np.uint8)}))
    whole = series.sections[1].read()
    assert (whole.sum() / np.pi) ** 0.5 == pytest.approx(50, abs=1)
    box = Box(990, 1000, 1100, 1190)
    assert np.array_equal(series.sections[1].read(box), whole[box.slices])


@pytest.mark.parametrize("around", [0, 255])
def test_a_slanting_vessel_is_not_lost_in_a_gap(around):
    before, after = np.full((2, 50, 50), around, np.uint8)
    before[10:13, 10:13] = after[20:23, 20:23] = 1
    series = bridge_labels(series_of({0: before, 3: after}))
    assert [(section.read() == 1).sum() for section in series.sections.values()] == [9] * 4


@pytest.mark.parametrize(("inside", "around"), [(1, 0), (0, 1), (2, 1)])
def test_a_ball_that_ends_within_a_gap_keeps_its_caps(inside, around):
    sphere = ball((40, 110, 110), (55, 55, 60), 50, (1, 1, 3))
    labels = np.where(sphere, inside, around).astype(np.uint8)
    missing = (2, 3, 4, 35, 36, 37)
    series = bridge_labels(series_of({z: p for z, p in enumerate(labels) if z not in missing}))
    radii = [((series.sections[z].read() == inside).sum() / np.pi) ** 0.5 for z in missing]
    assert radii == pytest.approx([(sphere[z].sum() / np.pi) ** 0.5 for z in missing], abs=4)
