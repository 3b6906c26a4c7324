"""The game loop's games with a `SlowAgent`: which may begin, and whose replies have come."""

from collections.abc import Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from typing import Any

import numpy as np

from uttt_env.agents.base import Choices, Reply, choices_of
from uttt_env.agents.slow import SlowAgent
from uttt_env.games.position import Position
from uttt_env.games.position_batch import PositionBatch

_LONGEST_WAIT = 0.02  # seconds; then the loop looks for Ctrl-C, and for room to begin a game


class SlowPlayer:
    """A player of the game loop. It is given only the turns that it is `ready` for."""

    def __init__(self, agent: SlowAgent) -> None:
        self.agent = agent
        self.asked: dict[int, Future[Reply]] = {}  # by the game's row
        self.history: dict[int, dict[tuple[int, Position], Future[Reply]]] = {}  # likewise

    def ready(self, rows: np.ndarray, positions: PositionBatch, seeds: np.ndarray) -> np.ndarray:
        """Ask in those of these games where it has not yet. Return the rows that have a reply."""
        for row in rows.tolist():
            if row not in self.asked and not self.agent.failure:
                turn = int(seeds[row]), positions[row]
                future = self.agent.spare.pop(turn, None) or self.agent.begin(positions[row])
                self.asked[row] = self.history.setdefault(row, {})[turn] = future
        futures = map(self.asked.get, rows.tolist())
        return rows[[bool(each and each.done() and not each.exception()) for each in futures]]

    def raise_any_failure(self) -> None:
        for future in self.asked.values():
            if future.done() and future.exception():
                self.agent.failure = future.exception()
        if self.agent.failure:
            raise self.agent.failure

    def __call__(self, turns: Any) -> Choices:
        return choices_of([self.asked.pop(row).result() for row in turns.rows.tolist()])


class SlowGames:
    """Holds each slow agent to its `concurrency`, across all the loops that it plays in."""

    def __init__(self, players: Sequence[object], seats: np.ndarray) -> None:
        self._players = {n: each for n, each in enumerate(players) if isinstance(each, SlowPlayer)}
        self._seats = seats
        self._under_way: dict[int, set[SlowAgent]] = {}  # each game's slow agents, by its row
        self.has_games = True  # under way, or waiting for room

    def admit(self, unfinished: np.ndarray) -> np.ndarray:
        """The games that may go on. They begin in order, as their agents have room."""
        self.has_games = len(unfinished) > 0
        for row in self._under_way.keys() - set(unfinished.tolist()):
            _release(self._under_way.pop(row))
        for row in unfinished.tolist():
            if row not in self._under_way and not self._begin(row):
                break
        return np.array(sorted(self._under_way), np.int64)

    def _begin(self, row: int) -> bool:
        seated = self._players.keys() & self._seats[row].tolist()
        agents = {self._players[number].agent for number in seated}
        with_room = {agent for agent in agents if agent.free_games.acquire(blocking=False)}
        if with_room != agents:  # Holding on to one while waiting for the other could deadlock.
            _release(with_room)
            return False
        self._under_way[row] = agents
        return True

    def wait(self) -> None:
        """Raise the error of any call that failed. If no game can go on, wait until one may."""
        for player in self._players.values():
            player.raise_any_failure()
        futures = [future for each in self._players.values() for future in each.asked.values()]
        if self.has_games and len(futures) == len(self._under_way):
            # With no futures at all, `wait` would return at once.
            wait(futures or [Future()], _LONGEST_WAIT, FIRST_COMPLETED)

    def close(self, is_finished: np.ndarray) -> None:
        """Give up the games' places, and leave each agent its replies in the unfinished ones."""
        for player in self._players.values():
            for row, replies in player.history.items():
                if not is_finished[row]:
                    player.agent.spare.update(replies)
        while self._under_way:
            _release(self._under_way.popitem()[1])


def _release(agents: set[SlowAgent]) -> None:
    for agent in agents:
        agent.free_games.release()
