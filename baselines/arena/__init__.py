"""Matches, their logs and their statistics."""
