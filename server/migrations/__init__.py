"""Alembic revisions, which bring a database of any earlier release up to date."""
