"""From the files that labs have to series of sections. `sources.open_sources` is the way in."""
