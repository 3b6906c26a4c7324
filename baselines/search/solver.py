"""Exact endings: the questions that `solve`, the experts and the analyses put to the search."""

import math
import time
from typing import Any

import numpy as np

from baselines.games import endings_of
from baselines.games.hooks import UNFINISHED
from baselines.search import alpha_beta
from baselines.search.tree import Findings
from uttt_env.errors import InputError
from uttt_env.games.description import Game
from uttt_env.games.position_batch import PositionBatch, game_of, states_of
from uttt_env.threads import raise_if_cancelled, share

_LARGEST_TABLE = 12_000_000  # rows of 32 bytes
_NODES_BETWEEN_CLOCKS = 4096  # about half a millisecond
SECONDS_A_NODE = 2e-7
NO_LIMIT = 2**62  # on nodes


def open_cells(positions: PositionBatch) -> np.ndarray:
    """The empty cells. In a game of small boards, only those in boards that are still open."""
    return count_open_cells(game_of(positions), states_of(positions))


def count_open_cells(game: Game, states: np.ndarray) -> np.ndarray:
    endings_of(game)
    counts = np.zeros(len(states), np.int64)
    alpha_beta.count_open_cells[game.rules](states, counts)
    return counts


class OutOfBudget(Exception):
    """A `Prover` has used up its nodes or its time."""


class Prover:
    """Asks questions of the exact search, on one thread, with one hash table for them all.

    A state is an array of one row. A score is for the mover.
    """

    def __init__(self, game: Game, nodes: float, stop: np.ndarray, guide: Any = None) -> None:
        """`nodes` is about how many the questions will take, and sets the size of the table."""
        self.game, self._endings, self._stop = game, endings_of(game), stop
        self.memory = alpha_beta.new_memory(game, int(min(max(nodes, 1024), _LARGEST_TABLE)), guide)
        self.nodes_left, self.deadline = math.inf, math.inf  # The deadline is in `perf_counter`.

    def bound(self, state: np.ndarray, beta: int) -> int:
        """A lower bound on the score of at least `beta`, or an upper one below it."""
        probe, is_new = alpha_beta.probe[self.game.rules], True
        while self.nodes_left >= 1 and time.perf_counter() < self.deadline:
            nodes = min(self.nodes_left, NO_LIMIT)
            if self.deadline < math.inf:
                nodes = min(nodes, _NODES_BETWEEN_CLOCKS)
            self.memory.nodes_left[0] = nodes = int(nodes)
            bound = probe(self.memory, state, beta, is_new, self._stop)
            self.nodes_left -= nodes - int(self.memory.nodes_left[0])
            if bound != UNFINISHED:
                return int(bound)
            raise_if_cancelled()
            is_new = False
        raise OutOfBudget

    def result(self, state: np.ndarray) -> int:
        """+1, 0 or -1."""
        bound = self.bound(state, 1)
        return int(np.sign(bound)) if bound else -int(self.bound(state, 0) < 0)

    def score(self, state: np.ndarray, guess: int = 0) -> int:
        """Step out from the guess in growing strides, then halve what is left."""
        step, upper = self._endings.score_step, self._endings.top_score
        lower, stride = -upper, 0
        beta = max(guess, lower + step)
        while lower < upper:
            bound = self.bound(state, beta)
            lower, upper = (bound, upper) if bound >= beta else (lower, bound)
            middle = (lower + upper + step) // (2 * step) * step
            if bound >= beta:
                beta = min(lower + step + stride, middle)
            else:
                beta = max(upper - stride, middle)
            beta, stride = min(max(beta, lower + step), upper), stride + step
        return lower

    def keeps(self, child: np.ndarray, score: int) -> bool:
        """Whether the move that led to `child` is worth at least `score`."""
        return -self.bound(child, 1 - score) >= score


def children_of(game: Game, state: np.ndarray) -> dict[int, np.ndarray]:
    """The state after each legal action, from the one that leaves the fewest replies."""
    actions = np.flatnonzero(game.masks(state))
    states = np.repeat(state, len(actions), axis=0)
    game.play(states, np.arange(len(actions)), actions)
    order = np.argsort(game.masks(states).sum(axis=1), kind="stable")
    return {int(actions[row]): states[row : row + 1] for row in order}


def exact_results(positions: PositionBatch) -> np.ndarray:
    """(B, A): the mover's expected score after each move, 0, 0.5 or 1. NaN for an illegal one."""
    game, states = game_of(positions), states_of(positions)
    results = np.full((len(positions), game.action_count), np.nan, np.float32)
    nodes = 8 * endings_of(game).usual_nodes(most_open_cells(positions))

    def work(rows: slice, stop: np.ndarray) -> None:
        prover = Prover(game, nodes, stop)
        for row in range(len(states))[rows]:
            for action, child in children_of(game, states[row : row + 1]).items():
                results[row, action] = (1 - prover.result(child)) / 2

    share(work, len(positions), nodes * SECONDS_A_NODE)
    return results


def exact_scores(game: Game, states: np.ndarray, stop: np.ndarray) -> np.ndarray:
    """(B, A): the mover's score after each move of some small endings. NaN for an illegal one."""
    nodes = 16 * endings_of(game).usual_nodes(count_open_cells(game, states).max())
    memory = Prover(game, nodes, stop).memory
    scores = np.full((len(states), game.action_count), np.nan)
    memory.nodes_left[0] = NO_LIMIT
    alpha_beta.score_moves[game.rules](memory, states, scores, stop)
    raise_if_cancelled()
    return scores


def correct_by_solving(
    game: Game, states: np.ndarray, most_cells: int, out: Findings, stop: np.ndarray
) -> None:
    """Make a search's moves perfect in the states that have at most `most_cells` open cells.

    Moves are solved in the search's order of preference until one wins. The first of the best
    is chosen, so in a lost position the search's own move stands.
    """
    cells = count_open_cells(game, states)
    if not len(rows := np.flatnonzero(cells <= most_cells)):
        return
    prover = Prover(game, 2 * endings_of(game).usual_nodes(cells[rows].max()), stop)
    for row in rows:
        children, choice = children_of(game, states[row : row + 1]), out.actions[row]
        preference = {action: (action != choice, -out.visits[row, action]) for action in children}
        best = -1.0
        for action in sorted(children, key=preference.__getitem__):
            value = (1 - prover.result(children[action])) / 2
            out.values[row, action], out.is_proven[row, action] = value, True
            if value > best:
                best, out.actions[row] = value, action
            if value == 1:
                break


def most_open_cells(positions: PositionBatch) -> int:
    """The open cells of the largest ending. It refuses one that is beyond the solver's limit."""
    endings, cells = endings_of(game_of(positions)), int(open_cells(positions).max(initial=0))
    if cells > endings.most_cells:
        raise InputError(
            f"This position has {cells} {endings.cells_name}, and the solver's limit is "
            f"{endings.most_cells}: each one takes about twice as long."
        )
    return cells
