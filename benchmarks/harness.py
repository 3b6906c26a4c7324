"""Matches and ratings by the wall clock. The machine should be idle."""

import itertools
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from functools import partial

import numpy as np

import baselines
from baselines.arena.ratings import ladder
from benchmarks.common import GAMES, Row, best_times, match


def workers() -> Iterator[Row]:
    play = [partial(match, "mcts:1000", "mcts:1000", games=128, workers=count) for count in (1, 2)]
    one, two = best_times(*play, repeats=3, clock=time.perf_counter)
    yield Row("A match on 2 workers, against 1", f"{one / two:.2f}x", "1.8x", one >= 1.8 * two)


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
    yield Row(
        "The first match ever: compiling and 200 games", f"{first:.1f} s", "under 20 s", first < 20
    )
    yield Row("A later start, with 2 games", f"{later:.1f} s", "under 2.5 s", later < 2.5)


def rating() -> Iterator[Row]:
    for game, spec in zip(GAMES, ("minimax:3", "minimax:2"), strict=True):
        match(spec, "mcts:10", game=game, games=2)
        began = time.perf_counter()
        found = baselines.rate(spec, game=game, progress=False)
        seconds, margin = time.perf_counter() - began, found.elo_interval[1] - found.elo
        label, result = (
            f"{game}: rating `{spec}` ({found.elo:,.0f} Elo)",
            f"±{margin:.0f} in {seconds:.1f} s",
        )
        yield Row(label, result, "±50 in 30 s", margin <= 50 and seconds < 30)


def coverage() -> Iterator[Row]:
    """Four sizes, five seeds. Honest 95% intervals miss 4 or more of 20 in under 2% of runs."""
    for game in GAMES:
        covered, rungs = 0, ladder.shipped_ladder(game).elo
        for size, seed in itertools.product((18, 56, 180, 560), range(5)):
            rating = baselines.rate(f"mcts:{size}", game=game, seed=seed, progress=False)
            truth = np.interp(np.log(size), np.log(ladder.SIMULATIONS), rungs)
            covered += rating.elo_interval[0] <= truth <= rating.elo_interval[1]
        label = f"{game}: MCTS sizes between rungs, rated within their intervals"
        yield Row(label, f"{covered} of 20", "about 19", covered >= 17)


MEASURES = [workers, start_up, rating, coverage]
