"""Whether an agent still plays as it did: it is asked again for stored moves, with their seeds."""

import enum
from typing import NamedTuple

import numpy as np

from baselines.engines.limits import may_be_chance
from baselines.storage.identity import Hosted
from uttt_env.agents.asking import choose, for_some_games
from uttt_env.agents.base import BatchAgent
from uttt_env.agents.hand_written import in_one_game
from uttt_env.games.position_batch import PositionBatch

FEWEST_MOVES = 16  # that are asked of one agent
FORFEIT = -1  # in place of a stored move: the agent had no legal one
_NO_ANSWER = -2  # It lost on time, or in another way that says nothing of how it plays.
_TRIAL_MOVES = 4
_TIME_SHARE, _FREE_SECONDS = 0.02, 1.0  # The check may take this share of the work's own time.
_ROUNDING_SHARE = 0.02  # of the moves, which may differ because arithmetic varies with the batch
_UNSTEADY_SHARE = 0.25


class Play(enum.Enum):
    SAME = enum.auto()
    OTHER = enum.auto()
    UNSURE = enum.auto()  # It does not repeat its own moves, or gives none, or very few differ.


class StoredMoves(NamedTuple):
    positions: PositionBatch
    seeds: np.ndarray
    actions: np.ndarray
    games: np.ndarray | None = None  # if they are whole games in order: each move's game


def moves_to_ask(seconds_per_move: float, stored_moves: int, most: int) -> int:
    """How many moves are cheap to ask for again, beside the work that made them all."""
    affordable = max(_FREE_SECONDS / max(seconds_per_move, 1e-9), _TIME_SHARE * stored_moves)
    return int(np.clip(affordable, FEWEST_MOVES, most))


def _ask(player: BatchAgent, positions: PositionBatch, seeds: np.ndarray) -> np.ndarray:
    choices = choose(player, positions, seeds)
    actions = np.where(choices.are_legal(positions), choices.actions, FORFEIT)
    actions[[row for row, fault in choices.faults.items() if may_be_chance(fault)]] = _NO_ANSWER
    return actions


def _answers(agent: BatchAgent, stored: StoredMoves, rows: np.ndarray) -> np.ndarray:
    """Its moves in some rows. An agent with a memory is shown their games from the start."""
    if stored.games is None:
        with for_some_games(agent) as player:
            return _ask(player, stored.positions[rows], stored.seeds[rows])
    actions = np.full(len(stored.actions), _NO_ANSWER)
    for game in np.unique(stored.games[rows]):
        turns = np.flatnonzero(stored.games[: rows.max() + 1] == game)
        with in_one_game(agent) as player:
            actions[turns] = _ask(player, stored.positions[turns], stored.seeds[turns])
    return actions[rows]


def compare_play(agent: BatchAgent, stored: StoredMoves) -> Play:
    rows = np.arange(len(stored.actions))
    # A player on a clock may give no answers just now. Asking for all would take long.
    if (
        isinstance(agent, Hosted)
        and (_answers(agent, stored, rows[:_TRIAL_MOVES]) == _NO_ANSWER).all()
    ):
        return Play.UNSURE
    actions = _answers(agent, stored, rows)
    if (actions == _NO_ANSWER).all():
        return Play.UNSURE
    if not len(differing := rows[(actions != stored.actions) & (actions != _NO_ANSWER)]):
        return Play.SAME
    if not agent.repeatable:
        return Play.UNSURE

    now, logged = actions[differing], stored.actions[differing]
    again = np.array([_answers(agent, stored, differing) for _ in range(2)])
    has_forfeit = FORFEIT in now or FORFEIT in logged
    if len(differing) <= round(_ROUNDING_SHARE * len(rows)) and not has_forfeit:
        # It is rounding only if the stored moves come back in a batch of another size.
        return Play.SAME if (again == logged).any(axis=0).all() else Play.UNSURE
    # An agent that draws on a generator of its own also differs from what it has just said.
    return Play.UNSURE if (again != now).any(axis=0).mean() > _UNSTEADY_SHARE else Play.OTHER
