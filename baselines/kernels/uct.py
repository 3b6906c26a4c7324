"""The evaluator of plain MCTS: one random playout a leaf, and the UCB1 bonus."""

import math
from typing import Any, NamedTuple

import numpy as np

from baselines.kernels import tree
from baselines.kernels.playouts import Lanes, play_out
from uttt_env.kernels.jit import Bits, Real, State

_TABLE_SIZE = 4096
_ROOT_OF_LOG = np.sqrt(np.log1p(np.arange(_TABLE_SIZE))).astype(np.float32)
_TRY_FIRST = np.float32(1e4)  # above any value plus bonus


class Uct(NamedTuple):
    """A child's score is `wins / (n + offset) + c * sqrt(ln(N + 1) / (n + offset))`."""

    c: float
    offset: int


@tree.evaluate.register(Uct)
def _evaluate(evaluator: Uct, like: State, pool: tree.Tree, lanes: Lanes, live: Bits) -> None:
    play_out(like, lanes, live)


@tree.urgency.register(Uct)
def _urgency(evaluator: Uct, child_visits: Bits) -> Real:
    if child_visits < _TABLE_SIZE:
        return np.float32(evaluator.c) * _ROOT_OF_LOG[child_visits]
    return np.float32(evaluator.c) * np.float32(math.sqrt(math.log(child_visits + 1.0)))


@tree.standing.register(Uct)
def _standing(evaluator: Uct, node: Any) -> tuple[Real, Real]:
    share = np.float32(1) / np.float32(node.visits + evaluator.offset)
    return np.float32(node.total) * share, np.float32(math.sqrt(share))


@tree.unvisited.register(Uct)
def _unvisited(evaluator: Uct) -> tuple[Real, Real]:
    return (np.float32(0), np.float32(1)) if evaluator.offset else (_TRY_FIRST, np.float32(0))
