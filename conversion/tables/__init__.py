"""Names, colours and hierarchy of structures. `structures.read_structures` is the way in."""
