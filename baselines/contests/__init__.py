"""A contest's entries, their isolation and their limits."""
