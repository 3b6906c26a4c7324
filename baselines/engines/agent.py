"""An outside engine as an agent, whatever its protocol."""

import contextlib
import copy
import os
import re
import shlex
import shutil
import sys
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np

from baselines.engines.limits import Forfeit, Limits, Timeout, off_the_clock
from baselines.engines.process import Process
from uttt_env.agents.base import NO_ACTION, BatchAgent, Choices, actions_or_forfeit, check_turns
from uttt_env.errors import InputError, NotationError, check_seconds, shown
from uttt_env.games.description import find_game
from uttt_env.games.position import Position, origin_string
from uttt_env.games.position_batch import PositionBatch

TIME_TO_START = 10.0  # seconds, at least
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


def must_pass(position: Position) -> bool:
    return position.legal_actions() == [find_game(position.game).pass_action]


def read_answer(position: Position, move: str, answer: str | None = None) -> int:
    """The action that an engine has named, in its whole `answer`."""
    try:
        return position.parse_action(move)
    except NotationError:
        raise Forfeit(f"answered {shown(answer or move)}") from None


@dataclass(eq=False)
class EngineGame:
    """An engine's process, and what it knows of the game that it plays."""

    process: Process
    board: str | None  # the board string that the moves start from, if not the usual one
    moves: list[int] = field(default_factory=list)  # up to its own last one
    turns: int = 0  # how often it has been asked for a move
    is_expert: bool = False  # whether a CodinGame bot has asked to hear the opponent's moves


class EngineAgent(BatchAgent):
    """Keeps a process for each game under way. They end with the games, or with this agent."""

    batch_size = None
    thread_safe = True  # Each group of games has its own copy, with its own processes.
    repeatable = False
    seconds_per_move = 0.01
    max_games = 32

    def __init__(
        self, protocol: str, command: str, timeout: float | str, spec: str, cwd: str | None
    ) -> None:
        try:
            self._command = split_command(command)
        except ValueError as error:
            raise InputError(f"Cannot read the command: {error}.") from None
        if not self._command:
            raise InputError(f"It needs a command, as in {protocol}:PROGRAM.")
        self._cwd = cwd and os.path.abspath(os.path.expanduser(cwd))
        if self._cwd:
            if not os.path.isdir(self._cwd):
                raise InputError(f"cwd must be a folder, and {cwd} is none.")
            if os.path.dirname(self._command[0]):
                self._command[0] = os.path.join(self._cwd, self._command[0])
        if sys.platform == "win32" and os.path.isfile(self._command[0] + ".exe"):
            self._command[0] += ".exe"
        self._timeout, self._spec = check_seconds("timeout", timeout), spec
        self._limits = Limits()
        self._idle: list[EngineGame] = []

    def __str__(self) -> str:
        return self._spec

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_idle": []}

    def held_to(self, limits: Limits) -> Self:
        """A copy that plays under a contest's limits. Its clock replaces the `timeout`."""
        limited = copy.copy(self)
        limited._limits = limits
        return limited

    def check_game(self, game: str) -> None:
        if not shutil.which(self._command[0]):
            raise InputError(f"Cannot start the engine {self._command[0]!r}: no such program.")

    def named_files(self) -> list[Path]:
        """Its program, and the files that its command names."""
        program = shutil.which(self._command[0]) or self._command[0]
        arguments = (Path(self._cwd or "", word.rpartition("=")[2]) for word in self._command[1:])
        return [Path(program), *filter(os.path.isfile, arguments)]

    def close(self) -> None:
        while self._idle:
            self._idle.pop().process.close()

    def try_to_start(self, position: Position) -> None:
        """Have it make a move that counts for nothing. Raise InputError if it cannot start."""
        with contextlib.closing(self), contextlib.suppress(Forfeit):  # Its games will show that.
            self._move(position)

    def _greet(self, process: Process, position: Position, deadline: float) -> None:
        """Make a new process ready for the game that this position is from."""

    def _ask(self, game: EngineGame, position: Position) -> int:
        """Bring an engine up to date from `game.moves`, and return its move."""
        raise NotImplementedError

    def _deadline(self) -> float:
        """For a move that is asked for now."""
        return time.monotonic() + (self._limits.move_time or self._timeout)

    def act_batch(self, positions: PositionBatch, seeds: np.ndarray) -> np.ndarray:
        check_turns(positions, seeds)
        actions, faults = np.full(len(positions), NO_ACTION, np.int64), {}
        for row, position in enumerate(positions):
            try:
                actions[row] = self._move(position)
            except Forfeit as fault:
                faults[row] = str(fault)
        return actions_or_forfeit(self, positions, Choices(actions, faults))

    def _start(self, position: Position) -> EngineGame:
        """An engine that is ready for a new game. One that cannot get so far is an InputError."""
        process = Process(self._command, self._cwd)
        try:
            self._greet(process, position, time.monotonic() + max(self._timeout, TIME_TO_START))
        except BaseException as error:
            process.close()
            if isinstance(error, Forfeit):
                raise InputError(f"The engine {self} did not start: it {error}.") from None
            raise
        process.memory_limit = self._limits.memory
        return EngineGame(process, origin_string(position))

    def _move(self, position: Position) -> int:
        board, moves = origin_string(position), position.moves
        known = [game for game in self._idle if (game.board, game.moves) == (board, moves[:-1])]
        if known:
            self._idle.remove(game := known[0])
        else:
            with off_the_clock():
                game = self._start(position)
        began = time.monotonic()
        try:
            action = self._ask(game, position)
            if self._limits.memory:
                game.process.check_memory(game.process.resident_sizes(with_descendants=False))
        except BaseException as error:
            seconds = time.monotonic() - began
            game.process.close()
            if isinstance(error, Timeout) and self._limits.move_time:
                raise Timeout(seconds, self._limits.move_time) from None
            raise
        game.moves = [*moves, action]
        self._idle.append(game)
        if len(self._idle) > _MAX_PROCESSES:
            self._idle.pop(0).process.close()
        return action
