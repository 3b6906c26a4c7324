"""How many kinds of move the network can tell apart: see `baselines.games.hooks.move_kind`."""

KINDS = 1024
