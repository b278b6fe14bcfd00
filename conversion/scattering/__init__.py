"""Scattering maps from OCT volumes: surface, focus, the fit of each pixel, and stitching."""
