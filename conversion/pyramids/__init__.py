"""Streams a series into precomputed volumes: the lossless layer and its display copies."""
