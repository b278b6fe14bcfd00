"""The database's tables. A change here needs a revision in `migrations/versions`."""

import sqlalchemy as sa

metadata = sa.MetaData()

links = sa.Table(
    "links",
    metadata,
    sa.Column("id", sa.String(64), primary_key=True),
    sa.Column("atlas", sa.Text, nullable=False, index=True),  # see atlas/lineage.py
    sa.Column("named", sa.Boolean, nullable=False),  # a snapshot, if not
    sa.Column("authored", sa.Boolean, nullable=False),  # the author made or printed it
    sa.Column("view", sa.JSON, nullable=False),  # see atlas/stored_views.py
    sa.Column("caption", sa.Text, nullable=False),
    sa.Column("picture", sa.LargeBinary),  # JPEG
    sa.Column("changed", sa.Double, nullable=False),  # seconds since 1970
)

# One random row, by which a static site knows the database that its links and tours came from.
identity = sa.Table("identity", metadata, sa.Column("id", sa.String(32), primary_key=True))

keys = sa.Table(
    "keys",
    metadata,
    sa.Column("digest", sa.String(64), primary_key=True),  # SHA-256 of the secret
    sa.Column("kind", sa.String(16), nullable=False),
    sa.Column("atlas", sa.Text),  # the one atlas that a reviewer may see
    sa.Column("label", sa.Text, nullable=False),
    sa.Column("created", sa.Double, nullable=False),
    sa.Column("expires", sa.Double),
)
