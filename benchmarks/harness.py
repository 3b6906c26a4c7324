"""Matches by the wall clock. The machine should be idle."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from functools import partial

from benchmarks.common import Row, at_least, at_most, best_times, judged, match, one_core


def workers() -> Iterator[Row]:
    play = [partial(match, "mcts:1000", "mcts:1000", games=128, workers=count) for count in (1, 2)]
    one, two = best_times(*play, repeats=3, clock=time.perf_counter)
    yield judged(
        "A match on 2 workers, against 1", f"{one / two:.2f}x", one / two, at_least(1.8, "x")
    )


def _seconds_for(cache: str, *arguments: str) -> float:
    """How long a command of `uttt` takes, with this folder as the cache of compiled code."""
    began, command = time.perf_counter(), [sys.executable, "-m", "baselines.cli", *arguments]
    environment = os.environ | {"UTTT_CACHE_DIR": cache}
    subprocess.run(command, env=environment, check=True, capture_output=True)
    return time.perf_counter() - began


def start_up() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as cache, one_core():
        run = partial(_seconds_for, cache, "match", "mcts:1000", "random")
        first, later = run("--games=200"), min(run("--games=2") for _ in range(3))
    label = "The first match ever: compiling and 200 games, on one core"
    yield judged(label, f"{first:.1f} s", first, at_most(5.5, " s"))
    yield judged("A later start, with 2 games", f"{later:.1f} s", later, at_most(2.5, " s"))


def compiling() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as cache:
        games = (f"--game={game}" for game in ("uttt", "uttt-codingame", "othello"))
        seconds = _seconds_for(cache, "compile", *games)
    label = "`uttt compile` for both UTTT games and Othello, on all cores"
    yield judged(label, f"{seconds:.0f} s", seconds, at_most(40, " s"))


MEASURES = [workers, start_up, compiling]
