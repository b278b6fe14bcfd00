"""Tables of structures: names, colours and hierarchy. `structures.read_structures` is the way in."""
