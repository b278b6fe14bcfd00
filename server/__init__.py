"""The web server: atlases, shared links and access, and the ways to host them elsewhere."""
