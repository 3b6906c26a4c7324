"""What users' agents gain from batches and concurrency, and what the watch on a memory costs."""

import operator
import random
import time
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

import uttt_env
from benchmarks.common import GAMES, Row, best_times, match, ratio

_GAMES = 256
_WORTHS = np.random.default_rng(0).permutation(81)


class OnePly(uttt_env.Agent):
    """Leaves the opponent the fewest moves."""

    def act(self, position: uttt_env.Position, seed: int = 0) -> int:
        return min(position.legal_actions(), key=lambda a: len(position.play(a).legal_actions()))


class OnePlyInBatches(uttt_env.BatchAgent):
    def act_batch(self, positions: uttt_env.PositionBatch, seeds: np.ndarray) -> np.ndarray:
        masks = positions.action_masks()
        rows, actions = masks.nonzero()
        replies = np.full(masks.shape, 99)
        replies[masks] = positions[rows].play(actions).action_masks().sum(axis=1)
        return replies.argmin(axis=1)


def one_ply() -> Iterator[Row]:
    for game in GAMES:
        matches = [
            partial(match, agent, "random", game=game, games=_GAMES, workers=1)
            for agent in (OnePlyInBatches(), OnePly())
        ]
        together, alone = ([record.moves for record in play().records] for play in matches)
        if together != alone:
            raise AssertionError("The two searches must play the same games.")
        label = f"{game}: games of a one-ply search on `PositionBatch`, against the same in `act`"
        yield ratio(label, *(_GAMES / seconds for seconds in best_times(*matches)), 8)


class BySquares(uttt_env.Agent):
    """About the quickest agent that anyone writes, so the watch weighs most on it."""

    def act(self, position: uttt_env.Position, seed: int = 0) -> int:
        return max(position.legal_actions(), key=_WORTHS.__getitem__)


class Unwatched(uttt_env.BatchAgent):
    """Asks an agent about each position in turn, and takes it on trust that it keeps nothing."""

    batch_size = None
    seconds_per_move = 1e-4

    def __init__(self, agent: BySquares) -> None:
        self.agent = agent

    def act_batch(self, positions: uttt_env.PositionBatch, seeds: np.ndarray) -> np.ndarray:
        actions = np.full(len(positions), -1, np.int64)
        for row, (position, seed) in enumerate(zip(positions, seeds.tolist(), strict=True)):
            actions[row] = operator.index(self.agent.act(position, seed=seed))
        return actions


def watched() -> Iterator[Row]:
    from torch import nn

    net = nn.Sequential(nn.Flatten(), nn.Linear(192, 256), nn.ReLU(), nn.Linear(256, 65))
    for name, opponent in {
        "random": "random",
        "a torch module": net,
        "mcts:100": "mcts:100",
    }.items():
        matches = [
            partial(match, agent, opponent, game="othello", games=_GAMES, workers=1)
            for agent in (BySquares(), Unwatched(BySquares()))
        ]
        label = f"othello: games of an `Agent` that keeps nothing v {name}, against one unwatched"
        yield ratio(label, *(_GAMES / seconds for seconds in best_times(*matches)), 0.9)


def _replies_a_second(delay: Callable[[], float], concurrency: int, games: int) -> float:
    def ask(prompt: str) -> str:
        time.sleep(delay())
        return f"Move: {prompt.split('legal moves: ')[1][:2]}"

    agent, began = uttt_env.TextAgent(ask, concurrency=concurrency), time.perf_counter()
    records = match(agent, "random", game="othello-6x6", games=games, workers=1).records
    return sum(len(record.comments) for record in records) / (time.perf_counter() - began)


def slow_replies() -> Iterator[Row]:
    _replies_a_second(lambda: 0, 1, 2)  # Compile first.
    for name, delay in {
        "50 ms": lambda: 0.05,
        "50 ms on average (exponential)": partial(random.Random(0).expovariate, 1 / 0.05),
    }.items():
        label = f"othello-6x6: moves of a `TextAgent` with replies of {name}, 8 at once against 1"
        yield ratio(label, *(_replies_a_second(delay, count, 32) for count in (8, 1)), 6)


MEASURES = [one_ply, watched, slow_replies]
