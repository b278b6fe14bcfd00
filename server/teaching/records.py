"""The part of the author's page that lists tours and classes, with their results."""

from typing import Any

from flask import Blueprint, abort, redirect, url_for
from werkzeug import Response

from atlaspress.atlas.lineage import id_in
from atlaspress.server.author.sheets import render_sheet, tour_cards
from atlaspress.server.context import NOT_HERE, current, require_author
from atlaspress.server.teaching.class_routes import store
from atlaspress.server.teaching.presenting import summarise
from atlaspress.server.teaching.tour_routes import open_shelf, open_tour

blueprint = Blueprint("records", __name__, url_prefix="/author")
blueprint.before_request(require_author)


@blueprint.app_template_global()
def teaching_records(atlas_id: str) -> dict[str, Any]:
    shelf = open_shelf(atlas_id)
    classes = store().of_atlas(shelf.atlas.manifest)
    return {
        "tours": [
            summarise(one) | {"takers": shelf.sitting(one.tour.id).count()} for one in shelf.all()
        ],
        "classes": [(one, store().sitting(one).count()) for one in classes],
    }


@blueprint.get("/tours/<atlas_id>/<name>/sheet")
def sheet(atlas_id: str, name: str) -> str:
    shelf, shelved = open_tour(atlas_id, name)
    cards = tour_cards(shelf.atlas, shelved.tour)
    return render_sheet(shelf.atlas, cards, current().address, draft=not shelved.published)


@blueprint.post("/tours/<atlas_id>/<name>/clear")
def clear_results(atlas_id: str, name: str) -> Response:
    open_tour(atlas_id, name)[0].sitting(name).clear()
    return redirect(url_for("author.dashboard", atlas=atlas_id), 303)


@blueprint.post("/classes/<class_id>/delete")
def delete_class(class_id: str) -> Response:
    one = store().find(class_id) or abort(404, NOT_HERE)
    store().delete(one)
    return redirect(url_for("author.dashboard", atlas=id_in(one.atlas)), 303)
