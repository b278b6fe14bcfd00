"""Digital staining: preparing maps and slides, training a stain, and judging it."""
