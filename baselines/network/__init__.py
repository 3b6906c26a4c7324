"""The learned integer network without torch: its inputs, its kernel and its weight files."""
