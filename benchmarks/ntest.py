"""`expert-v2` against NTest, a classic alpha-beta program for Othello, on equal CPU time.

`UTTT_NTEST` is the path of an NTest that you have built, in the folder that has its coefficients
and no opening book. The clock of another process is read as Linux offers it.
"""

import os
import shlex
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import uttt_env
from baselines.agents.expert import ExpertV2Agent
from baselines.engines.agent import EngineGame
from baselines.engines.nboard import NBoardAgent
from baselines.search.tree import Findings
from benchmarks.common import SEED, Row, at_least, balanced_openings, judged, match, score_text
from uttt_env.games.description import Game

NTEST = os.environ.get("UTTT_NTEST")
_TRIAL_GAMES = 8
_SAFETY = 0.95  # We aim at this share of its time, so that chance does not give us more.


class _TimedNtest(NBoardAgent):
    """Counts the CPU time of its moves, and not that of starting."""

    max_games = 1

    def __init__(self, path: Path, depth: int) -> None:
        super().__init__(f"{shlex.quote(str(path))} x", depth=depth, cwd=str(path.parent))
        self.spent: list[float] = []  # Its copies share this list.

    def _ask(self, game: EngineGame, position: uttt_env.Position) -> int:
        clock = ~game.process._child.pid << 3 | 2  # what `clock_getcpuclockid` returns
        began = time.clock_gettime(clock)
        action = super()._ask(game, position)
        self.spent.append(time.clock_gettime(clock) - began)
        return action


class _TimedExpert(ExpertV2Agent):
    def __init__(self, seconds: float) -> None:
        super().__init__(time=seconds)
        self.spent: list[float] = []
        self.act(uttt_env.position("othello"))  # This compiles.
        self.spent.clear()

    def search_states(
        self, game: Game, states: np.ndarray, seeds: np.ndarray, out: Findings, stop: np.ndarray
    ) -> None:
        began = time.thread_time()
        super().search_states(game, states, seeds, out, stop)
        self.spent.append(time.thread_time() - began)


def _against(depth: int, games: int, seconds: float, target: float) -> Iterator[Row]:
    """NTest searches to a depth. Short trials find the time limit at which we use no more."""
    if NTEST is None:
        return
    path = Path(NTEST).expanduser().resolve()
    for number, count in enumerate((_TRIAL_GAMES, max(_TRIAL_GAMES, games // 12 * 2), games)):
        ours, theirs = _TimedExpert(seconds), _TimedNtest(path, depth)
        openings = balanced_openings("othello", count // 2, SEED + number)
        result = match(ours, theirs, game="othello", games=count, seed=SEED, openings=openings)
        our_time, their_time = sum(ours.spent), sum(theirs.spent)
        seconds *= _SAFETY * their_time / our_time
    label = f"othello: `{ours}` v NTest at depth {depth}"
    yield judged(label, score_text(result), result.score, at_least(target))
    ours_a_move, theirs_a_move = (1000 * t / len(theirs.spent) for t in (our_time, their_time))
    yield Row(
        "CPU time a move: ours, and its",
        f"{ours_a_move:.3g} ms, {theirs_a_move:.3g} ms",
        "no more than its",
        our_time <= their_time,
    )


def depth_12() -> Iterator[Row]:
    yield from _against(12, 400, 0.03, 0.60)


def depth_16() -> Iterator[Row]:
    yield from _against(16, 100, 0.18, 0.55)


MEASURES = [depth_12, depth_16]
