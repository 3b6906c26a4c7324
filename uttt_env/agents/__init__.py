"""Agents: the base classes, batch policies, specs, and `random`."""
