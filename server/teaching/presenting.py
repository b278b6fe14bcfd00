"""Tours as browsers get them. `static/teaching/remote.js` describes the same fields."""

import json
from collections.abc import Iterable
from typing import Any

from atlaspress.atlas.folder import AtlasFolder
from atlaspress.atlas.tours import Step, Tour
from atlaspress.server.addresses import Address
from atlaspress.server.qr import qr_code
from atlaspress.server.teaching.prose import render_markdown
from atlaspress.server.teaching.questions import Quiz
from atlaspress.server.teaching.shelf import Shelved


def summarise(shelved: Shelved) -> dict[str, Any]:
    tour = shelved.tour
    return {
        "id": tour.id,
        "title": tour.title,
        "steps": len(tour.steps),
        "questions": sum(bool(step.question) for step in tour.steps),
        "published": shelved.published,
    }


def on_show(shelved: Shelved) -> bool:
    """Whether visitors get a tour."""
    return shelved.published and bool(shelved.tour.steps)


def present(
    tour: Tour, atlas: AtlasFolder, address: Address | None, *, solved: bool = False
) -> dict[str, Any]:
    """A tour for the player. It is `solved` where no server will be there to judge answers."""
    steps = [
        present_step(step, atlas, solved=solved)
        | {"link": address and address.url + tour_path(atlas, tour, step)}
        for step in tour.steps
    ]
    return {"id": tour.id, "title": tour.title, "steps": steps}


def present_step(
    step: Step, atlas: AtlasFolder, *, solved: bool = False, live: bool = False
) -> dict[str, Any]:
    view, question = step.view_in(atlas), None
    if quiz := Quiz.of(step.question, atlas):
        view, question = quiz.pose(view, live=live)
        if solved:
            question |= {"solution": quiz.solution, "accepted": sorted(quiz.accepted())}
    words = {"title": shown_title(step, quiz), "html": render_markdown(step.text)}
    return {"id": step.id, **words, "view": view, "turn": step.turn, "question": question}


def shown_title(step: Step, quiz: Quiz | None) -> str:
    """None where it holds the name that students are to give."""
    asked = quiz and quiz.question.kind == "name" and quiz.target.name.casefold()
    return "" if asked and asked in step.title.casefold() else step.title


def for_editing(shelved: Shelved, atlas: AtlasFolder) -> dict[str, Any]:
    steps = [
        step.model_dump(exclude={"anchoring"})
        | {
            "view": step.view_in(atlas),
            "lost": bool(step.question and not step.question.target(atlas.manifest)),
        }
        for step in shelved.tour.steps
    ]
    facts = {"revision": shelved.revision, "in_recipe": shelved.in_recipe, "steps": steps}
    return summarise(shelved) | facts


def tour_path(atlas: AtlasFolder, tour: Tour, step: Step | None = None) -> str:
    """The link to a tour or one of its steps, from the gallery."""
    return f"/v/{atlas.manifest.id}/?tour={tour.id}" + (f"&step={step.id}" if step else "")


def site_tours(
    atlas: AtlasFolder, tours: Iterable[Shelved], address: Address | None
) -> dict[str, bytes]:
    """The published tours as files of a static site, at the addresses that the server has."""
    folder = f"api/tours/{atlas.manifest.id}"
    shown = list(filter(on_show, tours))
    files = {f"{folder}/index.json": json.dumps({"tours": list(map(summarise, shown))}).encode()}
    for tour in (one.tour for one in shown):
        solved = present(tour, atlas, address, solved=True)
        files[f"{folder}/{tour.id}/tour.json"] = json.dumps(solved).encode()
        if address:
            for step in tour.steps:
                link = address.url + tour_path(atlas, tour, step)
                files[f"{folder}/{tour.id}/qr-{step.id}.svg"] = qr_code(link, "svg")
    return files
