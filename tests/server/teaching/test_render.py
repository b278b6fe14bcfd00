import json

import numpy as np
import pytest
from PIL import Image

from atlaspress.atlas.errors import InputError
from atlaspress.server.teaching.render import render
from tests.browser import centre_of, hued
from tests.lessons import tour_file
from tests.phantom import BALL, ROD
from tests.projects import run
from tests.serving import change_manifest

SCALE = 0.25  # of the phantom's pixels in one of the picture's
CHANNELS = "fibres", "vessels"  # with the nuclei, they would make magenta and cyan too


def section_at(point):
    return {
        "layout": "xy",
        "position": [float(point[0]), 48, 24.5],
        "crossSectionScale": SCALE,
        "atlaspress": {"tint": 1, "images": {name: {"visible": False} for name in CHANNELS}},
    }


@pytest.mark.browser
def test_a_link_of_a_private_atlas_becomes_a_picture(author, atlas, state, tmp_path):
    change_manifest(atlas, private=True)
    link = author("POST", "/api/links", {"atlas": "phantom", "state": section_at(BALL)})
    options = "--link", link["url"], "--state", state, "--size", "401x300"
    result = run("render", atlas, *options, "-o", tmp_path / "ball.png")
    assert (result.returncode, result.stderr) == (0, "")
    ball = hued(np.asarray(Image.open(tmp_path / "ball.png")), "magenta")
    assert ball.shape == (300, 401)
    assert centre_of(ball) == pytest.approx([200.5, 150], abs=2)
    assert ball.sum() == pytest.approx(np.pi * (18 / SCALE) ** 2, rel=0.05)


@pytest.mark.browser
def test_a_movie_glides_from_step_to_step(phantom, state, tmp_path):
    ffmpeg = pytest.importorskip("imageio_ffmpeg")
    steps = [{"id": "a", "view": section_at(BALL)}, {"id": "b", "view": section_at(ROD)}]
    (tmp_path / "t.json").write_text(json.dumps(tour_file(steps)))
    options = "--tour", tmp_path / "t.json", "--state", state, "--size", "640x240", "--fps", 4
    assert run("render", phantom, *options, "-o", tmp_path / "t.mp4").returncode == 0
    facts, *frames = ffmpeg.read_frames(tmp_path / "t.mp4")
    assert (facts["codec"], facts["size"], facts["fps"]) == ("h264", (640, 240), 4)
    pictures = (np.frombuffer(frame, np.uint8).reshape(240, 640, 3) for frame in frames)
    rods = [centre_of(hued(picture, "cyan"))[0] for picture in pictures]
    assert (rods[0], rods[-1]) == pytest.approx((320 - 60 / SCALE, 320), abs=3)
    assert (np.diff(rods) > -1).all()
    assert (np.diff(rods) > 5).sum() >= 5


@pytest.mark.parametrize(
    ("name", "options", "complaint"),
    [
        ("a.gif", {}, r"a\.gif must end in"),
        ("a.png", {"size": "big"}, "'big' is not a size"),
        ("a.mp4", {}, "needs --tour"),
        ("a.mp4", {"tour": "shapes", "size": "641x480"}, "both sides even"),
        ("a.png", {"tour": "shape"}, "Did you mean 'shapes'"),
        ("a.png", {"tour": "shapes", "step": 4}, "has 3 steps, so no step 4"),
        ("a.png", {"link": "nothing"}, "not a short link"),
        ("a.png", {"link": "v/phantom/#!%7B%22posi"}, "incomplete"),
    ],
)
def test_bad_input_is_refused_and_nothing_is_written(
    author, atlas, state, tmp_path, name, options, complaint
):
    author("POST", "/api/tours/phantom", tour_file())
    with pytest.raises(InputError, match=complaint):
        render(atlas, tmp_path / name, state=state, **options)
    assert not (tmp_path / name).exists()
