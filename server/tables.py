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

tours = sa.Table(
    "tours",
    metadata,
    sa.Column("atlas", sa.Text, primary_key=True),
    sa.Column("id", sa.String(64), primary_key=True),
    sa.Column("revision", sa.Integer, nullable=False),
    sa.Column("published", sa.Boolean, nullable=False),
    sa.Column("content", sa.JSON, nullable=False),  # as in a tour file
)

classes = sa.Table(
    "classes",
    metadata,
    sa.Column("id", sa.String(32), primary_key=True),
    sa.Column("code", sa.String(16), nullable=False, unique=True),
    sa.Column("atlas", sa.Text, nullable=False, index=True),
    sa.Column("secret", sa.Text),  # of the key that lets students into a private atlas
    sa.Column("started", sa.Double, nullable=False),  # seconds since 1970
    sa.Column("ends", sa.Double, nullable=False),
    sa.Column("version", sa.Integer, nullable=False),
    sa.Column("board", sa.JSON, nullable=False),  # all that students see: {part: [version, value]}
    sa.Column("notes", sa.JSON, nullable=False),  # for the teacher alone, answers included
)

# A sitting is one live class, or everybody who takes one tour at their own pace.
students = sa.Table(
    "students",
    metadata,
    sa.Column("sitting", sa.Text, primary_key=True),
    sa.Column("id", sa.String(32), primary_key=True),  # random, and made by the student's browser
    sa.Column("name", sa.Text, nullable=False),
    sa.Column("joined", sa.Double, nullable=False),
    sa.Column("seen", sa.Double, nullable=False),
    sa.Column("following", sa.Boolean, nullable=False),
)

answers = sa.Table(
    "answers",
    metadata,
    sa.Column("sitting", sa.Text, primary_key=True),
    sa.Column("question", sa.Text, primary_key=True),
    sa.Column("student", sa.String(32), primary_key=True),
    sa.Column("heading", sa.Text, nullable=False),  # the question, as results name it
    sa.Column("given", sa.Text, nullable=False),
    sa.Column("correct", sa.Boolean, nullable=False),
    sa.Column("point", sa.JSON, nullable=False),  # of a tap, or else empty
    sa.Column("answered", sa.Double, nullable=False),
)
