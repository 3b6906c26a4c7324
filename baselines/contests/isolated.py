"""A Python player in a process of its own, on a clock, whose failures are forfeits."""

import contextlib
import threading
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from baselines.contests.host import Recipe
from baselines.contests.player_process import Answer, PlayerProcess
from baselines.engines.agent import TIME_TO_START
from baselines.engines.limits import Forfeit, Limits, charge, off_the_clock
from baselines.storage.contents import Contents
from baselines.storage.identity import Hosted
from uttt_env.agents.asking import Commenting
from uttt_env.agents.base import NO_ACTION, BatchAgent, Choices, Reply, check_turns, choices_of
from uttt_env.agents.hand_written import MayRemember, OneGame
from uttt_env.agents.watch import Memory
from uttt_env.errors import InputError
from uttt_env.games.position_batch import PositionBatch
from uttt_env.render.plain_text import printable
from uttt_env.threads import raise_if_cancelled

USUAL_MOVE_TIME = 10.0  # seconds, so that an endless loop ends even if no clock was asked for
_MOST_WARNINGS = 3


class LoadError(InputError):
    """A player's own process could not load it."""


class IsolatedAgent(MayRemember, Commenting, Hosted):
    """Stands in for the player. Call `load` first. Its processes are kept until `close`.

    processes: how many it may have, for games that are played at the same time
    log: the file for what it prints
    """

    batch_size = None
    thread_safe = True
    has_moved = True  # in its trial

    def __init__(
        self, recipe: Recipe, game: str, limits: Limits, processes: int, log: Path | None
    ) -> None:
        self._recipe, self._game, self._processes, self._log = recipe, game, processes, log
        self._move_time, self._memory = limits.move_time or USUAL_MOVE_TIME, limits.memory
        self._name, self._fingerprint, self._warms_up = "The player", "", False
        self.can_be_remade = recipe.is_ours
        self._warnings_given: set[str] = set()
        self.opened, self.threads = {}, 1
        self._idle: list[PlayerProcess] = []
        self._free = threading.Semaphore(processes)

    def __str__(self) -> str:
        return self._name

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_idle": [], "_free": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _free=threading.Semaphore(state["_processes"]))

    def fingerprint(self) -> str:
        return self._fingerprint

    def close(self) -> None:
        with contextlib.suppress(IndexError):  # Another thread may take the last one.
            while True:
                self._idle.pop().close()

    def load(self) -> None:
        """Start its first process, and learn its name; or raise LoadError."""
        with self._process() as process:
            try:
                traits = process.load(self._recipe)
            except Forfeit as fault:
                raise LoadError(printable(fault)) from None
            self._name, self._fingerprint = traits.name, traits.fingerprint
            self.repeatable, self.needs_empty_board = traits.repeatable, traits.needs_empty_board
            self.threads, self.contents = traits.threads, Contents(*traits.contents)
            self._recipe = self._recipe._replace(tells_contents=False)
            self._warms_up = self._gains_by_warming_up(process)

    def _trial_move(self, process: PlayerProcess, limit: float) -> Answer:
        """A move that counts for nothing. A first one may import, compile or load weights."""
        start, seeds = PositionBatch.start(self._game, 1), np.zeros(1, np.uint64)
        (answer,) = process.answers(start, seeds, limit)
        self._note_memory(answer)
        return answer

    def _note_memory(self, answer: Answer) -> None:
        if answer.memory:  # A process shares its globals with no other.
            self.memory = Memory(printable(answer.memory))

    def _gains_by_warming_up(self, process: PlayerProcess) -> bool:
        """Not if it hangs, or if its second move is slow too: that would only delay restarts."""
        try:
            seconds = self._trial_move(process, TIME_TO_START + self._move_time).seconds
            if seconds > self._move_time:
                seconds = self._trial_move(process, self._move_time).seconds
        except Forfeit:
            self.seconds_per_move = self._move_time / 10
            return False
        self.seconds_per_move = seconds
        return seconds <= self._move_time

    def _restart(self, process: PlayerProcess) -> None:
        try:
            process.load(self._recipe)
            if self._warms_up:
                with contextlib.suppress(Forfeit):
                    self._trial_move(process, TIME_TO_START + self._move_time)
            if not process.is_loaded:
                process.load(self._recipe)
        except Forfeit as fault:
            raise Forfeit(f"could not restart: {fault}") from None

    @contextlib.contextmanager
    def _process(self) -> Iterator[PlayerProcess]:
        """One that no other thread is using."""
        while not self._free.acquire(timeout=0.1):
            raise_if_cancelled()
        try:
            process = self._idle.pop()
        except IndexError:
            process = PlayerProcess(self._game, self._memory, self._log, self._warn, self.opened)
        try:
            yield process
            self._idle.append(process)
        except BaseException:
            process.close()
            raise
        finally:
            self._free.release()

    def _warn(self, text: str) -> None:
        if text not in self._warnings_given and len(self._warnings_given) < _MOST_WARNINGS:
            self._warnings_given.add(text)
            warnings.warn(printable(text), stacklevel=1)

    @contextlib.contextmanager
    def for_one_game(self, game: OneGame) -> Iterator[BatchAgent]:
        with self._process() as process:
            yield _InOneGame(self, process)

    def choices(self, positions: PositionBatch, seeds: np.ndarray) -> Choices:
        if not self.memory:
            with off_the_clock(), self._process() as process:
                answers = self.answers(process, positions, check_turns(positions, seeds))
        if self.memory:
            raise self.refusal()
        return self.choices_from(answers)

    def answers(
        self,
        process: PlayerProcess,
        positions: PositionBatch,
        seeds: np.ndarray,
        is_new: bool = False,
    ) -> list[Answer]:
        """`is_new` says that these positions begin a game."""
        answers: list[Answer] = []
        while (done := len(answers)) < len(positions):
            try:
                if not process.is_loaded:
                    self._restart(process)
                if is_new:
                    process.new_game()
                rest = (positions[done:], seeds[done:]) if done else (positions, seeds)
                for answer in process.answers(*rest, self._move_time):
                    answers.append(answer)
                    self._note_memory(answer)
            except Forfeit as fault:
                answers.append(
                    Answer(NO_ACTION, str(fault), fault.seconds, comment=fault.traceback)
                )
        return answers

    def choices_from(self, answers: list[Answer]) -> Choices:
        charge(seconds := sum(answer.seconds for answer in answers))
        self.seconds_per_move += 0.1 * (seconds / len(answers) - self.seconds_per_move)
        replies = [
            Reply(
                NO_ACTION if each.fault else each.action,
                printable(each.fault),
                printable(each.comment),
                each.retries,
            )
            for each in answers
        ]
        has_notes = any(reply.comment or reply.retries for reply in replies)
        return choices_of(replies)._replace(replies=replies if has_notes else ())


class _InOneGame(Commenting):
    """Holds one of an isolated player's processes for a whole game."""

    thread_safe = True

    def __init__(self, agent: IsolatedAgent, process: PlayerProcess) -> None:
        self._agent, self._process, self._is_new = agent, process, True

    def __str__(self) -> str:
        return str(self._agent)

    def choices(self, positions: PositionBatch, seeds: np.ndarray) -> Choices:
        is_new, self._is_new = self._is_new, False
        with off_the_clock():
            answers = self._agent.answers(self._process, positions, seeds, is_new)
        return self._agent.choices_from(answers)
