import json
from dataclasses import replace

import pytest

from atlaspress.atlas.errors import InputError
from atlaspress.atlas.folder import AtlasFolder
from atlaspress.atlas.tours import TOURS_FILE, Question, read_tour, tour_id
from atlaspress.conversion.tours import publish_tours
from tests.lessons import question, tour_file

# Users keep such files, so every later release must read this one.
VERSION_1 = """{
  "format": "atlaspress-tour", "version": 1, "id": "old", "title": "Côté",
  "steps": [{
    "id": "a1", "title": "Here", "text": "*So*", "turn": true,
    "view": {"position": [0, 0, 0]},
    "anchoring": {
      "version": 1, "layer": "nuclei", "anchors": [[93.5, 47.5, 21.0, 21]], "geometry": "0"
    },
    "question": {"kind": "tap", "layer": "organs", "id": 1, "name": "Ball", "explanation": "Yes"}
  }]
}"""


@pytest.fixture
def atlas(phantom):
    return AtlasFolder.open(phantom)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_a_version_1_file_shows_its_tissue(atlas, tmp_path, encoding):
    (tmp_path / "t.json").write_text(VERSION_1, encoding, newline="\r\n")
    tour = read_tour(tmp_path / "t.json")
    assert tour.title == "Côté"
    # Section 21 is plane 20, whose middle is 27.5 planes from the far end of the 48.
    assert tour.steps[0].view_in(atlas)["position"] == [94, 48, 27.5]


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        (VERSION_1[:90], "not a whole tour file"),
        ("[" * 100_000, "not a whole tour file"),
        ('{"position": [1, 2, 3]}', "is not a tour"),
        (json.dumps(tour_file(version=2, novelty=1)), "version 2.*Update Atlaspress"),
        (json.dumps(tour_file([{"id": "a"}, {"id": "b", "txt": ""}])), "step 2, txt"),
        (json.dumps(tour_file([{"id": "a"}, {"id": "a"}])), "2 steps have the id 'a'"),
        (json.dumps(tour_file([{"id": f"s{n}"} for n in range(201)])), "at most 200"),
        (json.dumps(tour_file(id="con")), "reserved"),
        (VERSION_1.replace("[[93.5", "[[1, 2, 3, 4], [93.5"), "step 1: .*'anchoring'"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_file_is_refused_by_name(atlas, workshop, tmp_path, text, complaint):
    (tmp_path / "bad.json").write_text(text, "utf-8")
    with pytest.raises(InputError, match=f"bad.json.*{complaint}"):
        publish_tours([tmp_path / "bad.json"], atlas, workshop)


def test_two_files_cannot_share_an_id(atlas, workshop, tmp_path):
    paths = [tmp_path / "a.json", tmp_path / "b.json"]
    for path in paths:
        path.write_text(json.dumps(tour_file()))
    with pytest.raises(InputError, match=r"a\.json and .*b\.json both have the id 'shapes'"):
        publish_tours(paths, atlas, workshop)


def test_a_question_whose_structure_has_gone_is_reported(atlas, workshop, tmp_path, capsys):
    lost = question("tap", "Ball") | {"id": 77, "name": "Cube"}
    (tmp_path / "t.json").write_text(json.dumps(tour_file([{"id": "a", "question": lost}])))
    address = publish_tours([tmp_path / "t.json"], atlas, replace(workshop, quiet=False))
    assert "step 1 asks for 'Cube'" in capsys.readouterr().err
    assert json.loads((workshop.root / address / TOURS_FILE).read_bytes())[0]["id"] == "shapes"


def test_a_question_follows_its_name_when_ids_are_exchanged(atlas):
    _, found = Question(**question("tap", "Ball") | {"id": 2}).target(atlas.manifest)
    assert (found.id, found.name) == (1, "Ball")


@pytest.mark.parametrize(
    ("title", "expected"),
    [("Le cœur: Étape 1", "le-cur-etape-1"), ("脳", "tour"), ("CON", "con-tour")],
)
def test_any_title_gives_an_id(title, expected):
    assert tour_id(title) == expected
