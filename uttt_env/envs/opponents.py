"""Weighted pools of opponents, one drawn for each episode."""

import operator
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from uttt_env.agents.base import BatchAgent
from uttt_env.agents.in_process import HandWritten
from uttt_env.agents.policy import PolicyAgent
from uttt_env.agents.scores import sample_rows
from uttt_env.agents.specs import as_asked
from uttt_env.envs.per_game import PerGame
from uttt_env.errors import InputError, check_integer, check_number
from uttt_env.games.description import Game
from uttt_env.kernels.episodes import OPPONENT_STREAM
from uttt_env.kernels.random import derive_seeds

MAX_POOL = 10_000
LEFT_THE_POOL = -1  # in place of an index


class Member(NamedTuple):
    agent: BatchAgent
    source: Any  # the spec, model or agent that the user gave
    name: str
    serial: int  # unlike its index in a pool, this never changes

    def has_source_of(self, other: "Member") -> bool:
        if isinstance(self.source, str):
            return isinstance(other.source, str) and self.source == other.source
        return self.source is other.source


class Pool(NamedTuple):
    members: tuple[Member, ...]
    weights: np.ndarray

    def with_member(self, member: Member, weight: float) -> "Pool":
        return checked_pool((*self.members, member), [*self.weights, weight])

    def without(self, index: int) -> "Pool":
        place = check_integer("index", index, 0, len(self.members) - 1)
        members = self.members[:place] + self.members[place + 1 :]
        return checked_pool(members, np.delete(self.weights, place))

    def index_of(self, member: Member, earlier_index: int) -> int:
        """Where a member of an earlier pool is in this one."""
        alike = [i for i, other in enumerate(self.members) if other.has_source_of(member)]
        for index in alike:
            if self.members[index] is member:
                return index
        return earlier_index if earlier_index in alike else next(iter(alike), LEFT_THE_POOL)


class Turns(NamedTuple):
    """Some games, sorted so that each opponent's lie together."""

    order: np.ndarray | slice  # the places of the games before they were sorted
    agents: list[BatchAgent]
    sizes: list[int]  # how many of the games each agent has


def checked_pool(members: tuple[Member, ...], weights: Any) -> Pool:
    checked = np.array([check_number("A weight", weight, 0, 1e100) for weight in weights])
    if len(checked) != len(members):
        raise InputError(f"The pool has {len(members)} opponents, but got {len(checked)} weights.")
    if len(members) > MAX_POOL:
        raise InputError(f"A pool is limited to {MAX_POOL:,} opponents.")
    if not checked.any():
        raise InputError("A pool of opponents needs one with a weight above 0.")
    return Pool(members, checked)


class Opponents:
    """The pool of each of `count` games, and its opponent. A game keeps that until it ends."""

    def __init__(
        self, game: Game, count: int, pool: Any, has_openings: bool, channels_first: bool
    ) -> None:
        self._game, self._has_openings, self._channels_first = game, has_openings, channels_first
        self._serials_given = 0
        # Arrays with an entry for each game.
        self._pool_numbers = np.zeros(count, np.int64)
        self._playing = np.zeros(count, np.int64)  # the serial of its opponent
        self._played_last = np.zeros(count, np.int64)  # the same, for its episode before
        self.indices = np.zeros(count, np.int64)  # its opponent's place in its pool

        self._pools = {0: self.read_pool(pool)}  # by number; most often all games share one
        self._members: dict[int, Member] = {}  # by serial: those in a pool or in a game
        self._names: dict[int, str] = {}  # by serial: also those that a record may name
        self._leaving: list[int] = []  # the serials of those that only finish their games
        self._update_members()

    def pool(self, rows: np.ndarray | None = None) -> Pool:
        """The pool that some games share."""
        if len(self._pools) == 1:
            return next(iter(self._pools.values()))
        numbers = np.unique(self._pool_numbers if rows is None else self._pool_numbers[rows])
        if len(numbers) > 1:
            raise InputError("These games have different pools: ask each game, with get_attr.")
        return self._pools[numbers[0]]

    def name(self, row: int, of_last_episode: bool) -> str:
        return self._names[(self._played_last if of_last_episode else self._playing)[row]]

    def close(self) -> None:
        for member in self._members.values():
            member.agent.close()

    def remember(self, rows: np.ndarray, steps: np.ndarray) -> None:
        """Note who played in these games, for their records. `steps` covers every game."""
        if len(self._names) > 1:
            played = rows[steps[rows] > 0]
            self._played_last[played] = self._playing[played]

    def draw(self, rows: np.ndarray, seeds: np.ndarray) -> None:
        """Choose the opponents of new episodes. `seeds` holds every row's episode seed."""
        for agent in self._per_game.values():
            agent.end_games(rows)
        if len(self._members) == 1:
            return
        numbers = self._pool_numbers[rows]
        for number in self._pools if len(self._pools) == 1 else np.unique(numbers):
            pool, some = self._pools[number], rows[numbers == number]
            weights = np.broadcast_to(pool.weights, (len(some), len(pool.weights)))
            drawn = sample_rows(weights, derive_seeds(seeds[some], OPPONENT_STREAM))
            self.indices[some] = drawn
            self._playing[some] = np.array([member.serial for member in pool.members])[drawn]
        if self._leaving and not np.isin(self._leaving, self._playing).all():
            self._update_members()

    def turns(self, rows: np.ndarray) -> Turns:
        for serial, agent in self._per_game.items():
            agent.rows = rows[self._playing[rows] == serial]
        if len(self._members) == 1:
            (member,) = self._members.values()
            return Turns(slice(len(rows)), [member.agent], [len(rows)])
        playing = self._playing[rows]
        order = playing.argsort(kind="stable")
        serials = playing[order]
        ends = [*((serials[1:] != serials[:-1]).nonzero()[0] + 1).tolist(), len(rows)]
        starts = [0, *ends[:-1]]
        agents = [self._members[serial].agent for serial in serials[starts].tolist()]
        return Turns(order, agents, list(map(operator.sub, ends, starts)))

    def read_pool(self, pool: Any) -> Pool:
        if isinstance(pool, Mapping):
            pool = list(pool.items())
        listed = pool if isinstance(pool, list | tuple) else [pool]
        pairs = [entry if isinstance(entry, list | tuple) else (entry, 1) for entry in listed]
        if any(len(pair) != 2 for pair in pairs):
            raise InputError("A pool is a list of opponents, or of (opponent, weight) pairs.")
        members = tuple(self.admit(opponent) for opponent, _ in pairs)
        return checked_pool(members, [weight for _, weight in pairs])

    def admit(self, opponent: Any) -> Member:
        agent = as_asked(opponent)
        if self._channels_first and isinstance(agent, PolicyAgent):
            agent.prefer_channels_first()
        agent.check_game(self._game.name)
        if agent.max_games is not None and len(self._playing) > agent.max_games:
            raise InputError(f"{agent} runs once for each game: at most {agent.max_games}.")
        if agent.needs_empty_board and self._has_openings:
            raise InputError(f"{agent} can only start from the empty board: use no openings.")
        if isinstance(agent, HandWritten) and not agent.max_games:
            agent = PerGame(agent, len(self._playing))
        self._serials_given += 1
        return Member(agent, opponent, str(agent), serial=self._serials_given - 1)

    def change(self, edit: Callable[[Pool], Pool], rows: np.ndarray | None) -> None:
        """Give some games, or all, edited pools. If an edit is refused, nothing changes."""
        rows = np.arange(len(self._playing)) if rows is None else rows
        numbers = self._pool_numbers[rows]
        edited = {number: edit(self._pools[number]) for number in np.unique(numbers).tolist()}
        new_numbers: dict[int, int] = {}  # by a pool's id: games that get the same pool share it
        for number, pool in edited.items():
            some = rows[numbers == number]
            if pool.members is not self._pools[number].members:
                self._renumber(some, pool)
            new_number = new_numbers.setdefault(id(pool), max(self._pools) + 1)
            self._pools[new_number], self._pool_numbers[some] = pool, new_number
        self._pools = {n: self._pools[n] for n in np.unique(self._pool_numbers).tolist()}
        self._update_members()

    def _renumber(self, rows: np.ndarray, pool: Pool) -> None:
        """Find the opponents of games under way in their new pool."""
        serials, firsts, places = np.unique(
            self._playing[rows], return_index=True, return_inverse=True
        )
        earlier = zip(serials.tolist(), self.indices[rows[firsts]].tolist(), strict=True)
        indices = [pool.index_of(self._members[serial], index) for serial, index in earlier]
        self.indices[rows] = np.array(indices)[places]

    def _update_members(self) -> None:
        """Take in the pools' new members. Close and forget those that have played their last."""
        pooled = {each.serial: each for pool in self._pools.values() for each in pool.members}
        self._leaving = [each for each in np.unique(self._playing).tolist() if each not in pooled]
        earlier = self._members
        self._members = pooled | {serial: earlier[serial] for serial in self._leaving}
        names = self._names | {serial: member.name for serial, member in pooled.items()}
        named = {*self._members, *np.unique(self._played_last).tolist()}
        self._names = {serial: names[serial] for serial in named}
        agents = {serial: member.agent for serial, member in self._members.items()}
        self._per_game = {key: each for key, each in agents.items() if isinstance(each, PerGame)}
        in_use = set(map(id, agents.values()))
        for member in earlier.values():
            if id(member.agent) not in in_use:
                member.agent.close()
