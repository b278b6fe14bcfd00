"""The addresses of live classes: `/j/` to join, and `/api/classes/` to teach and to answer."""

import json
import secrets
from datetime import UTC, datetime
from typing import Any

from flask import Blueprint, Response, abort, redirect, render_template, request
from flask.typing import ResponseReturnValue

from atlaspress.atlas.errors import InputError
from atlaspress.atlas.folder import AtlasFolder
from atlaspress.atlas.stored_views import clean_view, is_point
from atlaspress.atlas.tours import TOUR_FORMAT, Step, parse_tour
from atlaspress.atlas.views import State
from atlaspress.server.author.sign_in import set_cookie
from atlaspress.server.context import (
    NOT_HERE,
    current,
    json_body,
    open_atlas,
    open_owner,
    require_author,
)
from atlaspress.server.media_types import media_type
from atlaspress.server.qr import qr_code
from atlaspress.server.teaching import lessons
from atlaspress.server.teaching.classes import Class, Classes
from atlaspress.server.teaching.following import POLL_MS
from atlaspress.server.teaching.questions import Quiz, conceal
from atlaspress.server.teaching.tour_routes import download, find_step, open_tour

blueprint = Blueprint("classes", __name__)

_CLASS = "/api/classes/<class_id>"
_MOST_VIEW_BYTES = 100_000  # every student gets it, several times a second


@blueprint.get("/j/", strict_slashes=False)
@blueprint.get("/j/<code>")
def join(code: str = "") -> ResponseReturnValue:
    if not (code := code or request.args.get("code", "")):
        return render_template("teaching/join.html")
    current().rates.codes.spend()
    one = store().by_code(code)
    atlas = current().catalogue.filed_under(one.atlas) if one else None
    if not (one and atlas):
        return render_template("teaching/join.html", code=code[:20]), 404
    response = redirect(f"{request.script_root}/v/{atlas.manifest.id}/?class={one.id}")
    if one.secret:  # in a cookie of its own, since any other that the browser has may end sooner
        set_cookie(response, f"class-{one.code}", one.secret, days=1)
    return response


@blueprint.put(f"{_CLASS}/students/<student>")
def enrol(class_id: str, student: str) -> ResponseReturnValue:
    """Joins, or with `name` renames."""
    current().rates.joining.spend()
    one, _ = _open(class_id)
    if not store().sitting(_running(one)).enrol(student, json_body().get("name")):
        abort(409, "This class is full.")
    return _student(one, student)


@blueprint.get(f"{_CLASS}/students/<student>")
def read_student(class_id: str, student: str) -> ResponseReturnValue:
    return _student(_open(class_id)[0], student)


@blueprint.post(f"{_CLASS}/answers")
def answer(class_id: str) -> ResponseReturnValue:
    """Takes `student`, `number` and `answer`. The reply says only that it has been kept."""
    current().rates.answers.spend()
    body = json_body()  # first, because the question may close while it arrives
    one, atlas = _open(class_id)
    sitting, student = store().sitting(one), str(body.get("student"))
    number = lessons.open_number(_running(one))
    if not number or number != body.get("number"):
        abort(409, "This question has closed.")
    if sitting.name_of(student) is None:
        abort(409, "You have not joined this class. Reload the page.")
    quiz = lessons.quiz_of(one, number, atlas)
    verdict = quiz.judge(body.get("answer"))
    sitting.record(student, str(number), quiz.heading, verdict, replace=True)
    return {}


@blueprint.post("/api/classes")
def start() -> ResponseReturnValue:
    require_author()
    return _desk(store().start(open_atlas(str(json_body().get("atlas"))).manifest)), 201


@blueprint.get(_CLASS)
def read(class_id: str) -> ResponseReturnValue:
    return _desk(_open_as_teacher(class_id)[0])


@blueprint.put(f"{_CLASS}/view")
def move(class_id: str) -> ResponseReturnValue:
    """Takes `view`, `pointer` or both."""
    (_, atlas), body = _open_as_teacher(class_id), json_body()
    with store().changing(class_id) as one:
        if "view" in body:
            view = _live_view(body["view"], atlas.manifest.id)
            one.show(view=conceal(view) if lessons.open_number(one) else view)
        if "pointer" in body:
            one.show(pointer=_pointer(body["pointer"]))
        return {"version": _running(one).version}


@blueprint.put(f"{_CLASS}/card")
def show(class_id: str) -> ResponseReturnValue:
    """Takes a `tour` and its `step`; or a `question` and its `view`; or nothing, to clear it."""
    (_, atlas), body = _open_as_teacher(class_id), json_body()
    step = _chosen_step(body, atlas)
    with store().changing(class_id) as one:
        if step:
            lessons.show_step(_running(one), step, body.get("tour"), atlas)
        else:
            one.show(card=None)
            one.notes |= {"tour": None, "step": None} if body.get("leave_tour") else {}
    return _desk(one)


@blueprint.post(f"{_CLASS}/reveal")
def reveal(class_id: str) -> ResponseReturnValue:
    _, atlas = _open_as_teacher(class_id)
    with store().changing(class_id) as one:
        lessons.reveal(one, store().sitting(one), atlas)
    return _desk(one)


@blueprint.post(f"{_CLASS}/end")
def end(class_id: str) -> ResponseReturnValue:
    _open_as_teacher(class_id)
    store().end(class_id)
    return read(class_id)


@blueprint.get(f"{_CLASS}/qr.<any(svg, png):kind>")
def qr(class_id: str, kind: str) -> Response:
    one, _ = _open_as_teacher(class_id)
    return Response(qr_code(_join_link(one), kind), mimetype=media_type(kind))


@blueprint.get(f"{_CLASS}/results.csv")
def results(class_id: str) -> Response:
    one, _ = _open_as_teacher(class_id)
    sitting, day = store().sitting(one), datetime.fromtimestamp(one.started, UTC).date()
    table = sitting.results(lessons.counted_questions(one, sitting))
    return download(table, f"class-{day}-{one.code}.csv", "text/csv")


def store() -> Classes:
    return Classes(current().database)


def _open(class_id: str) -> tuple[Class, AtlasFolder]:
    one = store().find(class_id) or abort(404, NOT_HERE)
    return one, open_owner(one.atlas)


def _open_as_teacher(class_id: str) -> tuple[Class, AtlasFolder]:
    require_author()
    return _open(class_id)


def _running(one: Class) -> Class:
    return one if one.running else abort(410, "This class has ended.")


def _join_link(one: Class) -> str:
    return f"{current().address.url}/j/{one.code}"


def _student(one: Class, student: str) -> dict[str, Any]:
    sitting = store().sitting(one)
    if (name := sitting.name_of(student)) is None:
        abort(404, NOT_HERE)
    return {"name": name, "poll_ms": POLL_MS, **lessons.report_card(one, sitting, student)}


def _desk(one: Class) -> dict[str, Any]:
    """What the teacher sees. It is on a projector, so taps appear only with the solution."""
    sitting, card = store().sitting(one), one.shown("card")
    asking = card and card["question"]
    answers = sitting.answers_to(str(asking["number"])) if asking else []
    taps = [row for row in answers if row.point and card["tally"]]
    return {
        "id": one.id,
        "code": one.code,
        "url": _join_link(one),
        "reaches_phones": current().address.reaches_phones,
        "running": one.running,
        "tour": one.notes.get("tour"),
        "step": one.notes.get("step"),
        "view": one.shown("view"),
        "card": card,
        "joined": sitting.count(),
        **sitting.attendance(),
        "answered": len(answers),
        "taps": [{"point": row.point, "correct": row.correct} for row in taps],
    }


def _chosen_step(body: dict[str, Any], atlas: AtlasFolder) -> Step | None:
    if body.get("tour"):
        shelved = open_tour(atlas.manifest.id, str(body["tour"]))[1]
        return find_step(shelved.tour, body.get("step"))
    if not body.get("question"):
        return None
    view = _live_view(body.get("view", {}), atlas.manifest.id)
    steps = [{"id": secrets.token_hex(4), "view": view, "question": body["question"]}]
    tour = {"format": TOUR_FORMAT, "id": "class", "title": "", "steps": steps}
    (step,) = parse_tour(tour, "This question").steps
    if not Quiz.of(step.question, atlas):
        raise InputError("This atlas has no such structure. Reload the page.")
    return step


def _live_view(state: object, atlas_id: str) -> State:
    view = clean_view(state, atlas_id)
    if len(json.dumps(view, separators=(",", ":"))) > _MOST_VIEW_BYTES:
        raise InputError("This view is too large to send to a class. Remove some pins or rulers.")
    return view


def _pointer(sent: Any) -> dict[str, Any] | None:
    match sent:
        case None:
            return None
        case {"solid": bool(solid), "point": point} if is_point(point):
            return {"solid": solid, "point": point}
    raise InputError("The pointer must be null, or have a 'point' and 'solid'.")
