"""Writes a first recipe from a look at the data. `init.init` is the way in."""
