"""The one access check, for pages, data and links. Where a request comes from never counts."""

import time
from dataclasses import dataclass
from wsgiref.types import WSGIEnvironment

from werkzeug.http import parse_cookie

from atlaspress.atlas.lineage import filing_key
from atlaspress.atlas.manifest import Manifest
from atlaspress.server.keys import TRUST_S, Key, Keys

COOKIE_PREFIX = "atlaspress-"
_MOST_COOKIES = 32
_MOST_REMEMBERED = 4096


@dataclass(frozen=True)
class Rights:
    """What the secrets in one request allow."""

    keys: tuple[Key, ...] = ()

    @property
    def author(self) -> bool:
        return any(key.kind != "reviewer" for key in self.keys)

    def allow(self, manifest: Manifest) -> bool:
        own = filing_key(manifest)
        return any(key.kind != "reviewer" or key.atlas == own for key in self.keys)


class Access:
    def __init__(self, keys: Keys) -> None:
        self._keys = keys
        self._remembered: dict[tuple[str, str], tuple[float, Rights]] = {}

    def may_view(self, environ: WSGIEnvironment, manifest: Manifest) -> bool:
        return not manifest.private or self.rights(environ).allow(manifest)

    def rights(self, environ: WSGIEnvironment) -> Rights:
        headers = environ.get("HTTP_AUTHORIZATION", ""), environ.get("HTTP_COOKIE", "")
        now = time.monotonic()
        remembered = self._remembered.get(headers)
        if remembered and now < remembered[0]:
            return remembered[1]
        rights = Rights(tuple(filter(None, map(self._keys.find, _secrets(*headers)))))
        if len(self._remembered) >= _MOST_REMEMBERED:
            self._remembered.clear()
        if rights.keys:
            self._remembered[headers] = now + TRUST_S, rights
        return rights


def _secrets(authorization: str, cookie: str) -> list[str]:
    scheme, _, token = authorization.partition(" ")
    cookies = parse_cookie(cookie).items(multi=True)
    found = [value for name, value in cookies if name.startswith(COOKIE_PREFIX)][-_MOST_COOKIES:]
    return [token.strip(), *found] if scheme.lower() == "bearer" else found
