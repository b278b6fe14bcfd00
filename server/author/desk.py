"""What the author's page does, for the command line and for scripts. No server need be running.

`state` and `database` are those of `serve`. `public_url` defaults to the server's last address.
"""

from collections.abc import Sequence
from pathlib import Path

from atlaspress.atlas.errors import InputError
from atlaspress.atlas.files import write_bytes
from atlaspress.atlas.folder import AtlasFolder
from atlaspress.atlas.hierarchy import select_structures, structures_by_layer
from atlaspress.server.author import reviewers, sheets
from atlaspress.server.keys import Key, Keys
from atlaspress.server.link_store import LinkStore, LinkSummary, parse_name
from atlaspress.server.qr import QR_FORMATS, qr_code
from atlaspress.server.state import State
from atlaspress.server.teaching.shelf import Shelf

Folder = Path | str | None


def author_token(*, renew: bool = False, state: Folder = None, database: str | None = None) -> str:
    """The author token. `renew` replaces it, and signs every browser out."""
    place = State.locate(state, database)
    with place.open() as engine:
        keys = Keys(engine)
        token = place.renew_token(keys) if renew else place.token(keys)
    if token:
        return token
    raise InputError(
        f"The author token was made by another server, so {place.folder} does not hold it. "
        "Use that token, or replace it with 'atlaspress token --renew'."
    )


def add_reviewer(
    atlas: Path | str,
    label: str = "",
    *,
    days: float | None = None,
    public_url: str | None = None,
    state: Folder = None,
    database: str | None = None,
) -> str:
    """A link that opens one private atlas."""
    manifest, place = AtlasFolder.open(atlas).manifest, State.locate(state, database)
    with place.open() as engine:
        return reviewers.invite(Keys(engine), place.address(public_url), manifest, label, days)


def list_reviewers(*, state: Folder = None, database: str | None = None) -> list[Key]:
    """Every reviewer link, without its secret."""
    with State.locate(state, database).open() as engine:
        return Keys(engine).of_kind("reviewer")


def revoke_reviewer(key_id: str, *, state: Folder = None, database: str | None = None) -> None:
    """End a reviewer link, also for browsers that have opened it."""
    with State.locate(state, database).open() as engine:
        reviewers.dismiss(Keys(engine), key_id)


def list_links(
    atlas: Path | str, *, state: Folder = None, database: str | None = None
) -> list[LinkSummary]:
    """An atlas's named links, then its snapshots from the newest."""
    manifest = AtlasFolder.open(atlas).manifest
    with State.locate(state, database).open() as engine:
        return LinkStore(engine).summaries(manifest)


def point_link(
    name: str,
    target: str,
    *,
    caption: str | None = None,
    public_url: str | None = None,
    state: Folder = None,
    database: str | None = None,
) -> str:
    """Make or repoint a named link, to the view of the short link `target`. Gives its address."""
    place = State.locate(state, database)
    with place.open() as engine:
        address, store = place.address(public_url), LinkStore(engine)
        old, new = store.find(parse_name(name)), store.resolve(target)
        if old and old.atlas != new.atlas:
            raise InputError(
                f"The link '{old.id}' belongs to another atlas ({old.atlas}), and may be in print. "
                "Choose another name, or repoint it on that atlas's author page."
            )
        if old and caption is None:
            caption = old.caption
        return address.link(store.point(name, new, caption).id)


def write_qr(
    link: str,
    output: Path | str,
    *,
    public_url: str | None = None,
    state: Folder = None,
    database: str | None = None,
) -> str:
    """Write the QR code of a link's id or name, or of any web address. Gives what it holds."""
    kind = Path(output).suffix[1:].lower()
    if kind not in QR_FORMATS:
        raise InputError(f"{output} must end in .svg or .png, or in .html for a sheet.")
    place, url = State.locate(state, database), link.strip()
    if not url.lower().startswith(("http://", "https://")):
        with place.open() as engine:
            store = LinkStore(engine)
            link_id = store.resolve(link).id
            url = place.address(public_url).link(link_id)
            store.adopt([link_id])
    write_bytes(Path(output), qr_code(url, kind))
    return url


def write_sheet(
    atlas: Path | str,
    output: Path | str,
    links: Sequence[str] = (),
    *,
    structures: Sequence[str] = (),
    tour: str | None = None,
    public_url: str | None = None,
    state: Folder = None,
    database: str | None = None,
) -> str:
    """Write a printable page, of links and of `structures`: each names one, or a label layer.

    `tour` is the id of a tour, which gets a code for its start and one for each step. With none of
    these, it holds the atlas's named links. Gives the address that the codes lead to.
    """
    folder, place = AtlasFolder.open(atlas), State.locate(state, database)
    address = place.address(public_url)
    layers = structures_by_layer(folder.manifest)
    found = [entry for wanted in structures for entry in select_structures(layers, wanted)]
    chosen = [(folder.layer(name), structure) for name, structure in found if structure.bounds_nm]
    with place.open(create=True) as engine:
        store = LinkStore(engine)
        if not (links or structures or tour):
            links = [link.id for link in store.summaries(folder.manifest, named=True)]
        cards = sheets.link_cards(store, folder, links)
        cards += sheets.structure_cards(store, folder, chosen)
        shelved = Shelf(folder, engine).require(tour) if tour else None
    cards += sheets.tour_cards(folder, shelved.tour) if shelved else []
    draft = bool(shelved and not shelved.published)
    write_bytes(Path(output), sheets.render_sheet(folder, cards, address, draft=draft).encode())
    return address.url
