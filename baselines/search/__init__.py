"""Searches, each written once against `uttt_env.kernels.game`, and the code that drives them."""
