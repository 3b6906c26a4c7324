"""The search of `expert`: a network guides a tree, and the exact solver closes its branches."""
