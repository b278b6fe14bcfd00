"""One module for each kind of file. `series.formats` lists them."""
