"""The tables of tours, classes and answers. A change here needs a revision in `migrations`."""

import sqlalchemy as sa

from atlaspress.server.tables import metadata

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
