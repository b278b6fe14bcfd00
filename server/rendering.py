"""Pages as text. They need no request, and hold relative addresses only, so that the same pages
work on the server, behind a prefix, and as a static site in any folder."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any

import jinja2

from atlaspress.atlas.folder import AtlasFolder
from atlaspress.server import about
from atlaspress.server.client import asset_folder, assets, client_file
from atlaspress.server.guards import CONTENT_POLICY
from atlaspress.server.links import SharedView
from atlaspress.server.page_data import Hosting, describe_atlas

_ENTRY = "viewer/main.js"
_WORKER = "engine/chunks.js", "engine/decoders.js", "engine/worker.js", "engine/jpeg.js"
_EXTENSIONS = ("teaching/main.js",)
_STATIC_IMPORT = re.compile(r'^(?:import .*|\}) from "(\.[^"]+)";$', re.MULTILINE)
_TWO_UP = "../../"

_templates = jinja2.Environment(
    loader=jinja2.PackageLoader("atlaspress.server"),
    autoescape=True,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.globals |= {"about": about, "client_file": client_file, "policy": CONTENT_POLICY}
_templates.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
_described: dict[tuple[str, Hosting], tuple[AtlasFolder, dict[str, Any]]] = {}


def render_gallery(atlases: Sequence[AtlasFolder], hosting: Hosting) -> str:
    return _render("gallery.html", "./", hosting, atlases=atlases)


def render_about(atlas: AtlasFolder, hosting: Hosting) -> str:
    return _render("about.html", _TWO_UP, hosting, atlas=atlas, manifest=atlas.manifest)


def render_expert(atlas: AtlasFolder, hosting: Hosting) -> str:
    return _render("neuroglancer.html", _TWO_UP, hosting, manifest=atlas.manifest)


def render_viewer(
    atlas: AtlasFolder, hosting: Hosting, shared: SharedView | None = None, *, author: bool = False
) -> str:
    folder = _TWO_UP + asset_folder()
    data = _describe_once(atlas, hosting) | {
        "root": _TWO_UP,
        "author": author,
        "worker_scripts": [f"{folder}/{name}" for name in _WORKER],
        "extensions": [f"{folder}/{name}" for name in _EXTENSIONS],
        "shared": shared and {"state": shared.state, "caption": shared.caption},
    }
    values = {"atlas": atlas, "manifest": atlas.manifest, "shared": shared, "data": data}
    return _render("viewer.html", _TWO_UP, hosting, modules=_first_modules(), **values)


def site_pages(atlases: Sequence[AtlasFolder], hosting: Hosting) -> Iterator[tuple[str, bytes]]:
    """Every page and asset of a static site, with its path there."""
    yield "index.html", render_gallery(atlases, hosting).encode()
    for atlas in atlases:
        name = atlas.manifest.id
        yield f"v/{name}/index.html", render_viewer(atlas, hosting).encode()
        yield f"v/{name}/neuroglancer.html", render_expert(atlas, hosting).encode()
        yield f"a/{name}/index.html", render_about(atlas, hosting).encode()
        yield f"a/{name}/structures.csv", about.structures_csv(atlas.manifest)
    for name, content in assets().items():
        yield f"{asset_folder()}/{name}", content


def _render(template: str, root: str, hosting: Hosting, **values: object) -> str:
    page = _templates.get_template(template)
    return page.render(root=root, assets=root + asset_folder(), hosting=hosting, **values)


def _describe_once(atlas: AtlasFolder, hosting: Hosting) -> dict[str, Any]:
    """A whole class opens one atlas in the same second, so each build is described only once."""
    key = atlas.manifest.id, hosting
    if key not in _described or _described[key][0] is not atlas:
        _described[key] = atlas, describe_atlas(atlas, hosting)
    return _described[key][1]


@cache
def _first_modules() -> list[str]:
    """The modules that the first picture needs. Named in the page, they all load at once."""
    modules = [_ENTRY]
    for module in modules:
        for target in _STATIC_IMPORT.findall(assets()[module].decode()):
            name = posixpath.normpath(posixpath.join(posixpath.dirname(module), target))
            if name not in modules:
                modules.append(name)
    return modules
