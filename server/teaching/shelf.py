"""An atlas's tours: those that its recipe names, and those made or changed on the server."""

import json
from dataclasses import dataclass, replace
from itertools import chain, count

import sqlalchemy as sa

from atlaspress.atlas.errors import InputError, suggestion
from atlaspress.atlas.folder import AtlasFolder
from atlaspress.atlas.lineage import filing_key
from atlaspress.atlas.tours import MOST_TOUR_BYTES, Tour, built_tours, parse_tour
from atlaspress.server.tables import tours
from atlaspress.server.teaching.sittings import Sitting


@dataclass(frozen=True)
class Shelved:
    tour: Tour
    published: bool = True
    revision: int = 0  # counts the saves on the server, of which a recipe's tour has had none
    in_recipe: bool = False


class Shelf:
    """A tour in the database takes the place of the recipe's tour with the same id."""

    def __init__(self, atlas: AtlasFolder, database: sa.Engine | None) -> None:
        self.atlas, self._database, self._key = atlas, database, filing_key(atlas.manifest)

    def all(self) -> list[Shelved]:
        return list(self._read(sa.true()).values())

    def find(self, tour_id: str) -> Shelved | None:
        return self._read(tours.c.id == tour_id).get(tour_id) if tour_id.isprintable() else None

    def require(self, tour_id: str) -> Shelved:
        """The tour that someone has named in a command."""
        known = self._read(sa.true())
        if tour_id not in known:
            others = suggestion(tour_id, known) if known else "Give --state the server's folder."
            raise InputError(f"{self.atlas.path} has no tour '{tour_id}'. {others}")
        return known[tour_id]

    def add(self, tour: Tour) -> Shelved:
        """Keep a new draft, under another id if its own is taken."""
        ids = chain([tour.id], (f"{tour.id[:56]}-{number}" for number in count(2)))
        copies = (tour.model_copy(update={"id": free}) for free in ids if not self.find(free))
        return next(filter(None, (self.save(Shelved(copy, published=False)) for copy in copies)))

    def save(self, changed: Shelved) -> Shelved | None:
        """None if the tour has been saved by someone else since `changed.revision`."""
        assert self._database
        content = changed.tour.to_json()
        if len(json.dumps(content, separators=(",", ":"))) > MOST_TOUR_BYTES:
            raise InputError("This tour is too large. Remove some pins, or split it in two.")
        values = {"revision": changed.revision + 1, "published": changed.published}
        change: sa.Insert | sa.Update = (
            tours.update().where(self._is(changed.tour.id), tours.c.revision == changed.revision)
            if changed.revision
            else tours.insert().values(atlas=self._key, id=changed.tour.id)
        )
        try:
            with self._database.begin() as connection:
                done = connection.execute(change.values(content=content, **values))
        except sa.exc.IntegrityError:
            return None
        return replace(changed, revision=changed.revision + 1) if done.rowcount else None

    def delete(self, tour_id: str) -> None:
        assert self._database
        with self._database.begin() as connection:
            connection.execute(tours.delete().where(self._is(tour_id)))

    def sitting(self, tour_id: str) -> Sitting:
        """Those who take a tour at their own pace."""
        assert self._database
        return Sitting(self._database, f"{self._key}/{tour_id}")

    def _is(self, tour_id: str) -> sa.ColumnElement[bool]:
        return (tours.c.atlas == self._key) & (tours.c.id == tour_id)

    def _read(self, condition: sa.ColumnElement[bool]) -> dict[str, Shelved]:
        found = {tour.id: Shelved(tour, in_recipe=True) for tour in built_tours(self.atlas)}
        if self._database:
            query = tours.select().where(tours.c.atlas == self._key, condition)
            with self._database.connect() as connection:
                for row in connection.execute(query.order_by(tours.c.id)):
                    tour = parse_tour(row.content, f"The tour '{row.id}'")
                    found[row.id] = Shelved(tour, row.published, row.revision, row.id in found)
        return found
