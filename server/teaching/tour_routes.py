"""The addresses of tours, under `/api/tours/<atlas>/`."""

from dataclasses import replace
from typing import Any

from flask import Blueprint, Response, abort
from flask.typing import ResponseReturnValue

from atlaspress.atlas.folder import AtlasFolder
from atlaspress.atlas.texts import clean_text
from atlaspress.atlas.tours import TOUR_FORMAT, Step, Tour, parse_tour, tour_id
from atlaspress.server.context import (
    NOT_HERE,
    current,
    is_author,
    json_body,
    open_atlas,
    require_author,
)
from atlaspress.server.qr import qr_code
from atlaspress.server.teaching.classes import Classes
from atlaspress.server.teaching.presenting import (
    for_editing,
    on_show,
    present,
    summarise,
    tour_path,
)
from atlaspress.server.teaching.questions import Quiz
from atlaspress.server.teaching.shelf import Shelf, Shelved

blueprint = Blueprint("tours", __name__, url_prefix="/api/tours/<atlas_id>")

_presented: dict[tuple[str, str], tuple[AtlasFolder, Tour, dict[str, Any]]] = {}


def open_shelf(atlas_id: str) -> Shelf:
    return Shelf(open_atlas(atlas_id), current().database)


def open_tour(atlas_id: str, name: str) -> tuple[Shelf, Shelved]:
    """A tour, if the visitor may see it. To all but the author, a draft does not exist."""
    shelf = open_shelf(atlas_id)
    shelved = shelf.find(name)
    if not shelved or not (on_show(shelved) or is_author()):
        abort(404, NOT_HERE)
    return shelf, shelved


def find_step(tour: Tour, step_id: object) -> Step:
    found = (step for step in tour.steps if step.id == step_id)
    return next(found, None) or abort(404, "This step is no longer in the tour. Reload the page.")


def download(content: bytes, name: str, media_type: str) -> Response:
    response = Response(content, mimetype=media_type, headers={"Cache-Control": "no-store"})
    response.headers.set("Content-Disposition", "attachment", filename=name)
    return response


@blueprint.get("/index.json")
def index(atlas_id: str) -> ResponseReturnValue:
    shelf = open_shelf(atlas_id)
    shelved = shelf.all()
    if not is_author():
        return {"tours": [summarise(one) for one in shelved if on_show(one)]}
    classes = Classes(current().database).of_atlas(shelf.atlas.manifest)
    return {
        "tours": list(map(summarise, shelved)),
        "classes": [{"id": one.id, "code": one.code} for one in classes if one.running],
    }


@blueprint.post("")
def create(atlas_id: str) -> ResponseReturnValue:
    """Takes `{"title": …}` for an empty tour, or the content of a tour file."""
    require_author()
    shelf, body = open_shelf(atlas_id), json_body()
    if list(body) == ["title"]:
        title = clean_text(body["title"], "title", 200) or "Untitled tour"
        body = {"format": TOUR_FORMAT, "id": tour_id(title), "title": title}
    tour = parse_tour(body, "This file")
    tour.check_views(shelf.atlas, "This file")
    return summarise(shelf.add(tour)), 201


@blueprint.get("/<name>/tour.json")
def read(atlas_id: str, name: str) -> ResponseReturnValue:
    """A whole class opens a tour in the same second, so each revision is presented only once."""
    shelf, shelved = open_tour(atlas_id, name)
    kept = _presented.get((atlas_id, name))
    if not kept or kept[0] is not shelf.atlas or kept[1] != shelved.tour:
        kept = shelf.atlas, shelved.tour, present(shelved.tour, shelf.atlas, current().address)
        _presented[atlas_id, name] = kept
    return kept[2]


@blueprint.get("/<name>/qr-<step_id>.svg")
def code(atlas_id: str, name: str, step_id: str) -> Response:
    shelf, shelved = open_tour(atlas_id, name)
    step = find_step(shelved.tour, step_id)
    link = current().address.url + tour_path(shelf.atlas, shelved.tour, step)
    return Response(qr_code(link, "svg"), mimetype="image/svg+xml")


@blueprint.get("/<name>/draft")
def read_draft(atlas_id: str, name: str) -> ResponseReturnValue:
    require_author()
    shelf, shelved = open_tour(atlas_id, name)
    return for_editing(shelved, shelf.atlas)


@blueprint.put("/<name>/draft")
def save(atlas_id: str, name: str) -> ResponseReturnValue:
    """Takes `revision`, `published`, `title` and `steps`. A step with no `view` keeps its own."""
    require_author()
    (shelf, old), body = open_tour(atlas_id, name), json_body()
    sent = {
        "format": TOUR_FORMAT,
        "id": name,
        "title": body.get("title"),
        "steps": body.get("steps"),
    }
    tour = _with_views(parse_tour(sent, "This tour"), old.tour, shelf.atlas)
    changed = replace(old, tour=tour, published=body.get("published") is True)
    if changed == old:  # a repeat, from a browser that missed the first reply
        return {"revision": old.revision}
    saved = shelf.save(changed) if body.get("revision") == old.revision else None
    if not saved:
        abort(409, "This tour has been changed in another window.")
    return {"revision": saved.revision}


@blueprint.delete("/<name>/draft")
def delete(atlas_id: str, name: str) -> ResponseReturnValue:
    """Deletes a tour and its results. A recipe's tour only goes back to how it was built."""
    require_author()
    shelf, shelved = open_tour(atlas_id, name)
    shelf.delete(name)
    if not shelved.in_recipe:
        shelf.sitting(name).clear()
    return {}


@blueprint.get("/<name>/file")
def export(atlas_id: str, name: str) -> Response:
    require_author()
    tour = open_tour(atlas_id, name)[1].tour
    return download(tour.to_file(), f"{name}.tour.json", "application/json")


@blueprint.post("/<name>/answers")
def answer(atlas_id: str, name: str) -> ResponseReturnValue:
    """Takes `student`, `step` and `answer`. The author's own trials stay out of the results."""
    current().rates.answers.spend()
    (shelf, shelved), body = open_tour(atlas_id, name), json_body()
    step = find_step(shelved.tour, body.get("step"))
    quiz = Quiz.of(step.question, shelf.atlas) or abort(404, "This step asks nothing.")
    verdict = quiz.judge(body.get("answer"))
    sitting, student = shelf.sitting(name), str(body.get("student"))
    if not is_author() and sitting.enrol(student):
        sitting.record(student, _key(step, quiz), quiz.heading, verdict, replace=False)
    return {"given": verdict.given, "correct": verdict.correct, "solution": quiz.solution}


@blueprint.put("/<name>/students/<student>")
def hand_in(atlas_id: str, name: str, student: str) -> ResponseReturnValue:
    """Puts a `name` to the answers that a student has given."""
    current().rates.joining.spend()
    sitting = open_tour(atlas_id, name)[0].sitting(name)
    if sitting.name_of(student) is None:
        abort(409, "The server holds none of your answers. Download your results instead.")
    sitting.enrol(student, json_body().get("name", ""))
    return {}


@blueprint.get("/<name>/results.csv")
def results(atlas_id: str, name: str) -> Response:
    require_author()
    shelf, shelved = open_tour(atlas_id, name)
    quizzes = ((step, Quiz.of(step.question, shelf.atlas)) for step in shelved.tour.steps)
    questions = {_key(step, quiz): quiz.heading for step, quiz in quizzes if quiz}
    return download(shelf.sitting(name).results(questions), f"{name}-results.csv", "text/csv")


def _key(step: Step, quiz: Quiz) -> str:
    return f"{step.id} {quiz.question.kind} {quiz.question.name}"


def _with_views(tour: Tour, old: Tour, atlas: AtlasFolder) -> Tour:
    known = {step.id: step for step in old.steps}
    steps = [
        step.model_copy(update={"view": kept.view, "anchoring": kept.anchoring})
        if (kept := known.get(step.id)) and "view" not in step.model_fields_set
        else step.anchored(atlas)
        for step in tour.steps
    ]
    return tour.model_copy(update={"steps": tuple(steps)})
