"""Training a segmenter from drawn sections, and choosing what to draw next."""
