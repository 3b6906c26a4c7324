"""Self-play, data sets, the trainers and the shipped weights."""
