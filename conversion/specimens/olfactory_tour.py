"""A short tour of the generated olfactory specimen, with a quiz.

Its views name structures and no positions, so it suits any seed and any size.
"""

import math
from collections.abc import Mapping
from typing import Literal

from atlaspress.atlas.tours import Question, Step, Tour
from atlaspress.atlas.views import EXTRAS, State

_EPITHELIUM = """\
The **olfactory epithelium** holds the sensory neurons. It is folded over scrolls of bone, the \
turbinates, which give it a large area in a small nose."""
_NERVES = """\
Each neuron sends one axon to the brain. The axons gather into **fascicles**, which pass through \
the holes of the cribriform plate."""
_GLOMERULI = """\
The axons end in **glomeruli**, just under the surface of the olfactory bulbs. Neurons with the \
same odorant receptor meet in the same few."""
_SECTION = """\
All that you have seen was made from sections such as this one.

- **Magenta**: sensory neurons and their axons
- **Green**: epithelium and glands
- **Blue**: axon terminals"""


def olfactory_tour(structures: Mapping[str, tuple[str, int, str]]) -> Tour:
    """`structures` gives the layer, id and name of each of the specimen's structures."""

    def solid(yaw: float, pitch: float, *shown: str, faded: tuple[str, ...] = ()) -> State:
        looks = dict.fromkeys(structures, "hidden") | dict.fromkeys(faded, "faded")
        looks |= dict.fromkeys(shown, "solid")
        labels = {structures[key][0]: {"all": look, "looks": {}} for key, look in looks.items()}
        return {
            "layout": "3d",
            "projectionOrientation": _turn(yaw, pitch),
            EXTRAS: {"labels": labels},
        }

    def ask(kind: Literal["tap", "name"], key: str, explanation: str) -> Question:
        layer, number, name = structures[key]
        return Question(kind=kind, layer=layer, id=number, name=name, explanation=explanation)

    path = ("epithelium", "nerves", "glomeruli", "bulbs")
    section = {"layout": "xy", EXTRAS: {"tint": 0}}
    steps = [
        Step(
            id="start",
            title="From the nose to the brain",
            text="Follow the sense of smell through this generated specimen, and then try three "
            "questions. You can turn and zoom the picture at any time.",
            view=solid(-50, -15, *path, "arteries", faded=("bone",)),
            turn=True,
        ),
        Step(
            id="epithelium",
            title="Where odours are sensed",
            text=_EPITHELIUM,
            view=solid(12, -4, "epithelium", faded=("bulbs",)),
        ),
        Step(
            id="nerves",
            title="Through the skull",
            text=_NERVES,
            view=solid(-100, -5, "nerves", faded=("epithelium", "bulbs")),
            turn=True,
        ),
        Step(
            id="glomeruli",
            title="The first relay",
            text=_GLOMERULI,
            view=solid(-25, -55, "nerves", "glomeruli", faded=("bulbs",)),
        ),
        Step(id="section", title="Under the microscope", text=_SECTION, view=section),
        Step(
            id="q1",
            view=section,
            question=ask("tap", "bulbs", "They are the pair of ovals above the nasal cavities."),
        ),
        Step(
            id="q2",
            view=solid(-70, -10, "nerves", "bulbs"),
            question=ask("name", "nerves", "They carry the signal from the nose to the bulbs."),
        ),
        Step(
            id="q3",
            view=solid(30, -15, *path, "arteries"),
            question=ask("tap", "epithelium", "It lines the upper septum and the turbinates."),
        ),
    ]
    return Tour(id="the-path-of-smell", title="The path of smell", steps=tuple(steps))


def _turn(yaw: float, pitch: float) -> list[float]:
    """The quaternion of a camera that is swung round the vertical and then tilted, in degrees."""
    a, b = math.radians(yaw) / 2, math.radians(pitch) / 2
    parts = (
        math.cos(a) * math.sin(b),
        math.sin(a) * math.cos(b),
        -math.sin(a) * math.sin(b),
        math.cos(a) * math.cos(b),
    )
    return [round(part, 5) for part in parts]
