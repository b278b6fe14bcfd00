"""Closed, smooth, simplified surfaces of label volumes. `stage.build_meshes` is the way in."""
