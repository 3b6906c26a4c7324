"""Drawings as text, SVG and RGB. These modules know how things look, and no rules."""
