"""A comparison of training recipes over several seeds."""
