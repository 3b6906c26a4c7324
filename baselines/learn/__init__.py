"""Self-play, data sets and the trainers."""
