"""Centre lines of vessels and nerves. `stage.build_skeletons` is the way in."""
