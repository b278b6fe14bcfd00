"""Outlines drawn in QuPath or ImageJ, as labels. `layers.drawn_series` is the way in."""
