"""Whether an agent still plays as it did, before stored work is resumed with it.

No hash of code or weights can tell: a closure, a constant or a side file may have changed. So the
agent is asked again for some of its stored moves, with their seeds.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from baselines.engines.isolated import IsolatedAgent
from baselines.engines.limits import may_be_chance
from uttt_env.agents.asking import choose, for_some_games
from uttt_env.agents.base import BatchAgent
from uttt_env.agents.hand_written import in_one_game
from uttt_env.errors import InputError
from uttt_env.games.position_batch import PositionBatch

MOST_MOVES, FEWEST_MOVES = 200, 16  # that are asked of one agent
FORFEIT = -1  # in place of a stored move: the agent had no legal one
_NO_ANSWER = -2  # It lost on time, or in another way that says nothing of how it plays.
_TRIAL_MOVES = 4
_TIME_SHARE, _FREE_SECONDS = 0.02, 1.0  # The check may take this share of the work's own time.
_ROUNDING_SHARE = 0.02  # of the moves, which may differ because arithmetic varies with the batch
_UNSTEADY_SHARE = 0.25


class ChangedAgentError(InputError):
    """An agent no longer plays as it did in stored work."""


class StoredMoves(NamedTuple):
    positions: PositionBatch
    seeds: np.ndarray
    actions: np.ndarray
    games: np.ndarray | None = None  # if they are whole games in order: each move's game


def moves_to_ask(seconds_per_move: float, stored_moves: int) -> int:
    """How many moves are cheap to ask for again, beside the work that made them all."""
    affordable = max(_FREE_SECONDS / max(seconds_per_move, 1e-9), _TIME_SHARE * stored_moves)
    return int(np.clip(affordable, FEWEST_MOVES, MOST_MOVES))


def _ask(player: BatchAgent, positions: PositionBatch, seeds: np.ndarray) -> np.ndarray:
    choices = choose(player, positions, seeds)
    actions = np.where(choices.are_legal(positions), choices.actions, FORFEIT)
    actions[[row for row, fault in choices.faults.items() if may_be_chance(fault)]] = _NO_ANSWER
    return actions


def _answers(agent: BatchAgent, stored: StoredMoves, rows: np.ndarray) -> np.ndarray:
    """Its moves in some rows. An agent with a memory is shown the whole of their games."""
    if stored.games is None:
        with for_some_games(agent) as player:
            return _ask(player, stored.positions[rows], stored.seeds[rows])
    actions = np.full(len(stored.actions), _NO_ANSWER)
    for game in np.unique(stored.games[rows]):
        turns = np.flatnonzero(stored.games == game)
        with in_one_game(agent) as player:
            actions[turns] = _ask(player, stored.positions[turns], stored.seeds[turns])
    return actions[rows]


def _hangs(agent: BatchAgent, stored: StoredMoves) -> bool:
    """Whether a player on a clock gives no answers just now. Asking for all would take long."""
    if not isinstance(agent, IsolatedAgent):
        return False
    trial = _answers(agent, stored, np.arange(len(stored.actions))[:_TRIAL_MOVES])
    return bool((trial == _NO_ANSWER).all())


def check_same_play(agent: BatchAgent, stored: StoredMoves, path: object) -> Sequence[str]:
    """Refuse an agent that now plays otherwise. Return a note on anything left in doubt."""
    unchecked = (
        f"{path} was resumed, but was not checked against {agent}, which does not repeat its own "
        "moves. If it has changed since, this result mixes the old agent with the new."
    )
    if not agent.repeatable or _hangs(agent, stored):
        return [unchecked]
    actions = _answers(agent, stored, np.arange(len(stored.actions)))
    differing = np.flatnonzero((actions != stored.actions) & (actions != _NO_ANSWER))
    if not len(differing):
        return []

    # An agent that draws on a generator of its own also differs from what it has just said.
    again = [_answers(agent, stored, differing) != actions[differing] for _ in range(2)]
    if np.any(again, axis=0).mean() > _UNSTEADY_SHARE:
        return [unchecked]
    count = f"{len(differing)} of the {len(actions)} stored moves that it was asked for again"
    if len(differing) <= round(_ROUNDING_SHARE * len(actions)):
        return [
            f"{path} was resumed, though {agent} now plays otherwise in {count}. That is few "
            "enough to be rounding."
        ]
    raise ChangedAgentError(
        f"{path} was made with another version of {agent}: it now plays otherwise in {count}, "
        f"such as in {stored.positions[differing[0]]!r}. Nothing was changed: restore the agent "
        "to resume, or choose another path."
    )
