"""The learned network without torch: its inputs, its weight files and the shipped weights."""
