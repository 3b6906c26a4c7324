"""Proximal policy optimisation: in a league, and with Stable-Baselines3."""
