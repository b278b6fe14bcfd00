"""A static site: the viewer, an atlas and its author's links, for any web host and any sub-path."""

import json
from collections.abc import Sequence
from pathlib import Path

from markupsafe import Markup

from atlaspress.atlas.errors import InputError
from atlaspress.atlas.folder import AtlasFolder
from atlaspress.atlas.manifest import MANIFEST
from atlaspress.server.addresses import Address
from atlaspress.server.hosting.contents import open_public, stored_files, unsharded_files
from atlaspress.server.hosting.mirror import SOURCE, Content, Folder, Progress, mirror, no_progress
from atlaspress.server.link_store import Link, LinkStore
from atlaspress.server.links import describe
from atlaspress.server.page_data import Hosting
from atlaspress.server.qr import QR_FORMATS, qr_code
from atlaspress.server.rendering import site_pages
from atlaspress.server.state import State
from atlaspress.server.tables import identity
from atlaspress.server.teaching.presenting import on_show, site_tours
from atlaspress.server.teaching.shelf import Shelf, Shelved

_FORWARD = Markup(
    '<!doctype html><html lang="en"><meta charset="utf-8"><title>{title}</title>'
    '<meta http-equiv="refresh" content="0; url={target}"><a href="{target}">{title}</a></html>'
)


def export_site(
    atlas: Path | str,
    destination: Path | str,
    *,
    unsharded: bool = False,
    public_url: str | None = None,
    state: Path | str | None = None,
    database: str | None = None,
    progress: Progress = no_progress,
) -> list[str]:
    """Write a site, or bring an earlier one up to date. Gives what the author should know of it.

    `unsharded` is for hosts that ignore Range. Only QR codes need `public_url`, where the site will
    live. Links and tours come from the server's `state` folder or `database`.
    """
    folder, root = open_public(atlas), Path(destination).resolve()
    if root.is_file() or any((parent / MANIFEST).is_file() for parent in (root, *root.parents)):
        raise InputError(f"{destination} is a file, or lies in an atlas. Name a new folder.")
    address = Address.parse(public_url) if public_url else None
    data = unsharded_files(folder) if unsharded else stored_files(folder)
    files: dict[str, Content] = {f"data/{folder.manifest.id}/{p}": one for p, one in data.items()}
    hosting = Hosting(api=False, chunked=unsharded, public_url=address.url if address else None)
    files.update(site_pages([folder], hosting))
    files[".nojekyll"] = b""  # GitHub Pages would drop every name that starts with "_"
    notes = _add_authored(files, folder, State.locate(state, database), address)
    mirror(files, Folder(root), progress)
    url = address.url if address else "URL"
    return [*notes, f"Copy {destination} to a web host, then run: atlaspress check {url}"]


def _add_authored(
    files: dict[str, Content], atlas: AtlasFolder, state: State, address: Address | None
) -> list[str]:
    if not state.exists:
        tours = Shelf(atlas, None).all()
        files.update(site_tours(atlas, tours, address))
        return [_count(tours), f"No links, because no server has kept any in {state.folder}."]
    with state.open() as engine, engine.connect() as connection:
        store, tours = LinkStore(engine), Shelf(atlas, engine).all()
        known = store.summaries(atlas.manifest)
        links = [link for one in known if one.authored and (link := store.find(one.id))]
        database = connection.scalar(identity.select())
    drawn_on = bool(links) or any(one.revision for one in tours)
    files[SOURCE] = json.dumps({"database": database, "drawn_on": drawn_on}).encode()
    files.update(site_tours(atlas, tours, address))
    for link in links:
        files.update(_link_files(link, atlas, address))
    notes = [_count(tours), f"Links included from {state.folder}: {len(links)}."]
    if left := len(known) - len(links):
        notes.append(f"Visitors' snapshots left out: {left}. To include one, name it or print it.")
    if links and not address:
        notes.append("For their QR codes, give --public-url the address that the site will have.")
    return notes


def _count(tours: Sequence[Shelved]) -> str:
    shown = sum(map(on_show, tours))
    drafts = f" Drafts left out: {len(tours) - shown}." if shown < len(tours) else ""
    return f"Tours included: {shown}.{drafts}"


def _link_files(link: Link, atlas: AtlasFolder, address: Address | None) -> dict[str, bytes]:
    target = f"../../v/{atlas.manifest.id}/?link={link.id}"
    page = _FORWARD.format(title=link.caption or atlas.manifest.title, target=target)
    files = {
        f"s/{link.id}/index.html": page.encode(),
        f"api/links/{link.id}": json.dumps(describe(link, atlas)).encode(),
        # Some hosts list a folder that has no page.
        "s/index.html": b"",
        "api/links/index.html": b"",
    }
    if link.picture:
        files[f"s/{link.id}/picture.jpg"] = link.picture
    if address:
        for kind in QR_FORMATS:
            files[f"s/{link.id}/qr.{kind}"] = qr_code(address.link(link.id), kind)
    return files
