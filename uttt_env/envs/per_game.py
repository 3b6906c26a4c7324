"""A hand-written opponent in an environment, whose games are all under way at once."""

import contextlib

import numpy as np

from uttt_env.agents.asking import choose_at_once
from uttt_env.agents.base import BatchAgent, Choices, actions_or_forfeit
from uttt_env.agents.hand_written import KeepsMemoryError, OneGame
from uttt_env.agents.in_process import HandWritten, InOneGame
from uttt_env.games.position_batch import PositionBatch


class PerGame(BatchAgent):
    """Once the agent is seen to keep something, each episode gets a player of its own.

    Until then its moves changed nothing, so a fresh player can take over a game under way.
    """

    def __init__(self, source: HandWritten, count: int) -> None:
        self._source, self._is_alone = source, count == 1
        self._players: dict[int, InOneGame] = {}  # by row
        self.rows = np.arange(0)  # the games that the next call is about

    def __str__(self) -> str:
        return str(self._source)

    def end_games(self, rows: np.ndarray) -> None:
        for row in rows.tolist() if self._players else ():
            self._players.pop(row, None)

    def close(self) -> None:
        self._source.close()

    def act_batch(self, positions: PositionBatch, seeds: np.ndarray) -> np.ndarray:
        if self._source.memory is None:
            with contextlib.suppress(KeepsMemoryError):
                choices = choose_at_once(self._source, positions, seeds)
                return actions_or_forfeit(self, positions, choices)
        moves = []
        for row, position, seed in zip(self.rows.tolist(), positions, seeds.tolist(), strict=True):
            if row not in self._players:
                self._players[row] = InOneGame(self._source, OneGame(self._is_alone))
            moves.append(self._players[row].answer(position, seed))
        actions = np.array([move.action for move in moves], np.int64)
        faults = {place: move.fault for place, move in enumerate(moves) if move.fault}
        return actions_or_forfeit(self, positions, Choices(actions, faults))
