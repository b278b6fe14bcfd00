"""Alembic runs this file, with the connection that `database.open_database` has locked."""

from alembic import context

if hasattr(context, "config"):  # absent when the file is merely imported
    context.configure(connection=context.config.attributes["connection"])
    context.run_migrations()
