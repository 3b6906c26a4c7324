"""A rating on a game's ladder."""
