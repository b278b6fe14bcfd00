"""An atlas in the formats of other programs. `stage.export` is the way in."""
