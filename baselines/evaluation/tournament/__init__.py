"""A tournament, and the standings of any games."""
