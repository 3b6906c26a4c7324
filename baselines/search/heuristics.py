"""Each game's heuristic is in `baselines.games`."""
