"""Where an agent goes wrong: reviews of games, and endgames against the solver."""
