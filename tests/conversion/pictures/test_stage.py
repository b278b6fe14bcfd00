import numpy as np
import pytest
from PIL import Image

from atlaspress.atlas.folder import AtlasFolder
from tests.browser import centre_of, hued


@pytest.fixture(scope="module")
def halves(phantom):
    atlas = AtlasFolder.open(phantom)
    preview = Image.open(atlas.path / atlas.manifest.pictures / "preview.jpg")
    return np.split(np.asarray(preview), 2, axis=1)


def test_the_section_is_upright_and_in_its_channels_colours(halves):
    section, _ = halves
    rows, columns = np.nonzero(section.max(axis=2) > 100)
    assert np.ptp(columns) / np.ptp(rows) == pytest.approx(590 / 440, rel=0.04)
    heights = [centre_of(hued(section, hue))[1] for hue in ("magenta", "blue", "cyan")]
    assert heights == sorted(heights)  # red, nothing and green, each on top of blue


def test_the_structures_are_drawn_round_and_unmirrored_within_their_faded_shell(halves):
    _, solids = halves
    ball, rod = hued(solids, "magenta", least=30), hued(solids, "cyan", least=30)
    assert centre_of(ball)[0] < centre_of(rod)[0]  # from the front, its right is on our left
    rows, columns = np.nonzero(ball)
    assert ball.sum() == pytest.approx(np.pi / 4 * np.ptp(rows) * np.ptp(columns), rel=0.1)
    assert np.ptp(rows) == pytest.approx(np.ptp(columns), rel=0.08)
