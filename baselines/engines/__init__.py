"""Players in other processes: outside engines, our agents as engines, and isolated Python code."""
