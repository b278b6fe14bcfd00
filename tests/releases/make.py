"""Stores what a user of this release would keep: `python -m tests.releases.make`, once a release.

All of it is generated: two boxes on four sections, one of which the recipe mirrors.
"""

import json
import shutil
import tempfile
from importlib.metadata import version
from pathlib import Path

import numpy as np

import atlaspress
from tests.models import write_identity
from tests.projects import RECIPE, write_sections
from tests.serving import client_of

POSITION = [10.5, 8.5, 1.5]
STUDENT = "a" * 32
QUESTION = {"kind": "tap", "layer": "organs", "id": 1, "name": "Heart"}
STEPS = [{"id": "find", "text": "Find it.", "view": {"position": POSITION}, "question": QUESTION}]


def planes():
    """The scans and the labels, as they lie in the atlas."""
    labels = np.zeros((4, 24, 32), np.uint8)
    labels[:, 4:14, 4:16], labels[:, 16:22, 18:30] = 1, 2
    return labels * np.uint8(100), labels


def write_project(folder):
    for name, stack in zip(("scans", "organs"), planes(), strict=True):
        write_sections(folder / name, [stack[0], stack[1, :, ::-1], *stack[2:]])
    (folder / "organs.csv").write_text("id,name,color\n1,Heart,#ff0000\n2,Lung,#00ffff\n")
    write_identity(folder / "bright.onnx")
    tour = {"format": "atlaspress-tour", "version": 1, "id": "filed", "title": "Filed"}
    (folder / "filed.tour.json").write_text(json.dumps(tour | {"steps": STEPS}))
    recipe = RECIPE.replace("[sections]", 'tours = ["filed.tour.json"]\n\n[sections]\nflip = [2]')
    model = '\n[labels.found]\nfrom = ["scan"]\nmodel = "bright.onnx"\n'
    (folder / "atlas.toml").write_text(recipe + model)


def write_state(atlas, state):
    with client_of(atlas, state=state) as client:

        def send(method, path, body):
            reply = client.open(path, method=method, json=body, headers=client.author)
            assert reply.status_code < 300, reply.text
            return reply.json

        link = send("POST", "/api/links", {"atlas": "phantom", "state": {"position": POSITION}})
        atlaspress.point_link("poster", link["id"], state=state)
        send("POST", "/api/tours/phantom", {"title": "Made"})
        draft = {"revision": 1, "title": "Made", "published": True, "steps": STEPS}
        send("PUT", "/api/tours/phantom/made/draft", draft)
        tap = {"point": POSITION, "normal": [0, 0, 1]}
        answer = {"student": STUDENT, "step": "find", "answer": tap}
        assert client.post("/api/tours/phantom/made/answers", json=answer).status_code < 300


if __name__ == "__main__":
    release = Path(__file__).parent / version("atlaspress")
    release.mkdir()
    write_project(release)
    atlaspress.build(release, release / "atlas")
    shutil.rmtree(release / "atlas.cache")
    with tempfile.TemporaryDirectory() as scratch:
        write_state(release / "atlas", scratch)
        (release / "state").mkdir()
        shutil.copy(Path(scratch) / "atlaspress.sqlite", release / "state")
