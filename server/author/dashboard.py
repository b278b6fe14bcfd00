"""The author's page, and the forms on it. None of it needs a script."""

from dataclasses import dataclass
from datetime import UTC, datetime

import sqlalchemy as sa
from flask import Blueprint, Response, make_response, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from atlaspress.atlas.errors import InputError
from atlaspress.atlas.lineage import filing_key, id_in, lineage_in
from atlaspress.atlas.manifest import Manifest
from atlaspress.server.author import reviewers, sheets
from atlaspress.server.context import (
    current,
    is_author,
    open_atlas,
    require_author,
    visible_atlases,
)
from atlaspress.server.keys import Key
from atlaspress.server.link_store import LinkSummary, parse_name
from atlaspress.server.links import store
from atlaspress.server.tables import links, tours

blueprint = Blueprint("author", __name__, url_prefix="/author")

_RECENT = 12


@dataclass(frozen=True)
class _Shelf:
    """What the page shows of one atlas."""

    manifest: Manifest
    named: list[LinkSummary]
    recent: list[LinkSummary]
    reviewers: list[Key]
    structures: dict[str, sheets.Entry]
    namesakes: list[str]  # lineages that may be this atlas's own from before, if it has nothing


@blueprint.before_request
def _authors_only() -> None:
    if request.endpoint != "author.dashboard":
        require_author()


@blueprint.errorhandler(InputError)
def _show_problem(error: InputError) -> ResponseReturnValue:
    return _page(problem=str(error)), 400


@blueprint.app_template_filter("day")
def _day(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).astimezone().strftime("%d %b %Y").lstrip("0")


@blueprint.get("/")
def dashboard() -> ResponseReturnValue:
    return _page() if is_author() else render_template("author/sign_in.html")


@blueprint.post("/links")
def name_link() -> ResponseReturnValue:
    name = parse_name(request.form["name"])
    if taken := store().find(name):
        raise InputError(
            f"A link called '{name}' exists already, in the atlas {taken.atlas}, and may be in "
            "print. Repoint that one, or choose another name."
        )
    target = store().resolve(request.form["target"])
    link = store().point(name, target, request.form.get("caption") or None)
    return _back(id_in(link.atlas), link.id)


@blueprint.post("/links/<link_id>")
def repoint(link_id: str) -> ResponseReturnValue:
    old = store().resolve(link_id)
    if not old.named:
        raise InputError("A snapshot never changes. Give it a name, and repoint that.")
    target = store().resolve(request.form.get("target") or link_id)
    link = store().point(old.id, target, request.form.get("caption", old.caption))
    return _back(id_in(link.atlas), link.id)


@blueprint.post("/links/<link_id>/delete")
def delete(link_id: str) -> ResponseReturnValue:
    link = store().resolve(link_id)
    store().delete(link.id)
    return _back(id_in(link.atlas))


@blueprint.post("/reviewers")
def invite() -> ResponseReturnValue:
    server, form = current(), request.form
    manifest = open_atlas(form["atlas"]).manifest
    days = form.get("days", type=float)
    url = reviewers.invite(server.keys, server.address, manifest, form.get("label", ""), days)
    return _page(invitation=url)


@blueprint.post("/reviewers/<key_id>/revoke")
def dismiss(key_id: str) -> ResponseReturnValue:
    reviewers.dismiss(current().keys, key_id)
    return _back(request.form.get("atlas"))


@blueprint.post("/sheet")
def sheet() -> str:
    atlas, form = open_atlas(request.form["atlas"]), request.form
    cards = sheets.link_cards(store(), atlas, form.getlist("link"))
    if "structures" in form:
        known = sheets.printable(atlas.manifest.layers)
        ticked = [known[key] for key in form.getlist("structure") if key in known]
        cards += sheets.structure_cards(store(), atlas, ticked or list(known.values()))
    return sheets.render_sheet(atlas, cards, current().address)


def _back(atlas_id: str | None, link_id: str | None = None) -> ResponseReturnValue:
    anchor = link_id and f"link-{link_id}"
    return redirect(url_for(".dashboard", atlas=atlas_id, _anchor=anchor), 303)


def _namesakes(manifest: Manifest) -> list[str]:
    with current().database.connect() as connection:
        keys = set(connection.scalars(sa.union(sa.select(links.c.atlas), sa.select(tours.c.atlas))))
    if filing_key(manifest) in keys:
        return []
    return sorted(lineage_in(key) for key in keys if id_in(key) == manifest.id)


def _page(**notices: str) -> Response:
    manifests = [atlas.manifest for atlas in visible_atlases()]
    shown = next((m for m in manifests if m.id == request.values.get("atlas")), manifests[0])
    shelf = _Shelf(
        shown,
        store().summaries(shown, named=True),
        store().summaries(shown, named=False, most=_RECENT),
        [key for key in current().keys.of_kind("reviewer") if key.atlas == filing_key(shown)],
        sheets.printable(shown.layers),
        _namesakes(shown),
    )
    page = render_template(
        "author/dashboard.html",
        manifests=manifests,
        shelf=shelf,
        address=current().address,
        warning=sheets.print_warning(current().address),
        **notices,
    )
    return make_response(page, {"Cache-Control": "no-store"})
