"""The one loop that plays a batch of games: for matches, openings, self-play and data sets.

The games advance in step, so that each player is asked for many moves at once. Only a slow agent's
games each go at their own pace.
"""

import time
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from baselines.engines.limits import seconds_off_the_clock
from baselines.evaluation.slow_games import SlowGames
from baselines.storage.log import without_folders
from uttt_env.agents.asking import choose
from uttt_env.agents.base import BatchAgent, Choices
from uttt_env.agents.slow import SlowAgent
from uttt_env.games.description import winner_of
from uttt_env.games.position import origin_string
from uttt_env.games.position_batch import PositionBatch, arrays_of, batch_from_arrays, game_of
from uttt_env.games.record import GameRecord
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


Player = BatchAgent | Callable[[Turns], Choices]


def turn_seeds(game_seeds: np.ndarray, plies: np.ndarray) -> np.ndarray:
    """A move's seed depends on its game's seed and its ply, and on nothing else."""
    return derive_seeds(game_seeds, plies)


def _thinking_clock() -> float:
    """Seconds, on a clock that stops while this thread compiles or starts a player's process."""
    return time.perf_counter() - seconds_compiling() - seconds_off_the_clock()


class Games:
    """A batch of games, which are changed in place as they are played."""

    def __init__(self, starts: PositionBatch, seeds: np.ndarray) -> None:
        self._game, self._arrays, self._seeds = game_of(starts), arrays_of(starts).copy(), seeds
        self.ends = batch_from_arrays(self._game, self._arrays)  # each game's latest position
        self.plies, self.opening_plies = self._arrays.plies, arrays_of(starts).plies
        # As in `kernels.states`: the player to move, or the result. A forfeit counts as a loss.
        self.statuses = self._game.describe(self._arrays.states)[0]
        self._seconds = np.zeros((len(starts), 2))  # of player 0 and player 1
        self._retries = np.zeros((len(starts), 2), int)
        self._faults: dict[int, str] = {}  # by row, the reason for each forfeit
        self._comments: dict[int, dict[int, str]] = {}  # by row and ply

    def take_turns(self, player: Player, rows: np.ndarray) -> None:
        movers, plies = self.statuses[rows], self.plies[rows]
        positions = batch_from_arrays(self._game, self._arrays.take(rows))
        began, seeds = _thinking_clock(), turn_seeds(self._seeds[rows], plies)
        if isinstance(player, BatchAgent):
            choices = choose(player, positions, seeds)
        else:
            choices = player(Turns(rows, plies, positions, seeds))
        self._seconds[rows, movers] += max(0, _thinking_clock() - began) / len(rows)
        for reply, row, mover, ply in zip(choices.replies, rows, movers, plies, strict=False):
            self._seconds[row, mover] += reply.seconds
            self._retries[row, mover] += reply.retries
            if reply.comment:
                self._comments.setdefault(int(row), {})[int(ply)] = reply.comment

        after = self._game.play(self._arrays.states, rows, choices.actions)
        is_legal = after != ILLEGAL
        for place in (~is_legal).nonzero()[0].tolist():
            self._faults[int(rows[place])] = without_folders(choices.fault(place, positions))
            after[place] = FINISHED + 1 - movers[place]
        self._arrays.moves[rows, plies] = choices.actions  # An illegal one lies past the end.
        self.statuses[rows], self.plies[rows] = after, plies + is_legal

    def records(self, rows: np.ndarray, indices: np.ndarray) -> list[GameRecord]:
        """The records of some games that have ended, with no players' names."""
        has_board = (self._arrays.origins[rows] != self._game.start).any(axis=1).tolist()
        seconds, retries = self._seconds[rows].round(7).tolist(), self._retries[rows].tolist()
        plies, opening_plies = self.plies[rows].tolist(), self.opening_plies[rows].tolist()
        return [
            GameRecord(
                game=self._game.name,
                moves=self._arrays.moves[row, : plies[place]].tolist(),
                winner=winner_of(self.statuses[row]),
                ending="forfeit" if row in self._faults else "finished",
                reason=self._faults.get(row, ""),
                board=origin_string(self.ends[row]) if has_board[place] else None,
                index=index,
                opening_plies=opening_plies[place],
                seconds=tuple(seconds[place]),
                comments=self._comments.get(row, {}),
                retries=tuple(retries[place]),
            )
            for place, (row, index) in enumerate(zip(rows.tolist(), indices.tolist(), strict=True))
        ]


def play_games(
    starts: PositionBatch,
    seeds: np.ndarray,
    players: Sequence[Player],
    seats: np.ndarray | None = None,
    ply_limit: int | None = None,
    at_once: int | None = None,
    hand_over: Callable[[Games, np.ndarray], object] | None = None,
) -> Games:
    """Play each game to its end, or until it has had `ply_limit` moves.

    seeds: (games,) uint64
    seats: (games, 2), the numbers of the players of each game; by default, all are the first
    at_once: the most games under way; as one ends, the next begins
    hand_over: gets the rows of the games that have ended: soon after, and before any error
    """
    games, is_handed_over = Games(starts, seeds), np.zeros(len(starts), bool)
    seats = np.zeros((len(starts), 2), np.int64) if seats is None else seats
    slow = SlowGames(players, seats)

    def unfinished() -> np.ndarray:
        is_going = games.statuses < FINISHED
        if ply_limit is not None:
            is_going &= games.plies < ply_limit
        return is_going.nonzero()[0][:at_once]

    def hand_over_ended() -> None:
        rows = np.flatnonzero((games.statuses >= FINISHED) & ~is_handed_over)
        if hand_over and len(rows):
            is_handed_over[rows] = True
            hand_over(games, rows)

    going, due = unfinished(), time.monotonic() + _HAND_OVER_SECONDS
    try:
        while len(going):
            for number, player in enumerate(players):
                raise_if_cancelled()
                rows = slow.admit(going)
                rows = rows[seats[rows, games.statuses[rows]] == number]
                if isinstance(player, SlowAgent):
                    rows = slow.answered(player, rows, games.ends, seeds)
                if len(rows):
                    games.take_turns(
                        slow.replies if isinstance(player, SlowAgent) else player, rows
                    )
                    going = unfinished()
                if time.monotonic() > due:
                    hand_over_ended()
                    due = time.monotonic() + _HAND_OVER_SECONDS
            slow.wait(going)
    finally:
        slow.close(games.statuses >= FINISHED)
        hand_over_ended()
    return games
