"""The game loop's games with a `SlowAgent`: which may begin, and whose replies have come."""

from collections.abc import Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from typing import Any, NamedTuple

import numpy as np

from uttt_env.agents.base import Choices, Reply, choices_of
from uttt_env.agents.slow import SlowAgent
from uttt_env.games.position import Position
from uttt_env.games.position_batch import PositionBatch

_LONGEST_WAIT = 0.02  # seconds; then the loop looks for Ctrl-C, and for room to begin a game


class _Call(NamedTuple):
    row: int  # of its game
    agent: SlowAgent
    turn: tuple[int, Position]  # with the game's seed
    reply: Future[Reply]


class SlowGames:
    """Holds each slow agent to its `concurrency`, across all the loops that it plays in."""

    def __init__(self, players: Sequence[object], seats: np.ndarray) -> None:
        self._agents = {n: each for n, each in enumerate(players) if isinstance(each, SlowAgent)}
        self._seats = seats
        self._under_way: dict[int, set[SlowAgent]] = {}  # each game's slow agents, by its row
        self._awaited: dict[int, _Call] = {}  # likewise
        self._calls: list[_Call] = []

    def admit(self, unfinished: np.ndarray) -> np.ndarray:
        """The games that may go on. They begin in order, as their agents have room."""
        if not self._agents:
            return unfinished
        for row in self._under_way.keys() - set(unfinished.tolist()):
            _release(self._under_way.pop(row))
        for row in unfinished.tolist():
            if row not in self._under_way:
                agents = {self._agents[n] for n in self._seats[row].tolist() if n in self._agents}
                with_room = {agent for agent in agents if agent.free_games.acquire(blocking=False)}
                if with_room != agents:  # Holding one while waiting for the other could deadlock.
                    _release(with_room)
                    break
                self._under_way[row] = agents
        return np.array(sorted(self._under_way), np.int64)

    def answered(
        self, agent: SlowAgent, rows: np.ndarray, positions: PositionBatch, seeds: np.ndarray
    ) -> np.ndarray:
        """Ask in those of these games where it has not yet. Return the rows that have a reply."""
        for row in rows.tolist():
            if row not in self._awaited and not agent.failure:
                turn = int(seeds[row]), positions[row]
                reply = agent.spare.pop(turn, None) or agent.begin(positions[row])
                self._awaited[row] = _Call(row, agent, turn, reply)
                self._calls.append(self._awaited[row])
        done = (call for call in self._awaited.values() if call.reply.done())
        return rows[np.isin(rows, [call.row for call in done if not call.reply.exception()])]

    def replies(self, turns: Any) -> Choices:
        """The player of the turns that have been `answered`."""
        return choices_of([self._awaited.pop(row).reply.result() for row in turns.rows.tolist()])

    def wait(self, unfinished: np.ndarray) -> None:
        """Raise the error of any call that failed. If no game can go on, wait until one may."""
        for call in self._awaited.values():
            if call.reply.done() and call.reply.exception():
                call.agent.failure = call.reply.exception()
        for agent in self._agents.values():
            if agent.failure:
                raise agent.failure
        if self._agents and len(unfinished) and len(self._awaited) == len(self.admit(unfinished)):
            futures = [call.reply for call in self._awaited.values()]
            wait(futures or [Future()], _LONGEST_WAIT, FIRST_COMPLETED)  # It does not wait for [].

    def close(self, is_finished: np.ndarray) -> None:
        """Give up the games' places, and leave each agent its replies in the unfinished ones."""
        for call in self._calls:
            if not is_finished[call.row]:
                call.agent.spare[call.turn] = call.reply
        while self._under_way:
            _release(self._under_way.popitem()[1])


def _release(agents: set[SlowAgent]) -> None:
    for agent in agents:
        agent.free_games.release()
