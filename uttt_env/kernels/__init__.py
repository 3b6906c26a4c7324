"""Compiled and unchecked code. Callers validate first: bad input here is undefined behaviour."""
