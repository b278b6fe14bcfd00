"""The browser side. It has no build step: the server only drops its comments."""
