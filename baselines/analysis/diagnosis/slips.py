"""Mistakes that can be proven: wins in one that are missed or allowed, and solved results."""

from typing import NamedTuple

import numpy as np

from baselines.analysis.diagnosis import intervals
from baselines.analysis.diagnosis.intervals import Ratio
from baselines.analysis.diagnosis.moves import COSTLY, Decisions, Valuations, in_jobs
from uttt_env.games.position_batch import PositionBatch
from uttt_env.threads import Workers

MISSED_WINS, COSTLY_MISSED_WINS = "misses a win in one", "misses a win in one, at a cost"
ALLOWED_WINS = "allows a win in one"
THROWN_WINS, THROWN_DRAWS = "throws away a solved win", "throws away a solved draw"
# To win a little later is no fault.
_FAULTS = COSTLY_MISSED_WINS, ALLOWED_WINS, THROWN_WINS, THROWN_DRAWS
SLIPS = MISSED_WINS, *_FAULTS
_NOTABLE_RATE = 0.02


class Rate(NamedTuple):
    """How often something happened, where it could have. The interval is 95%."""

    times: int
    chances: int
    rate: float  # NaN if there was no chance
    rate_interval: tuple[float, float]


def rate_of(pairs: np.ndarray, happened: np.ndarray, could: np.ndarray) -> Rate:
    value, low, high = intervals.rate(Ratio.of(pairs, happened & could, could))
    return Rate(int((happened & could).sum()), int(could.sum()), value, (low, high))


def _winning_moves(positions: PositionBatch) -> np.ndarray:
    """(B, A) bool: the moves that end the game with a win for the mover."""
    wins = positions.action_masks().copy()
    rows, actions = wins.nonzero()
    wins[rows, actions] = positions[rows].play(actions).winners == positions.to_move[rows]
    return wins


def _fatal_moves(positions: PositionBatch) -> np.ndarray:
    """(B, A) bool: the moves that lose the game at once, or let the reply win it."""
    fatal = positions.action_masks().copy()
    rows, actions = fatal.nonzero()
    after = positions[rows].play(actions)
    is_lost = after.winners == 1 - positions.to_move[rows]
    fatal[rows, actions] = is_lost | _winning_moves(after).any(axis=1)
    return fatal


def count_slips(
    decisions: Decisions, valuations: Valuations, pool: Workers
) -> tuple[dict[str, Rate], dict[str, np.ndarray]]:
    """Each slip's rate, and for each that is surely more than rare, where it happened.

    A chance is a position in which one move makes the slip, and another avoids it.
    """
    positions, pairs, losses = decisions.positions, decisions.pairs, valuations.losses
    played, legal = (np.arange(len(positions)), decisions.played), positions.action_masks()

    def deciding_moves(rows: slice) -> tuple[np.ndarray, np.ndarray]:
        return _winning_moves(positions[rows]), _fatal_moves(positions[rows])

    wins, fatal = in_jobs(deciding_moves, len(positions), pool)
    can_miss = wins.any(axis=1) & (legal & ~wins).any(axis=1)
    # In a game that is lost anyway, a quick end is no slip.
    can_allow = (
        fatal.any(axis=1) & (legal & ~fatal).any(axis=1) & (valuations.best_values >= COSTLY)
    )
    can_throw = valuations.is_solved & (valuations.random_losses > 0)
    happened_and_could = {
        MISSED_WINS: (~wins[played], can_miss),
        COSTLY_MISSED_WINS: (losses >= COSTLY, can_miss),
        ALLOWED_WINS: (fatal[played], can_allow),
        THROWN_WINS: (losses > 0, can_throw & (valuations.best_values == 1)),
        THROWN_DRAWS: (losses > 0, can_throw & (valuations.best_values == 0.5)),
    }

    def is_habit(happened: np.ndarray, could: np.ndarray) -> bool:
        ratio = Ratio.of(pairs, happened & could, could)
        return intervals.rate(ratio, intervals.FALSE_ALARM / len(_FAULTS)).low > _NOTABLE_RATE

    rates = {name: rate_of(pairs, *both) for name, both in happened_and_could.items()}
    habits = [name for name in _FAULTS if is_habit(*happened_and_could[name])]
    return rates, {name: np.logical_and(*happened_and_could[name]) for name in habits}
