"""Links in the database: snapshots never change, and the author may repoint named links."""

import hashlib
import re
import secrets
import time
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import sqlalchemy as sa

from atlaspress.atlas.errors import InputError
from atlaspress.atlas.folder import AtlasFolder
from atlaspress.atlas.lineage import filing_key
from atlaspress.atlas.manifest import Manifest
from atlaspress.atlas.names import folder_name
from atlaspress.atlas.texts import clean_text
from atlaspress.server.tables import links

MOST_CAPTION = 2000

# Lower case alone, because a static site keeps each id as a folder, perhaps on Windows.
_LETTERS = "23456789abcdefghijkmnpqrstuvwxyz"
_SNAPSHOT_ID = re.compile(f"[2-9][{_LETTERS}]{{9}}")
_NAME = re.compile(r"[a-z0-9][a-z0-9_-]{0,63}")
_PASTED = re.compile(r".*(?:/s/|[?&]link=)([\w-]+)")


@dataclass(frozen=True)
class Link:
    id: str
    atlas: str  # its filing key
    named: bool
    view: dict[str, Any]  # see atlas/stored_views.py
    caption: str = ""
    picture: bytes | None = None
    authored: bool = True  # the author made or printed it, so a static site carries it
    changed: float = field(default_factory=time.time)


@dataclass(frozen=True)
class LinkSummary:
    """A link without its bulk."""

    id: str
    atlas: str
    named: bool
    authored: bool
    caption: str
    changed: float
    has_picture: bool


def snapshot_id(subject: str | None = None) -> str:
    """One of 2⁴⁸, too many to find by guessing. It is random, or the same for the same subject."""
    drawn = hashlib.sha256(subject.encode()).digest() if subject else secrets.token_bytes(10)
    return _LETTERS[drawn[0] % 8] + "".join(_LETTERS[byte % 32] for byte in drawn[1:10])


def parse_name(text: object) -> str:
    """A link's name as typed, with hyphens for spaces. No name can take a snapshot's place."""
    name = "-".join(text.lower().split()) if isinstance(text, str) else ""
    if not _NAME.fullmatch(name):
        raise InputError(
            f"'{str(text)[:80]}' cannot name a link. Use up to 64 letters from a to z, digits and "
            "hyphens, such as poster-fig-2."
        )
    if _SNAPSHOT_ID.fullmatch(name) or folder_name(name) != name:
        raise InputError(f"'{name}' is reserved. Choose another name, such as poster-fig-2.")
    return name


class LinkStore:
    def __init__(self, database: sa.Engine) -> None:
        self._database = database

    def find(self, link_id: str) -> Link | None:
        """Letter case is ignored, since people type ids from paper."""
        if not _NAME.fullmatch(link_id.lower()):
            return None
        with self._database.connect() as connection:
            row = connection.execute(links.select().where(links.c.id == link_id.lower())).first()
        return Link(**row._mapping) if row else None

    def resolve(self, text: str) -> Link:
        """The link whose id, name or address a person has typed or pasted."""
        pasted = _PASTED.match(text.strip())
        if link := self.find(pasted[1] if pasted else text.strip()):
            return link
        raise InputError(
            f"'{text[:120]}' is not a short link of this server. Open the view, press Share, and "
            "copy the link from there."
        )

    def resolve_in(self, text: str, atlas: AtlasFolder) -> Link:
        """The same, but it must show this atlas."""
        link = self.resolve(text)
        if link.atlas != filing_key(atlas.manifest):
            raise InputError(
                f"The link '{link.id}' belongs to another atlas ({link.atlas}), not to the one in "
                f"{atlas.path.name}. Use one atlas's links at a time."
            )
        return link

    def add(self, link: Link) -> bool:
        """False if the id is taken."""
        try:
            with self._database.begin() as connection:
                connection.execute(links.insert().values(vars(link)))
        except sa.exc.IntegrityError:
            return False
        return True

    def repoint(self, link: Link) -> bool:
        """Replace the named link with this id. False if there is none."""
        change = links.update().where(links.c.id == link.id, links.c.named).values(vars(link))
        with self._database.begin() as connection:
            return bool(connection.execute(change).rowcount)

    def point(self, name: str, target: Link, caption: str | None = None) -> Link:
        """Make or repoint a named link, so that it shows what `target` shows now."""
        text = target.caption if caption is None else clean_text(caption, "caption", MOST_CAPTION)
        link = Link(parse_name(name), target.atlas, True, target.view, text, target.picture)
        if not self.add(link):
            self.repoint(link)
        return link

    def adopt(self, link_ids: Iterable[str]) -> None:
        """Count visitors' snapshots among the author's links."""
        with self._database.begin() as connection:
            connection.execute(links.update().where(links.c.id.in_(link_ids)).values(authored=True))

    def delete(self, link_id: str) -> None:
        with self._database.begin() as connection:
            connection.execute(links.delete().where(links.c.id == link_id))

    def summaries(
        self, manifest: Manifest, *, named: bool | None = None, most: int | None = None
    ) -> list[LinkSummary]:
        """Named links by name, then snapshots from the newest; or those of one kind."""
        c = links.c
        query = (
            sa.select(
                c.id, c.atlas, c.named, c.authored, c.caption, c.changed, c.picture.is_not(None)
            )
            .where(
                c.atlas == filing_key(manifest), sa.true() if named is None else c.named == named
            )
            .order_by(c.named.desc(), sa.case((c.named, c.id), else_=""), c.changed.desc())
            .limit(most)
        )
        with self._database.connect() as connection:
            return [LinkSummary(*row) for row in connection.execute(query)]
