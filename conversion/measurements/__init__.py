"""Volumes, areas, counts, thicknesses and profiles. `stage.measure_atlas` is the way in."""
