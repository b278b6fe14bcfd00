"""Generated specimens, made from a seed, for the demo and as truth for the tests."""
