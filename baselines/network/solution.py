"""`solve`: the exact score of an ending. In a large one, the shipped network orders the moves."""

import functools

import numpy as np

from baselines.games import endings_of
from baselines.network.solver_guide import guide_for
from baselines.search.solver import SECONDS_A_NODE, Prover, children_of, most_open_cells
from uttt_env.games.position import Position, check_playable
from uttt_env.games.position_batch import PositionBatch, game_of, states_of
from uttt_env.threads import share

_GUIDED_SAVING = 16  # A guided search needs a table this many times smaller.


class Solution:
    """A position under perfect play.

    A score is for the mover. In Othello it is the final lead in discs, with any empty squares
    going to the winner. Otherwise it is +1 for a win, 0 for a draw and -1 for a loss.
    """

    score: int
    best_action: int

    def __init__(self, position: Position) -> None:
        self.position, batch = position, PositionBatch([check_playable(position)])
        self._game, self._state = game_of(batch), states_of(batch)
        self._cells = most_open_cells(batch)
        self._nodes = 16 * endings_of(self._game).usual_nodes(self._cells)
        share(self._solve, 1, self._nodes * SECONDS_A_NODE)

    def _prover(self, stop: np.ndarray) -> Prover:
        guide = guide_for(self._game, self._cells)
        return Prover(self._game, self._nodes / (_GUIDED_SAVING if guide else 1), stop, guide)

    def _solve(self, rows: slice, stop: np.ndarray) -> None:
        prover = self._prover(stop)
        self.score = prover.score(self._state)
        children = children_of(self._game, self._state)
        self.best_action = next(a for a in children if prover.keeps(children[a], self.score))

    @functools.cached_property
    def action_scores(self) -> dict[int, int]:
        """The score after each legal action. Computed when first asked for."""
        scores = {}

        def work(rows: slice, stop: np.ndarray) -> None:
            prover = self._prover(stop)
            for action, child in sorted(children_of(self._game, self._state).items()):
                scores[action] = -prover.score(child, guess=-self.score)

        share(work, 1, 4 * self._nodes * SECONDS_A_NODE)
        return scores

    def __repr__(self) -> str:
        return f"<solution: {self.position.action_name(self.best_action)} scores {self.score:+}>"


def solve(position: Position) -> Solution:
    """Solve an ending: `.score`, `.best_action` and `.action_scores`.

    Each game has a limit, such as 28 empty squares in Othello and 48 open cells in UTTT. A cell is
    open if it is empty and nobody has won its board. The small games are solved from their start.
    """
    return Solution(position)
