"""The addresses of shared views: `/api/links` and `/s/<id>`."""

import json
from dataclasses import asdict, dataclass
from typing import Any

from flask import Blueprint, Response, abort, redirect, request
from flask.typing import ResponseReturnValue

from atlaspress.atlas.folder import AtlasFolder
from atlaspress.atlas.lineage import filing_key, id_in
from atlaspress.atlas.stored_views import restore_view, store_view
from atlaspress.atlas.texts import clean_text
from atlaspress.atlas.views import State
from atlaspress.server.context import (
    NOT_HERE,
    current,
    is_author,
    json_body,
    open_atlas,
    open_owner,
    require_author,
)
from atlaspress.server.link_pictures import clean_picture
from atlaspress.server.link_store import MOST_CAPTION, Link, LinkStore, parse_name, snapshot_id
from atlaspress.server.media_types import media_type
from atlaspress.server.qr import qr_code

blueprint = Blueprint("links", __name__)


@dataclass(frozen=True)
class SharedView:
    state: State
    caption: str
    picture: str | None  # relative to the gallery


def view_of(link: Link, atlas: AtlasFolder) -> SharedView:
    picture = f"s/{link.id}/picture.jpg" if link.picture else None
    return SharedView(restore_view(link.view, atlas), link.caption, picture)


def describe(link: Link, atlas: AtlasFolder) -> dict[str, Any]:
    """The body of `api/links/<id>`."""
    return {"id": link.id, "atlas": atlas.manifest.id, **asdict(view_of(link, atlas))}


def shared_view(link_id: str, atlas: AtlasFolder) -> SharedView:
    """What a link shows, for the page of an atlas that the visitor has been let into."""
    link = store().find(link_id)
    if not link or link.atlas != filing_key(atlas.manifest):
        abort(404, NOT_HERE)
    return view_of(link, atlas)


def store() -> LinkStore:
    return LinkStore(current().database)


def open_link(link_id: str) -> tuple[Link, AtlasFolder]:
    """A link, if the visitor may see its atlas."""
    link = store().find(link_id) or abort(404, NOT_HERE)
    return link, open_owner(link.atlas)


@blueprint.post("/api/links")
def create() -> ResponseReturnValue:
    if not is_author():
        current().rates.links.spend()
    body = json_body()
    if named := bool(body.get("name")):
        require_author()
    link = _parse_link(parse_name(body["name"]) if named else snapshot_id(), named, body)
    if not link.authored:  # what is kept can be far larger than what was sent
        text = json.dumps([link.view, link.caption])
        current().rates.link_bytes.spend(len(text) + len(link.picture or b""))
    if not store().add(link):
        abort(409, f"A link called '{link.id}' exists already. Repoint it on the author page.")
    return _addresses(link), 201


@blueprint.get("/api/links/<link_id>")
def read(link_id: str) -> ResponseReturnValue:
    return describe(*open_link(link_id))


@blueprint.put("/api/links/<link_id>")
def repoint(link_id: str) -> ResponseReturnValue:
    require_author()
    old = store().find(link_id) or abort(404, NOT_HERE)
    body = {"caption": old.caption} | json_body()
    if "atlas" not in body:
        body["atlas"] = open_owner(old.atlas).manifest.id
    link = _parse_link(old.id, True, body)
    if not store().repoint(link):
        abort(409, "A snapshot never changes. Make a named link, which you can repoint.")
    return _addresses(link)


@blueprint.get("/s/<link_id>", strict_slashes=False)
def follow(link_id: str) -> ResponseReturnValue:
    link, _ = open_link(link_id)
    embed = "&embed" if "embed" in request.args else ""
    return redirect(f"{request.script_root}/v/{id_in(link.atlas)}/?link={link.id}{embed}")


@blueprint.get("/s/<link_id>/qr.<any(svg, png):kind>")
def code(link_id: str, kind: str) -> Response:
    link, _ = open_link(link_id)
    return Response(qr_code(current().address.link(link.id), kind), mimetype=media_type(kind))


@blueprint.get("/s/<link_id>/picture.jpg")
def picture(link_id: str) -> Response:
    link, _ = open_link(link_id)
    return Response(link.picture or abort(404, NOT_HERE), mimetype="image/jpeg")


def _parse_link(link_id: str, named: bool, body: dict[str, Any]) -> Link:
    if not isinstance(body.get("atlas"), str):
        abort(400, "The request needs 'atlas', the id of an atlas, and 'state', the view.")
    atlas = open_atlas(body["atlas"])
    return Link(
        link_id,
        filing_key(atlas.manifest),
        named,
        store_view(body.get("state"), atlas),
        clean_text(body.get("caption") or "", "caption", MOST_CAPTION),
        clean_picture(body["picture"]) if body.get("picture") else None,
        authored=is_author(),
    )


def _addresses(link: Link) -> dict[str, str]:
    url = current().address.link(link.id)
    return {"id": link.id, "url": url, "qr_svg": f"{url}/qr.svg", "qr_png": f"{url}/qr.png"}
