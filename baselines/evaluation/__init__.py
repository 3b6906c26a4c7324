"""The game loop and its scheduler; and matches, ratings, tournaments and comparisons."""
