"""An outside engine as an agent, whatever its protocol."""

import re
import shlex
import shutil
import sys
from typing import Any

import numpy as np

from baselines.engines.process import Forfeit, Process
from uttt_env.agents.base import NO_ACTION, BatchAgent, Choices, actions_or_forfeit, check_turns
from uttt_env.errors import InputError, check_seconds
from uttt_env.games.position import Position, is_from_start
from uttt_env.games.position_batch import PositionBatch

_MAX_PROCESSES = 64  # for each agent


def split_command(command: str) -> list[str]:
    """A command's words, without their quotes. On Windows a backslash is part of a path."""
    if sys.platform != "win32":
        return shlex.split(command)
    words = shlex.shlex(command, posix=True)
    words.whitespace_split, words.commenters, words.escape = True, "", ""
    if not re.search(r"(?<!\S)'", command):  # An apostrophe within a name quotes nothing.
        words.quotes = '"'
    return list(words)


class EngineAgent(BatchAgent):
    """Keeps a process for each game under way. They end with the games, or with this agent."""

    batch_size = None
    thread_safe = True  # Each group of games has its own copy, with its own processes.
    repeatable = False
    seconds_per_move = 0.01
    max_games = 32

    def __init__(self, protocol: str, command: str, timeout: float | str, spec: str) -> None:
        try:
            self._command = split_command(command)
        except ValueError as error:
            raise InputError(f"Cannot read the command: {error}.") from None
        if not self._command:
            raise InputError(f"It needs a command, as in {protocol}:PROGRAM.")
        self._timeout, self._spec = check_seconds("timeout", timeout), spec
        self._idle: list[Process] = []

    def __str__(self) -> str:
        return self._spec

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_idle": []}

    def check_game(self, game: str) -> None:
        if not shutil.which(self._command[0]):
            raise InputError(f"Cannot start the engine {self._command[0]!r}: no such program.")

    def close(self) -> None:
        while self._idle:
            self._idle.pop().close()

    def _start(self) -> Process:
        """A process that is ready for a new game. One that cannot get so far is an InputError."""
        raise NotImplementedError

    def _ask(self, process: Process, position: Position) -> int:
        """Bring a process up to date from `process.moves`, and return its move."""
        raise NotImplementedError

    def act_batch(self, positions: PositionBatch, seeds: np.ndarray) -> np.ndarray:
        check_turns(positions, seeds)
        actions, faults = np.full(len(positions), NO_ACTION, np.int64), {}
        for row, position in enumerate(positions):
            if not is_from_start(position):
                raise InputError(f"{self} needs a game's moves from the start, not only a board.")
            try:
                actions[row] = self._move(position)
            except Forfeit as fault:
                faults[row] = str(fault)
        return actions_or_forfeit(self, positions, Choices(actions, faults))

    def _move(self, position: Position) -> int:
        moves = position.moves
        known = [p for p in self._idle if p.moves == moves[:-1]]
        process = known[0] if known else self._start()
        if known:
            self._idle.remove(process)
        try:
            action = self._ask(process, position)
        except BaseException:
            process.close()
            raise
        process.moves = [*moves, action]
        self._idle.append(process)
        if len(self._idle) > _MAX_PROCESSES:
            self._idle.pop(0).close()
        return action
