"""The agents that specs name, one a file. `pyproject.toml` registers them."""
