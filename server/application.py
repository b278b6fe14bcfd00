"""Putting the server together: thin handlers first, and Flask for the rest."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from flask import Flask
from flask.json.provider import DefaultJSONProvider
from werkzeug.middleware.proxy_fix import ProxyFix

from atlaspress.server import links, pages
from atlaspress.server.access import Access
from atlaspress.server.addresses import Address
from atlaspress.server.author import dashboard, sign_in
from atlaspress.server.catalogue import Catalogue
from atlaspress.server.context import EXTENSION, Server
from atlaspress.server.data import handler as data
from atlaspress.server.database import connect
from atlaspress.server.guards import guard
from atlaspress.server.keys import Keys
from atlaspress.server.teaching import class_routes, following, records, tour_routes


@dataclass(frozen=True)
class Application:
    """The WSGI application. A path may arrive with the public address's prefix or without it."""

    server: Server
    thin: Mapping[str, WSGIApplication]  # by the start of their paths
    flask: Flask
    prefix: str

    def __call__(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        path = environ["PATH_INFO"]
        if self.prefix:
            environ["SCRIPT_NAME"] = self.prefix
            if f"{path}/".startswith(f"{self.prefix}/"):
                environ["PATH_INFO"] = path = path[len(self.prefix) :]
        for start, handler in self.thin.items():
            if path.startswith(start):
                return handler(environ, start_response)
        return self.flask(environ, start_response)


def create_application(
    atlases: Iterable[str], url: str, database_url: str, proxies: int = 0
) -> Application:
    """One worker's application. The database must have been opened, and so upgraded, before."""
    database = connect(database_url)
    keys = Keys(database)
    server = Server(Address(url), Catalogue(atlases), database, keys, Access(keys))
    thin: dict[str, WSGIApplication] = {
        data.PREFIX: data.DataHandler(server.catalogue, server.access),
        following.PREFIX: following.FollowHandler(server),
    }
    return Application(server, thin, _create_flask(server, proxies), server.address.prefix)


class _OrderedJSON(DefaultJSONProvider):
    sort_keys = False  # the order of a view's dimensions is the order of its coordinates


def _create_flask(server: Server, proxies: int) -> Flask:
    app = Flask("atlaspress.server", static_folder=None)
    app.json = _OrderedJSON(app)
    app.extensions[EXTENSION] = server
    guard(app)
    app.add_url_rule("/healthz", view_func=_health)
    for routes in (pages, links, sign_in, dashboard, tour_routes, class_routes, records):
        app.register_blueprint(routes.blueprint)
    if proxies:
        app.wsgi_app = ProxyFix(app.wsgi_app, x_for=proxies, x_proto=0)  # type: ignore[method-assign]
    return app


def _health() -> dict[str, str]:
    return {"status": "ok"}
