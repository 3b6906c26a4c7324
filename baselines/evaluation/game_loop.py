"""The one loop that plays a batch of games: for matches, openings, self-play and data sets.

The games advance in step, so that each player is asked for many moves at once.
"""

import time
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from baselines.engines.limits import seconds_off_the_clock
from uttt_env.agents.asking import choose
from uttt_env.agents.base import BatchAgent, Choices
from uttt_env.games.position_batch import PositionBatch, arrays_of, batch_from_arrays, game_of
from uttt_env.kernels.cache import seconds_compiling
from uttt_env.kernels.random import derive_seeds
from uttt_env.kernels.states import FINISHED, ILLEGAL
from uttt_env.threads import raise_if_cancelled

_HAND_OVER_SECONDS = 0.5  # Handing over each game by itself would slow quick matches down.


class Turns(NamedTuple):
    """The games in which one player is to move."""

    rows: np.ndarray  # their places among all the games
    plies: np.ndarray  # how many moves each has had
    positions: PositionBatch
    seeds: np.ndarray


Player = Callable[[Turns], Choices]


class PlayedGames(NamedTuple):
    ends: PositionBatch  # each game's last position, with all its moves
    statuses: np.ndarray  # (games,), as in `kernels.states`; a forfeit counts as a loss
    faults: dict[int, str]  # the reason, for each game that was forfeited
    seconds: np.ndarray  # (games, 2): the thinking time of player 0 and player 1

    def take(self, rows: np.ndarray) -> "PlayedGames":
        faults = {
            new: self.faults[old] for new, old in enumerate(rows.tolist()) if old in self.faults
        }
        return PlayedGames(self.ends[rows], self.statuses[rows], faults, self.seconds[rows])


def as_player(agent: BatchAgent) -> Player:
    return lambda turns: choose(agent, turns.positions, turns.seeds)


def turn_seeds(game_seeds: np.ndarray, plies: np.ndarray) -> np.ndarray:
    """A move's seed depends on its game's seed and its ply, and on nothing else."""
    return derive_seeds(game_seeds, plies)


def _thinking_clock() -> float:
    """Seconds, on a clock that stops while this thread compiles or starts a player's process."""
    return time.perf_counter() - seconds_compiling() - seconds_off_the_clock()


def play_games(
    starts: PositionBatch,
    seeds: np.ndarray,
    players: Sequence[Player],
    seats: np.ndarray | None = None,
    ply_limit: int | None = None,
    at_once: int | None = None,
    hand_over: Callable[[np.ndarray, PlayedGames], object] | None = None,
) -> PlayedGames:
    """Play each game to its end, or until it has had `ply_limit` moves.

    seeds: (games,) uint64
    seats: (games, 2), the numbers of the players of each game; by default, all are the first
    at_once: the most games under way; as one ends, the next begins
    hand_over: gets the games that have ended, and their rows: soon after, and before any error
    """
    game, count, arrays = game_of(starts), len(starts), arrays_of(starts).copy()
    seats = np.zeros((count, 2), np.int64) if seats is None else seats
    statuses, seconds = game.describe(arrays.states)[0], np.zeros((count, 2))
    faults: dict[int, str] = {}

    def take_turns(player: Player, rows: np.ndarray) -> None:
        movers, plies = statuses[rows], arrays.plies[rows]
        positions = batch_from_arrays(game, arrays.take(rows))
        began = _thinking_clock()
        choices = player(Turns(rows, plies, positions, turn_seeds(seeds[rows], plies)))
        spent = _thinking_clock() - began
        seconds[rows, movers] += max(0, spent) / len(rows)

        after = game.play(arrays.states, rows, choices.actions)
        is_legal = after != ILLEGAL
        for place in (~is_legal).nonzero()[0].tolist():
            faults[int(rows[place])] = choices.fault(place, positions)
            after[place] = FINISHED + 1 - movers[place]
        arrays.moves[rows, plies] = choices.actions  # An illegal one lies past its game's end.
        statuses[rows], arrays.plies[rows] = after, plies + is_legal

    def games_under_way() -> np.ndarray:
        is_going = statuses < FINISHED
        if ply_limit is not None:
            is_going &= arrays.plies < ply_limit
        return is_going.nonzero()[0][:at_once]

    def hand_over_ended() -> None:
        if hand_over and len(rows := np.flatnonzero((statuses >= FINISHED) & ~is_handed_over)):
            is_handed_over[rows] = True
            hand_over(rows, played if len(rows) == count else played.take(rows))

    played = PlayedGames(batch_from_arrays(game, arrays), statuses, faults, seconds)
    is_handed_over, due = np.zeros(count, bool), time.monotonic() + _HAND_OVER_SECONDS
    going = games_under_way()
    try:
        while len(going):
            for number, player in enumerate(players):
                raise_if_cancelled()
                if len(rows := going[seats[going, statuses[going]] == number]):
                    take_turns(player, rows)
                    going = games_under_way()
                if time.monotonic() > due:
                    hand_over_ended()
                    due = time.monotonic() + _HAND_OVER_SECONDS
    finally:
        hand_over_ended()
    return played
