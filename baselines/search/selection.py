"""Selection rules: which child a simulation follows. They know nothing of how leaves are judged."""

import math
from typing import Any, NamedTuple

import numpy as np

from baselines.search import tree
from uttt_env.kernels.jit import Bits, Real

_TABLE_SIZE = 4096
_ROOT_OF_LOG = np.sqrt(np.log1p(np.arange(_TABLE_SIZE))).astype(np.float32)


class Uct(NamedTuple):
    """UCB1 applied to trees (Kocsis and Szepesvári 2006).

    A child's score is `wins / (n + offset) + c * sqrt(ln(N + 1) / (n + offset))`.
    """

    c: float
    offset: int  # With 0, every child is tried once before any is tried twice.


@tree.exploration_factor.register(Uct)
def _uct_exploration_factor(rule: Uct, child_visits: Bits) -> Real:
    if child_visits < _TABLE_SIZE:
        return np.float32(rule.c) * _ROOT_OF_LOG[child_visits]
    return np.float32(rule.c) * np.float32(math.sqrt(math.log(child_visits + 1.0)))


@tree.score_terms.register(Uct)
def _uct_score_terms(rule: Uct, node: Any) -> tuple[Real, Real]:
    share = np.float32(1) / np.float32(node.visits + rule.offset)
    return np.float32(node.total) * share, np.float32(math.sqrt(share))


@tree.first_play_terms.register(Uct)
def _uct_first_play_terms(rule: Uct, parent_value: Real) -> tuple[Real, Real]:
    return (np.float32(0), np.float32(1)) if rule.offset else (tree.TRY_FIRST, np.float32(0))


class Puct(NamedTuple):
    """AlphaZero's rule (Rosin 2011): a child's score is `mean + c * prior * sqrt(N) / (n + 1)`."""

    c: float
    first_play_reduction: float  # An unvisited child is valued this far below its parent.


@tree.exploration_factor.register(Puct)
def _puct_exploration_factor(rule: Puct, child_visits: Bits) -> Real:
    return np.float32(rule.c) * np.float32(math.sqrt(np.float32(child_visits)))


@tree.score_terms.register(Puct)
def _puct_score_terms(rule: Puct, node: Any) -> tuple[Real, Real]:
    visits = np.float32(node.visits)
    return np.float32(node.total) / visits, node.prior / (visits + np.float32(1))


@tree.first_play_terms.register(Puct)
def _puct_first_play_terms(rule: Puct, parent_value: Real) -> tuple[Real, Real]:
    """The weight is 0 until the evaluator has set the child's prior."""
    return np.float32(parent_value - rule.first_play_reduction), np.float32(0)
