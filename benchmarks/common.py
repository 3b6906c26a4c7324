"""Timing, and the rows of the table.

Three rules hold for every row:

- Both sides of a comparison get the same task and the same number of tries, in turns, and the
  best time of each counts.
- A comparison of speed by CPU time is held to one core. Otherwise a peer's idle threads would
  wait by spinning, and that would count against it.
- A target is met if the row's own figure reaches it. That figure is the one that the result gives
  first: a score, for example, and never an end of its interval.
"""

import contextlib
import math
import os
import random
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import baselines
import uttt_env

GAMES = ("uttt", "othello")
RUNS = Path(os.environ.get("UTTT_RUNS", "runs"))  # Training and the longest matches resume here.
SEED = 20_261_225  # of the matches that measure strength. No training uses it.
GRHINO = shutil.which("gtp-rhino") or "/usr/games/gtp-rhino"


class Row(NamedTuple):
    measure: str
    result: str
    target: str = ""
    met: bool | None = None


class Target(NamedTuple):
    text: str
    low: float = -math.inf
    high: float = math.inf


def at_least(low: float, unit: str = "") -> Target:
    return Target(f"{low:g}{unit} or more", low=low)


def at_most(high: float, unit: str = "") -> Target:
    return Target(f"{high:g}{unit} or less", high=high)


def judged(measure: str, result: str, figure: float, target: Target | None) -> Row:
    """A row whose result begins with `figure`."""
    if target is None:
        return Row(measure, result)
    return Row(measure, result, target.text, target.low <= figure <= target.high)


@contextlib.contextmanager
def one_core() -> Iterator[None]:
    """Hold every thread to one core, those that start meanwhile too. It needs Linux."""

    def hold_to(cores: set[int]) -> None:
        for thread in os.listdir("/proc/self/task"):
            with contextlib.suppress(ProcessLookupError):  # It has just ended.
                os.sched_setaffinity(int(thread), cores)

    allowed = os.sched_getaffinity(0)
    hold_to({max(allowed)})
    try:
        yield
    finally:
        hold_to(allowed)


def best_times(
    *tasks: Callable[[], object], repeats: int = 5, clock: Callable[[], float] = time.process_time
) -> list[float]:
    """The least time of each task. They take turns, so that a slow spell hits them alike."""
    times = [float("inf")] * len(tasks)
    with one_core() if clock is time.process_time else contextlib.nullcontext():
        for _ in range(repeats):
            for number, task in enumerate(tasks):
                began = clock()
                task()
                times[number] = min(times[number], clock() - began)
    return times


def per_second(rate: float) -> str:
    return f"{rate / 1e6:.3g}M/s" if rate >= 1e6 else f"{rate / 1e3:.3g}k/s"


def ratio(measure: str, ours: float, theirs: float, target: float | None) -> Row:
    result = f"{ours / theirs:.3g}x ({per_second(ours)} against {per_second(theirs)})"
    return judged(measure, result, ours / theirs, None if target is None else at_least(target, "x"))


def time_ratio(measure: str, ours: float, theirs: float, limit: float) -> Row:
    """For times in seconds, where less is better."""
    result = f"{ours / theirs:.3g}x ({1e6 * ours:.3g} µs against {1e6 * theirs:.3g} µs)"
    return judged(measure, result, ours / theirs, at_most(limit, "x"))


def match(first: Any, second: Any, **options: Any) -> baselines.MatchResult:
    return baselines.evaluate(first, second, progress=False, **options)


def score_text(result: baselines.MatchResult) -> str:
    low, high = result.score_interval
    return f"{result.score:.3f} ({low:.3f} to {high:.3f}), {result.games:,} games"


def balanced_openings(game: str, count: int, seed: int) -> list[uttt_env.Position]:
    """Different positions after 8 random plies, in which `expert:2000` expects 0.45 to 0.55."""
    rng, judge, found = random.Random(seed), uttt_env.make_agent("expert:2000"), {}
    while len(found) < count:
        at = uttt_env.position(game)
        for _ in range(8):
            at = at.play(rng.choice(at.legal_actions()))
        if abs(judge.search(at).value - 0.5) <= 0.05:
            found[at.board_string()] = at
    return list(found.values())


def sample_positions(game: str) -> list[uttt_env.Position]:
    """Plies 0, 10, 20, 30 and 40 of one random game."""
    rng, positions = random.Random(0), [uttt_env.position(game)]
    for _ in range(40):
        positions.append(positions[-1].play(rng.choice(positions[-1].legal_actions())))
    return positions[::10]


def memory_growth(set_up: str, work: str) -> int:
    """How many bytes the peak memory of a new process rises by, from `set_up` to after `work`."""
    peak = "print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"
    code = "\n".join(
        ["import baselines, gymnasium, numpy as np, uttt_env", set_up, peak, work, peak]
    )
    for script in (
        f"import baselines, gymnasium, numpy as np, uttt_env\n{set_up}",
        code,
    ):  # Compile first.
        printed = subprocess.run(
            [sys.executable, "-c", script], check=True, capture_output=True
        ).stdout
    before, after = map(int, printed.split())
    return 1024 * (after - before)
