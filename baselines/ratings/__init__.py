"""Ratings: the ladder, one agent on it, and tournaments."""
