"""The one loop that plays a batch of games: for matches, openings, self-play and data sets.

The games advance in step, so that each player is asked for many moves at once. Only a slow agent's
games each go at their own pace.
"""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from baselines.engines.limits import seconds_off_the_clock
from baselines.evaluation.slow_games import SlowGames, SlowPlayer
from uttt_env.agents.asking import choose
from uttt_env.agents.base import BatchAgent, Choices, Reply
from uttt_env.agents.slow import SlowAgent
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


@dataclass
class Said:
    """What the slow agents said in one game."""

    comments: dict[int, str] = field(default_factory=dict)  # by ply
    retries: list[int] = field(default_factory=lambda: [0, 0])  # of player 0 and player 1

    def fields(self) -> dict[str, Any]:
        """As a `GameRecord` has them."""
        return {"comments": self.comments, "retries": tuple(self.retries)}


class PlayedGames(NamedTuple):
    ends: PositionBatch  # each game's last position, with all its moves
    statuses: np.ndarray  # (games,), as in `kernels.states`; a forfeit counts as a loss
    faults: dict[int, str]  # the reason, for each game that was forfeited
    seconds: np.ndarray  # (games, 2): the thinking time of player 0 and player 1
    said: dict[int, Said]  # for each game in which a slow agent moved

    def take(self, rows: np.ndarray) -> "PlayedGames":
        places = list(enumerate(rows.tolist())) if self.faults or self.said else []
        faults = {new: self.faults[old] for new, old in places if old in self.faults}
        said = {new: self.said[old] for new, old in places if old in self.said}
        return PlayedGames(self.ends[rows], self.statuses[rows], faults, self.seconds[rows], said)


def as_player(agent: BatchAgent) -> Player:
    if isinstance(agent, SlowAgent):
        return SlowPlayer(agent)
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
    said: dict[int, Said] = {}
    has_slow_player = any(isinstance(player, SlowPlayer) for player in players)
    slow = SlowGames(players, seats) if has_slow_player else None

    def note(reply: Reply, row: int) -> None:
        in_game, mover = said.setdefault(row, Said()), statuses[row]
        if reply.comment:
            in_game.comments[int(arrays.plies[row])] = reply.comment
        in_game.retries[mover] += reply.retries
        seconds[row, mover] += reply.seconds

    def take_turns(player: Player, rows: np.ndarray) -> None:
        movers, plies = statuses[rows], arrays.plies[rows]
        positions = batch_from_arrays(game, arrays.take(rows))
        began = _thinking_clock()
        choices = player(Turns(rows, plies, positions, turn_seeds(seeds[rows], plies)))
        spent = _thinking_clock() - began
        seconds[rows, movers] += max(0, spent) / len(rows)
        for place, reply in enumerate(choices.replies):
            note(reply, int(rows[place]))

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
        rows = is_going.nonzero()[0][:at_once]
        return slow.admit(rows) if slow else rows

    def hand_over_ended() -> None:
        if hand_over and len(rows := np.flatnonzero((statuses >= FINISHED) & ~is_handed_over)):
            is_handed_over[rows] = True
            hand_over(rows, played if len(rows) == count else played.take(rows))

    played = PlayedGames(batch_from_arrays(game, arrays), statuses, faults, seconds, said)
    is_handed_over, due = np.zeros(count, bool), time.monotonic() + _HAND_OVER_SECONDS
    try:
        going = games_under_way()
        while len(going) or (slow and slow.has_games):
            for number, player in enumerate(players):
                raise_if_cancelled()
                rows = going[seats[going, statuses[going]] == number]
                if slow and isinstance(player, SlowPlayer) and len(rows):
                    rows = player.ready(rows, played.ends, seeds)
                if len(rows):
                    take_turns(player, rows)
                    going = games_under_way()
                if time.monotonic() > due:
                    hand_over_ended()
                    due = time.monotonic() + _HAND_OVER_SECONDS
            if slow:
                hand_over_ended()
                slow.wait()
                going = games_under_way()
    finally:
        if slow:
            slow.close(statuses >= FINISHED)
        hand_over_ended()
    return played
