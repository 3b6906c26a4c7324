"""Exact Othello endgames."""

import functools

import numpy as np

from baselines.search import othello_endgame as endgame
from uttt_env.errors import InputError
from uttt_env.games.position import Position, check_playable, words_of
from uttt_env.kernels.othello import Othello
from uttt_env.threads import share

MAX_EMPTIES = 28
_SECONDS_AT_20, _GROWTH = 0.3, 2.5  # a rough cost, and its factor for each further empty square


def _discs(position: Position) -> tuple[int, int]:
    state = Othello(*words_of(position)[0].tolist())
    return state.mine, state.theirs


class _Prober:
    """Asks questions of one position's subtree, sharing a hash table between them."""

    def __init__(self, empties: int) -> None:
        self._seconds = _SECONDS_AT_20 * _GROWTH ** (empties - 20)
        self._table = np.zeros((2 ** min(max(empties + 2, 10), 24), endgame.TABLE_WORDS), np.uint64)
        self._boards = np.zeros((endgame.MAX_PLIES, 2), np.uint64)
        self._frames = np.zeros((endgame.MAX_PLIES, endgame.FRAME_WORDS), np.int64)
        self._keys = np.zeros((endgame.MAX_PLIES, endgame.MAX_MOVES), np.uint64)

    def bound(self, position: Position, beta: int) -> int:
        self._boards[0] = _discs(position)
        memory, bounds = (self._table, self._boards, self._frames, self._keys), []
        share(lambda _, stop: bounds.append(endgame.probe(beta, *memory, stop)), 1, self._seconds)
        return int(bounds[0])

    def score(self, position: Position, guess: int) -> int:
        """Margins are even. Step out from the guess in growing strides, then halve what is left."""
        lower, upper, beta, stride = -64, 64, max(guess, -62), 0
        while lower < upper:
            bound = self.bound(position, beta)
            lower, upper = (bound, upper) if bound >= beta else (lower, bound)
            aim = lower + 2 + stride if bound >= beta else upper - stride
            middle = (lower + upper + 2) // 4 * 2
            beta = min(aim, middle) if bound >= beta else max(aim, middle)
            beta, stride = min(max(beta, lower + 2), upper), stride + 2
        return lower


class Solution:
    """An Othello position under perfect play.

    A score is the mover's final lead in discs, with any empty squares going to the winner.
    """

    def __init__(self, position: Position) -> None:
        if check_playable(position).game != "othello":
            raise InputError(f"Only Othello positions can be solved, not {position.game}.")
        self._empties = 64 - sum(discs.bit_count() for discs in _discs(position))
        if self._empties > MAX_EMPTIES:
            raise InputError(
                f"This position has {self._empties} empty squares, and the solver's limit is "
                f"{MAX_EMPTIES}: each one takes two to three times longer."
            )
        self.position, prober = position, _Prober(self._empties)
        self.score = prober.score(position, 0)
        children = {action: position.play(action) for action in position.legal_actions()}
        likeliest = sorted(children, key=lambda action: len(children[action].legal_actions()))
        self.best_action = next(
            a for a in likeliest if -prober.bound(children[a], 1 - self.score) >= self.score
        )

    @functools.cached_property
    def action_scores(self) -> dict[int, int]:
        """The score after each legal action. Computed when first asked for."""
        prober, position = _Prober(self._empties), self.position
        return {a: -prober.score(position.play(a), -self.score) for a in position.legal_actions()}

    def __repr__(self) -> str:
        return f"<solution: {self.position.action_name(self.best_action)} scores {self.score:+}>"


def solve(position: Position) -> Solution:
    """Solve an Othello position with at most 28 empty squares: `.score` and `.best_action`."""
    return Solution(position)
