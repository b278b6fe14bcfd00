"""Putting an atlas on a host that runs no server of ours, or into a zip file."""
