"""The tables of the first release, and a name for the database itself."""

import secrets

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "links",
        sa.Column("id", sa.String(64), primary_key=True),
        sa.Column("atlas", sa.Text, nullable=False, index=True),
        sa.Column("named", sa.Boolean, nullable=False),
        sa.Column("authored", sa.Boolean, nullable=False),
        sa.Column("view", sa.JSON, nullable=False),
        sa.Column("caption", sa.Text, nullable=False),
        sa.Column("picture", sa.LargeBinary),
        sa.Column("changed", sa.Double, nullable=False),
    )
    op.create_table(
        "keys",
        sa.Column("digest", sa.String(64), primary_key=True),
        sa.Column("kind", sa.String(16), nullable=False),
        sa.Column("atlas", sa.Text),
        sa.Column("label", sa.Text, nullable=False),
        sa.Column("created", sa.Double, nullable=False),
        sa.Column("expires", sa.Double),
    )
    op.create_table(
        "tours",
        sa.Column("atlas", sa.Text, primary_key=True),
        sa.Column("id", sa.String(64), primary_key=True),
        sa.Column("revision", sa.Integer, nullable=False),
        sa.Column("published", sa.Boolean, nullable=False),
        sa.Column("content", sa.JSON, nullable=False),
    )
    op.create_table(
        "classes",
        sa.Column("id", sa.String(32), primary_key=True),
        sa.Column("code", sa.String(16), nullable=False, unique=True),
        sa.Column("atlas", sa.Text, nullable=False, index=True),
        sa.Column("secret", sa.Text),
        sa.Column("started", sa.Double, nullable=False),
        sa.Column("ends", sa.Double, nullable=False),
        sa.Column("version", sa.Integer, nullable=False),
        sa.Column("board", sa.JSON, nullable=False),
        sa.Column("notes", sa.JSON, nullable=False),
    )
    op.create_table(
        "students",
        sa.Column("sitting", sa.Text, primary_key=True),
        sa.Column("id", sa.String(32), primary_key=True),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("joined", sa.Double, nullable=False),
        sa.Column("seen", sa.Double, nullable=False),
        sa.Column("following", sa.Boolean, nullable=False),
    )
    op.create_table(
        "answers",
        sa.Column("sitting", sa.Text, primary_key=True),
        sa.Column("question", sa.Text, primary_key=True),
        sa.Column("student", sa.String(32), primary_key=True),
        sa.Column("heading", sa.Text, nullable=False),
        sa.Column("given", sa.Text, nullable=False),
        sa.Column("correct", sa.Boolean, nullable=False),
        sa.Column("point", sa.JSON, nullable=False),
        sa.Column("answered", sa.Double, nullable=False),
    )
    identity = op.create_table("identity", sa.Column("id", sa.String(32), primary_key=True))
    op.bulk_insert(identity, [{"id": secrets.token_hex(16)}])
