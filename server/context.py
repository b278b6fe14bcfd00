"""What a request handler may ask: which server this is, and what the visitor may see and do."""

from dataclasses import dataclass, field
from typing import Any

import sqlalchemy as sa
from flask import abort, current_app, g, request

from atlaspress.atlas.folder import AtlasFolder
from atlaspress.server.access import Access
from atlaspress.server.addresses import Address
from atlaspress.server.catalogue import Catalogue
from atlaspress.server.keys import Keys
from atlaspress.server.limits import Rates

EXTENSION = "atlaspress"
NOT_HERE = (
    "There is nothing at this address. If it belongs to a private atlas, "
    "first open the reviewer link that you were sent."
)


@dataclass(frozen=True)
class Server:
    """The services of one worker process."""

    address: Address
    catalogue: Catalogue
    database: sa.Engine
    keys: Keys
    access: Access
    rates: Rates = field(default_factory=Rates)


def current() -> Server:
    server: Server = current_app.extensions[EXTENSION]
    return server


def open_atlas(atlas_id: str) -> AtlasFolder:
    """The newest build of an atlas. To those without a key, a private one does not exist."""
    build = current().catalogue.newest(atlas_id)
    return _admitted(build.atlas if build else None)


def open_owner(key: str) -> AtlasFolder:
    """The same, for the atlas that a link or a class is filed under."""
    return _admitted(current().catalogue.filed_under(key))


def _admitted(atlas: AtlasFolder | None) -> AtlasFolder:
    if not atlas or not current().access.may_view(request.environ, atlas.manifest):
        abort(404, NOT_HERE)
    g.atlas = atlas
    return atlas


def visible_atlases() -> list[AtlasFolder]:
    server = current()
    atlases = server.catalogue.atlases()
    return [atlas for atlas in atlases if server.access.may_view(request.environ, atlas.manifest)]


def is_author() -> bool:
    return current().access.rights(request.environ).author


def require_author() -> None:
    if not is_author():
        abort(401, "Only the author may do this. Sign in on the author page first.")


def json_body() -> dict[str, Any]:
    """The JSON object that the request carries."""
    try:
        body = request.get_json()
    except RecursionError:
        abort(400, "The request is nested too deeply.")
    if not isinstance(body, dict):
        abort(400, "The request must be a JSON object.")
    return body
