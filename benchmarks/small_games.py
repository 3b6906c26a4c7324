"""The solver on Othello's 6x6 board, on one core."""

import statistics
import time
from collections.abc import Iterator

import numpy as np

import baselines
import uttt_env
from baselines.games import endings_of
from baselines.search.solver import Prover
from benchmarks.common import SEED, Row, at_most, judged
from uttt_env.games.description import find_game
from uttt_env.games.position import words_of

GAME = "othello-6x6"
PUBLISHED_DISCS = (16, 20)  # Black's and White's under perfect play (Feinstein 1993)


def _seconds_to_find_the_winner(position: uttt_env.Position, empties: int) -> float:
    """Each position starts with an empty table, whose allocation counts too."""
    began = time.process_time()
    nodes, never = endings_of(GAME).usual_nodes(empties), np.zeros(1, np.uint8)
    Prover(find_game(GAME), nodes, never).result(words_of(position))
    return time.process_time() - began


def who_wins() -> Iterator[Row]:
    games = (uttt_env.position(GAME).playout(SEED + number).moves for number in range(300))
    positions = [uttt_env.position(GAME, moves[:12]) for moves in games if len(moves) > 12]
    _seconds_to_find_the_winner(positions[0], 20)  # Compile first.
    times = [_seconds_to_find_the_winner(position, 20) for position in positions]
    mean = statistics.mean(times)
    yield judged(
        f"{GAME}: who wins after 12 random plies, on average over {len(times)}",
        f"{mean:.3f} s (the slowest took {max(times):.2f} s)",
        mean,
        at_most(0.1, " s"),
    )


def start() -> Iterator[Row]:
    position = uttt_env.position(GAME)
    baselines.solve(uttt_env.position(GAME, position.playout().moves[:-4]))  # Compile first.
    began = time.process_time()
    solution = baselines.solve(position)
    seconds = time.process_time() - began
    black, white = (36 + solution.score) // 2, (36 - solution.score) // 2
    yield judged(f"{GAME}: solving the start", f"{seconds:.0f} s", seconds, at_most(180, " s"))
    yield Row(f"{GAME}: its result", f"{black}-{white}", "16-20", (black, white) == PUBLISHED_DISCS)


MEASURES = [who_wins, start]
