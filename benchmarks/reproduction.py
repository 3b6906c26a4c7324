"""The Othello matches of masarito617/unity-reversi-game-scripts, 1,000 games in place of 30."""

from collections.abc import Iterator
from functools import cache

import baselines
from baselines.evaluation.statistics import score_interval
from benchmarks.common import Row, Target, judged, match, score_text

REFERENCE = [
    ("mc:100", "random", 30),
    ("mc:100", "minimax:3", 15),
    ("hybrid:0.2", "minimax:3", 12),
    ("hybrid:0.5", "minimax:3", 18),
    ("hybrid:0.8", "minimax:3", 21),
]


@cache
def _play(first: str, second: str) -> baselines.MatchResult:
    return match(first, second, game="othello", games=1000, opening_plies=0)


def table() -> Iterator[Row]:
    """The target for our score is the range that the reference's 30 games allow."""
    for first, second, wins in REFERENCE:
        result, (low, high) = _play(first, second), score_interval([30 - wins, wins])
        yield judged(
            f"`{first}` v `{second}`",
            score_text(result),
            result.score,
            Target(f"{wins}-{30 - wins} ({low:.2f} to {high:.2f})", low, high),
        )


def sweep() -> Iterator[Row]:
    for switch in (0.2, 0.35, 0.5, 0.6, 0.7, 0.8, 0.9, 1.0):
        yield Row(
            f"`hybrid:{switch}` v `minimax:3`", score_text(_play(f"hybrid:{switch}", "minimax:3"))
        )


MEASURES = [table, sweep]
