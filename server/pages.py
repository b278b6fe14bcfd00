"""The addresses that visitors see: the gallery, each atlas's viewer and page, and their assets."""

from flask import Blueprint, Response, abort, request

from atlaspress.atlas.errors import InputError
from atlaspress.server import about, rendering
from atlaspress.server.client import asset_folder, assets, compress, compressed_asset
from atlaspress.server.context import NOT_HERE, current, is_author, open_atlas, visible_atlases
from atlaspress.server.hosting.archive import zipped
from atlaspress.server.links import shared_view
from atlaspress.server.media_types import FOR_EVER, media_type
from atlaspress.server.page_data import Hosting

blueprint = Blueprint("pages", __name__)


@blueprint.app_context_processor
def _addresses() -> dict[str, str]:
    """What `base.html` needs, for the pages that Flask itself renders."""
    root = f"{request.script_root}/"
    return {"root": root, "assets": root + asset_folder()}


@blueprint.get("/")
def gallery() -> Response:
    return _page(rendering.render_gallery(visible_atlases(), _hosting()))


@blueprint.get("/v/<atlas_id>/")
def viewer(atlas_id: str) -> Response:
    atlas = open_atlas(atlas_id)
    shared = shared_view(request.args["link"], atlas) if "link" in request.args else None
    return _page(rendering.render_viewer(atlas, _hosting(), shared, author=is_author()))


@blueprint.get("/v/<atlas_id>/neuroglancer.html")
def expert(atlas_id: str) -> Response:
    return _page(rendering.render_expert(open_atlas(atlas_id), _hosting()))


@blueprint.get("/a/<atlas_id>/")
def atlas_page(atlas_id: str) -> Response:
    return _page(rendering.render_about(open_atlas(atlas_id), _hosting()))


@blueprint.get("/a/<atlas_id>/structures.csv")
def structures(atlas_id: str) -> Response:
    return Response(about.structures_csv(open_atlas(atlas_id).manifest), mimetype="text/csv")


@blueprint.get("/a/<atlas_id>/atlas.zip")
def download(atlas_id: str) -> Response:
    try:
        response = Response(zipped(open_atlas(atlas_id)), mimetype="application/zip")
    except InputError:  # its message names paths on the server
        abort(503, "This atlas is being rebuilt, or is damaged. Try again later.")
    response.headers.set("Content-Disposition", "attachment", filename=f"{atlas_id}.zip")
    return response


@blueprint.get("/assets/<version>/<path:name>")
def asset(version: str, name: str) -> Response:
    if f"assets/{version}" != asset_folder() or name not in assets():
        abort(404, NOT_HERE)
    encoding = _encoding()
    content = compressed_asset(name, encoding) if encoding else assets()[name]
    response = _encoded(content, media_type(name), encoding)
    response.headers["Cache-Control"] = f"public, {FOR_EVER}"
    return response


def _hosting() -> Hosting:
    address = current().address
    return Hosting(True, True, address.url, address.reaches_phones)


def _page(html: str) -> Response:
    encoding = _encoding()
    content = compress(html.encode(), encoding) if encoding else html.encode()
    response = _encoded(content, media_type("html"), encoding)
    response.add_etag()
    response.make_conditional(request)
    return response


def _encoding() -> str | None:
    return request.accept_encodings.best_match(["br", "gzip"])


def _encoded(content: bytes, content_type: str, encoding: str | None) -> Response:
    response = Response(content, content_type=content_type)
    response.vary.add("Accept-Encoding")
    if encoding:
        response.content_encoding = encoding
    return response
