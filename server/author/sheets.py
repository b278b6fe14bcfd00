"""Printable sheets: a picture, a caption and a QR code for each view or structure."""

import base64
import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import jinja2

from atlaspress.atlas.errors import InputError
from atlaspress.atlas.first_view import FirstView
from atlaspress.atlas.folder import AtlasFolder
from atlaspress.atlas.lineage import filing_key
from atlaspress.atlas.manifest import Layer, Structure
from atlaspress.atlas.stored_views import position_nm, restore_view, store_view
from atlaspress.atlas.tours import Tour
from atlaspress.atlas.views import State, extras_of, structure_view
from atlaspress.server.addresses import Address
from atlaspress.server.link_store import Link, LinkStore, snapshot_id
from atlaspress.server.qr import qr_code
from atlaspress.server.teaching.presenting import shown_title, tour_path
from atlaspress.server.teaching.questions import Quiz

MOST_CARDS = 300

Entry = tuple[Layer, Structure]


@dataclass(frozen=True)
class Card:
    path: str  # of its link, from the gallery
    title: str
    caption: str
    picture: bytes  # JPEG


def link_cards(store: LinkStore, atlas: AtlasFolder, link_ids: Sequence[str]) -> list[Card]:
    """A link that came with no picture gets the section through its position."""
    from atlaspress.server.author.slices import section_picture

    _check_count(len(link_ids))
    cards, first = [], FirstView.of(atlas.manifest)
    links = [store.resolve_in(text, atlas) for text in link_ids]
    for link in links:
        position = position_nm(restore_view(link.view, atlas), atlas)
        picture = link.picture or section_picture(atlas, first, position)
        cards.append(Card(f"/s/{link.id}", "", link.caption, picture))
    store.adopt(link.id for link in links)
    return cards


def structure_cards(store: LinkStore, atlas: AtlasFolder, chosen: Sequence[Entry]) -> list[Card]:
    """Each structure keeps its link from sheet to sheet, until it gets another name."""
    from atlaspress.server.author.slices import structure_picture

    _check_count(len(chosen))
    cards, first, key = [], FirstView.of(atlas.manifest), filing_key(atlas.manifest)
    for layer, structure in chosen:
        link_id = snapshot_id(json.dumps([key, layer.name, structure.id, structure.name]))
        view = store_view(structure_view(layer.name, structure.id), atlas)
        picture = structure_picture(atlas, first, layer, structure)
        store.add(Link(link_id, key, False, view, structure.name, picture))
        cards.append(Card(f"/s/{link_id}", structure.name, structure.description, picture))
    return cards


def tour_cards(atlas: AtlasFolder, tour: Tour) -> list[Card]:
    """The whole tour, then each step. Nothing on them gives an answer away."""
    from atlaspress.server.author.slices import section_picture, structure_picture

    if not tour.steps:
        raise InputError(f"The tour '{tour.id}' has no steps yet. Add one in its editor.")
    first = FirstView.of(atlas.manifest)
    whole = section_picture(atlas, first, None)
    cards = [Card(tour_path(atlas, tour), tour.title, "The whole tour, from its start.", whole)]
    entries = printable(atlas.manifest.layers).values()
    for number, step in enumerate(tour.steps, 1):
        title = shown_title(step, Quiz.of(step.question, atlas))
        view = step.view_in(atlas)
        subject = None if step.question else _subject(view, entries)
        picture = (
            structure_picture(atlas, first, *subject)
            if subject
            else section_picture(atlas, first, position_nm(view, atlas))
        )
        caption = f"Step {number} of {len(tour.steps)}{', a question' if step.question else ''}."
        cards.append(Card(tour_path(atlas, tour, step), title, caption, picture))
    return cards


def _subject(view: State, entries: Iterable[Entry]) -> Entry | None:
    """The structure that a view singles out."""
    extras = extras_of(view)
    named = extras.get("feature"), extras.get("selected")
    return next((e for e in entries if {"layer": e[0].name, "id": e[1].id} in named), None)


def printable(layers: Iterable[Layer]) -> dict[str, Entry]:
    """The structures that have voxels and, if any has one, a name; by a key for forms."""
    present = [(layer, s) for layer in layers for s in layer.structures if s.bounds_nm]
    entries = [(layer, s) for layer, s in present if not s.unnamed] or present
    return {f"{layer.name}:{structure.id}": (layer, structure) for layer, structure in entries}


def render_sheet(
    atlas: AtlasFolder, cards: Sequence[Card], address: Address, *, draft: bool = False
) -> str:
    """One HTML file that needs nothing beside it. `draft` says that its tour is not on show."""
    if not cards:
        raise InputError("There is nothing to print. Choose at least one link, structure or tour.")
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("atlaspress.server"), autoescape=True
    )
    templates.filters["base64"] = lambda data: base64.b64encode(data).decode()
    return templates.get_template("author/sheet.html").render(
        manifest=atlas.manifest,
        cards=cards,
        address=address,
        draft=draft,
        warning=print_warning(address),
        qr_code=qr_code,
    )


def print_warning(address: Address) -> str | None:
    """Why codes for this address should not go on a poster, if there is a reason."""
    if not address.reaches_phones:
        return (
            f"Links and codes hold the address {address.url}, which no phone can reach. Start the "
            "server with --lan for a class, or with --public-url for a poster."
        )
    if address.is_local_network:
        return (
            f"Links and codes hold the address {address.url}, which works only on this network and "
            "may change. For a poster, put the atlas online and give --public-url."
        )
    return None


def _check_count(count: int) -> None:
    if count > MOST_CARDS:
        raise InputError(
            f"A sheet holds {MOST_CARDS} codes, and this has {count}. "
            "Choose fewer on the author page."
        )
