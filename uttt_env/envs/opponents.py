"""A weighted pool of opponents, one drawn for each episode."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from uttt_env.agents.base import BatchAgent
from uttt_env.agents.scores import sample_rows
from uttt_env.agents.specs import make_player
from uttt_env.errors import InputError, check_number
from uttt_env.games.description import Game
from uttt_env.kernels.episodes import OPPONENT_STREAM
from uttt_env.kernels.random import derive_seeds


class Opponents:
    """The pool, and the opponent in each of `count` games. A game keeps its own until it ends."""

    def __init__(self, game: Game, count: int, pool: Any, has_openings: bool) -> None:
        self._game, self._has_openings = game, has_openings
        self._agents: list[BatchAgent] = []  # the pool, then those that only finish their games
        self._drawn = np.zeros(count, np.int64)
        self.replace(pool)

    def replace(self, pool: Any) -> None:
        if isinstance(pool, Mapping):
            pool = list(pool.items())
        listed = pool if isinstance(pool, list | tuple) else [pool]
        pairs = [entry if isinstance(entry, list | tuple) else (entry, 1) for entry in listed]
        if any(len(pair) != 2 for pair in pairs):
            raise InputError("A pool is a list of opponents, or of (opponent, weight) pairs.")
        weights = np.array([check_number("A weight", weight, 0, 1e100) for _, weight in pairs])
        if not weights.any():
            raise InputError("A pool of opponents needs one with a weight above 0.")
        agents = [make_player(agent, self._game.name) for agent, _ in pairs]
        for agent in agents:
            if agent.max_games is not None and len(self._drawn) > agent.max_games:
                raise InputError(f"{agent} runs once for each game: at most {agent.max_games}.")
            if agent.needs_empty_board and self._has_openings:
                raise InputError(f"{agent} can only start from the empty board: use no openings.")
        if self._agents:
            playing, places = np.unique(self._drawn, return_inverse=True)
            self._drawn = places + len(agents)
            agents += [self._agents[number] for number in playing]
        self._agents, self._weights = agents, weights

    def close(self) -> None:
        for agent in self._agents:
            agent.close()

    def draw(self, rows: np.ndarray, seeds: np.ndarray) -> None:
        """Choose the opponents of new episodes. `seeds` holds every row's episode seed."""
        if len(self._agents) > 1:
            weights = np.broadcast_to(self._weights, (len(rows), len(self._weights)))
            self._drawn[rows] = sample_rows(weights, derive_seeds(seeds[rows], OPPONENT_STREAM))
            del self._agents[max(len(self._weights), self._drawn.max() + 1) :]

    def groups(self, rows: np.ndarray) -> Iterator[tuple[BatchAgent, np.ndarray | slice]]:
        """Each opponent that plays in some rows, with its places among them."""
        if len(self._agents) == 1:
            yield self._agents[0], slice(len(rows))
            return
        drawn = self._drawn[rows]
        for number in np.unique(drawn):
            yield self._agents[number], np.flatnonzero(drawn == number)
