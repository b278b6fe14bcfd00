"""A tour of the phantom, and shorthand for the requests that teachers and students make."""

import csv
import io
import json
import shutil

from tests.phantom import BALL, ROD

TOURS = "/api/tours/phantom"
ADA, BO = "a" * 32, "b" * 32
ON_BALL = {"point": BALL.tolist(), "normal": [0, 0, 1]}
ON_ROD = {"point": ROD.tolist(), "normal": [0, 0, 1]}


def question(kind, name, explanation=""):
    layer, number = ("shell", 1) if name == "Shell" else ("organs", _IDS[name])
    return {"kind": kind, "layer": layer, "id": number, "name": name, "explanation": explanation}


_IDS = {"Ball": 1, "Rod": 2, "Core": 3}
_SECTION = {"layout": "xy", "position": [64, 48, 24.5]}
_MARKED = {
    "pins": [{"point": [34, 48, 24.5], "text": "?"}],
    "selected": {"layer": "organs", "id": 2},
}
STEPS = [
    {"id": "one", "title": "Welcome", "text": "Two **shapes**", "view": {"layout": "3d"}},
    {"id": "two", "view": _SECTION, "question": question("tap", "Ball", "It is *round*.")},
    {
        "id": "three",
        "view": _SECTION | {"atlaspress": _MARKED},
        "question": question("name", "Rod", "It is long."),
    },
]


def tour_file(steps=STEPS, **changes):
    head = {"format": "atlaspress-tour", "version": 1, "id": "shapes", "title": "Shapes"}
    return head | {"steps": steps} | changes


def with_tour(phantom, folder, content=None):
    """A copy of the phantom whose recipe names a tour, built again."""
    import atlaspress

    shutil.copytree(phantom.parent, folder, ignore=shutil.ignore_patterns("atlas", "*.cache"))
    (folder / "shapes.tour.json").write_text(json.dumps(content or tour_file()))
    recipe = folder / "atlas.toml"
    recipe.write_text(f'tours = ["shapes.tour.json"]\n{recipe.read_text()}')
    return atlaspress.build(recipe, folder / "atlas", workers=1, quiet=True).path


def publish(send, steps=STEPS, *, published=True):
    """Makes the tour "shapes". `send(method, path, body)` makes a request as the author."""
    send("POST", TOURS, {"title": "Shapes"})
    draft = {"revision": 1, "title": "Shapes", "published": published, "steps": steps}
    return send("PUT", f"{TOURS}/shapes/draft", draft)


def sender(url, headers=None):
    """A `send` for a real server. It gives the reply's JSON, and raises on a refusal."""
    import requests

    def send(method, path, body=None):
        reply = requests.request(method, url + path, json=body, headers=headers, timeout=60)
        reply.raise_for_status()
        return reply.json() if reply.content else None

    return send


def table(content):
    return list(csv.DictReader(io.StringIO(content.decode("utf-8-sig"))))
