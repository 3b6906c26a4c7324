"""Files of games and positions, one module a format."""
