"""Speed and strength, measured beside peers. `python -m benchmarks --help` lists the parts."""
