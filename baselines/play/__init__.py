"""A person's game against an agent, shared by the terminal and the notebook."""
