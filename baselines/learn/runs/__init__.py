"""What all trainers share: a folder, a budget, checkpoints, a curve and kept weights."""
