"""Matches by the wall clock. The machine should be idle."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from functools import partial

from benchmarks.common import Row, at_least, at_most, best_times, judged, match


def workers() -> Iterator[Row]:
    play = [partial(match, "mcts:1000", "mcts:1000", games=128, workers=count) for count in (1, 2)]
    one, two = best_times(*play, repeats=3, clock=time.perf_counter)
    yield judged(
        "A match on 2 workers, against 1", f"{one / two:.2f}x", one / two, at_least(1.8, "x")
    )


def start_up() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as cache:

        def run(games: int) -> None:
            command = [
                sys.executable,
                "-m",
                "baselines.cli",
                "match",
                "mcts:1000",
                "random",
                f"--games={games}",
            ]
            subprocess.run(
                command, env=os.environ | {"UTTT_CACHE_DIR": cache}, check=True, capture_output=True
            )

        (first,) = best_times(partial(run, 200), repeats=1, clock=time.perf_counter)
        (later,) = best_times(partial(run, 2), repeats=3, clock=time.perf_counter)
    label = "The first match ever: compiling and 200 games"
    yield judged(label, f"{first:.1f} s", first, at_most(20, " s"))
    yield judged("A later start, with 2 games", f"{later:.1f} s", later, at_most(2.5, " s"))


MEASURES = [workers, start_up]
