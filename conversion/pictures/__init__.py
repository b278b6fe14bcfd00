"""Pictures of an atlas, drawn without a browser: for the gallery, link previews and loading."""
