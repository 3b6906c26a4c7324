"""The GTP and CodinGame protocols: outside engines as agents, and agents as engines."""
