"""Atlaspress beside its peers, as whole processes in one run."""
