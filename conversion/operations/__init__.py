"""Structures derived from other layers. `stage.derive_layer` is the way in."""
