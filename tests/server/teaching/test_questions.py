"""Verdicts are expected from geometry: the ball is 18 pixels in radius, and the rod 10."""

import numpy as np
import pytest
import tifffile

import atlaspress
from atlaspress.atlas.errors import InputError
from atlaspress.atlas.folder import AtlasFolder
from atlaspress.atlas.tours import Question
from atlaspress.server.teaching.questions import NOTHING, Quiz
from tests.lessons import question
from tests.phantom import BALL, CENTRE, ROD


@pytest.fixture
def quiz(phantom):
    return lambda *asked: Quiz.of(Question(**question(*asked)), AtlasFolder.open(phantom))


@pytest.mark.parametrize(
    ("name", "point", "normal", "reach_um", "given"),
    [
        ("Ball", BALL - [17, 0, 0], [0, 0, 1], 0, "Ball"),
        ("Ball", BALL - [20, 0, 0], [0, 0, 1], 0, NOTHING),
        ("Ball", BALL - [20, 0, 0], [0, 0, 1], 30, "Ball"),  # a fingertip's width
        ("Ball", BALL - [20, 0, 0], [1, 0, 0], 30, NOTHING),  # but only within the section
        ("Ball", BALL - [19, 0, 0], None, 0, "Ball"),  # on a smoothed surface
        ("Ball", CENTRE, [0, 0, 1], 1e6, NOTHING),  # no finger covers the specimen
        ("Ball", ROD, [0, 0, 1], 30, "Rod"),
        ("Ball", [1e14, -1e14, 0], [0, 0, 1], 30, NOTHING),
        ("Core", ROD, [0, 0, 1], 0, "Core"),  # a part counts for the whole
        ("Rod", CENTRE - [0, 42, 0], [0, 0, 1], 0, "Shell"),  # of another layer
    ],
)
def test_a_tap_is_judged_by_the_labels_under_it(quiz, name, point, normal, reach_um, given):
    tap = {"point": list(map(float, point)), "normal": normal, "reach_nm": 1000 * reach_um}
    verdict = quiz("tap", name).judge(tap)
    assert (verdict.given, verdict.correct) == (given, given == name)


@pytest.mark.parametrize(
    ("kind", "sent"),
    [
        ("tap", None),
        ("tap", {"choice": "Ball"}),
        ("tap", {"point": [1, 2]}),
        ("tap", {"point": [1, 2, float("nan")]}),
        ("name", {"choice": "=cmd()"}),
    ],
)
def test_what_is_no_answer_is_refused(quiz, kind, sent):
    with pytest.raises(InputError, match="answer"):
        quiz(kind, "Ball").judge(sent)


def test_only_one_of_the_names_on_offer_is_right(quiz):
    assert quiz("name", "Rod").pose({}, live=False)[1]["choices"] == ["Ball", "Rod", "Shell"]
    assert quiz("name", "Core").pose({}, live=False)[1]["choices"] == ["Core", "Shell"]


def test_a_live_question_without_a_mark_gets_one_within_the_structure(quiz):
    view, asked = quiz("name", "Ball").pose({"layout": "3d"}, live=True)
    assert np.linalg.norm((asked["mark"] - BALL) * [1, 1, 2]) < 18
    assert (view["layout"], view["position"]) == ("xy", asked["mark"])


def test_a_question_on_a_section_of_labels_alone_gets_a_mark(phantom):
    manifest = AtlasFolder.open(phantom).manifest
    labels = tuple(layer for layer in manifest.layers if layer.kind == "labels")
    atlas = AtlasFolder(phantom, manifest.model_copy(update={"layers": labels}))
    _, asked = Quiz.of(Question(**question("name", "Ball")), atlas).pose(
        {"layout": "xy"}, live=False
    )
    assert np.linalg.norm((asked["mark"] - BALL) * [1, 1, 2]) < 18


def test_a_thin_line_can_be_tapped_from_far_away(tmp_path):
    mask = np.zeros((2, 4096, 4096), np.uint8)
    mask[:, :, 2001] = 1
    tifffile.imwrite(tmp_path / "line.tif", mask, compression="zlib", photometric="minisblack")
    (tmp_path / "atlas.toml").write_text(
        'title = "Line"\n[sections]\npixel_size = "1 um"\nspacing = "50 um"\nregister = "none"\n'
        '[labels.line]\nsource = "line.tif"\nname = "Line"\n'
    )
    atlas = atlaspress.build(tmp_path / "atlas.toml", tmp_path / "atlas", workers=1, quiet=True)
    quiz = Quiz.of(Question(kind="tap", layer="line", id=1, name="Line"), atlas)
    taps = ({"point": [x, 900, 0.5], "normal": [0, 0, 1], "reach_nm": 1e5} for x in (2080, 2130))
    assert [quiz.judge(tap).correct for tap in taps] == [True, False]
