"""The browser side, served as written."""
