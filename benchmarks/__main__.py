"""Run some parts of the benchmarks, by default those for speed, and print a Markdown table."""

import argparse
import importlib
import os

SPEED = ["search", "positions", "environments", "harness", "own_agent", "tools"]
LONG = [
    "yardstick",
    "reproduction",
    "learned",
    "expert",
    "expert_v2",
    "ntest",
    "ratings",
    "own_search",
    "own_network",
    "model_test",
    "accelerator",
    "leagues",
    "diagnosis",
    "exploit",
    "export",
    "small_games",
    "contests",
    "soak",
]

parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
parser.add_argument("parts", nargs="*", help=f"any of {SPEED + LONG}, or one measure as part.name")
# The peers get one thread too. They read these when they are imported.
os.environ["XLA_FLAGS"] = "--xla_cpu_multi_thread_eigen=false intra_op_parallelism_threads=1"
os.environ["RAYON_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"

parts = parser.parse_args().parts or SPEED
if unknown := {part.partition(".")[0] for part in parts} - {*SPEED, *LONG}:
    parser.error(f"unknown part {unknown.pop()}")
print("| Measure | Result | Target | Met |\n|---|---|---|---|")
for part in parts:
    name, _, only = part.partition(".")
    for measure in importlib.import_module(f"benchmarks.{name}").MEASURES:
        for row in measure() if only in ("", measure.__name__) else ():
            verdict = "" if row.met is None else "yes" if row.met else "**no**"
            print(f"| {row.measure} | {row.result} | {row.target} | {verdict} |", flush=True)
