"""Aligns the sections of a series. `stage.register` is the way in."""
