"""A Python player in a process of its own, on a clock, whose failures are forfeits."""

import contextlib
import threading
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from baselines.contests.host import Recipe
from baselines.contests.player_process import PlayerProcess
from baselines.engines.agent import TIME_TO_START
from baselines.engines.limits import Forfeit, Limits, Timeout, off_the_clock
from baselines.storage.contents import Contents
from baselines.storage.identity import Hosted
from uttt_env.agents.asking import Commenting
from uttt_env.agents.base import NO_ACTION, BatchAgent, Choices, Reply, check_turns, choices_of
from uttt_env.agents.hand_written import MayRemember, OneGame
from uttt_env.agents.watch import Memory
from uttt_env.games.position_batch import PositionBatch
from uttt_env.render.plain_text import printable
from uttt_env.threads import raise_if_cancelled

USUAL_MOVE_TIME = 10.0  # seconds, so that an endless loop ends even if no clock was asked for
_WARNINGS = 3  # the most that are passed on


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
        self._warned: set[str] = set()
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

    def load(self) -> str:
        """Start its first process, and learn its name. If that fails, return the reason."""
        with self._process() as process:
            try:
                traits = process.load(self._recipe)
            except Forfeit as fault:
                return printable(fault) or "it gave no reason"
            self._name, self._fingerprint = traits.name, traits.fingerprint
            self.repeatable, self.needs_empty_board = traits.repeatable, traits.needs_empty_board
            self.threads, self.contents = traits.threads, Contents(*traits.contents)
            self._recipe = self._recipe._replace(tells_contents=False)
            self._warms_up = self._gains_by_warming_up(process)
        return ""

    def _hear(self, message: Any) -> None:
        match message:
            case ["remembers", place]:  # A process shares its globals with no other.
                self.memory = Memory(printable(place))
            case ["opened", path, is_written]:
                self.opened[path] = is_written or self.opened.get(path, False)
            case ["warning", text] if text not in self._warned and len(self._warned) < _WARNINGS:
                self._warned.add(text)
                warnings.warn(printable(text), stacklevel=1)

    def _trial_move(self, process: PlayerProcess, extra_time: float) -> float:
        """The seconds of a move that counts for nothing. A first one may import or load weights."""
        start, seeds = PositionBatch.start(self._game, 1), np.zeros(1, np.uint64)
        return next(process.replies(start, seeds, self._move_time + extra_time)).seconds

    def _gains_by_warming_up(self, process: PlayerProcess) -> bool:
        """Not if it hangs, or if its second move is slow too: that would only delay restarts."""
        try:
            seconds = self._trial_move(process, TIME_TO_START)
            if seconds > self._move_time:
                seconds = self._trial_move(process, 0)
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
                    self._trial_move(process, TIME_TO_START)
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
            process = PlayerProcess(self._game, self._memory, self._log, self._hear)
        try:
            yield process
            self._idle.append(process)
        except BaseException:
            process.close()
            raise
        finally:
            self._free.release()

    @contextlib.contextmanager
    def for_one_game(self, game: OneGame) -> Iterator[BatchAgent]:
        with self._process() as process:
            yield _InOneGame(self, process)

    def choices(self, positions: PositionBatch, seeds: np.ndarray) -> Choices:
        if not self.memory:
            with off_the_clock(), self._process() as process:
                choices = self.ask(process, positions, check_turns(positions, seeds))
        if self.memory:
            raise self.refusal()
        return choices

    def ask(
        self,
        process: PlayerProcess,
        positions: PositionBatch,
        seeds: np.ndarray,
        is_new: bool = False,
    ) -> Choices:
        """Each reply states its own thinking time. `is_new` says that a game begins."""
        replies: list[Reply] = []
        while (done := len(replies)) < len(positions):
            try:
                if not process.is_loaded:
                    self._restart(process)
                if is_new:
                    process.new_game()
                rest = (positions[done:], seeds[done:]) if done else (positions, seeds)
                for reply in process.replies(*rest, self._move_time):
                    replies.append(_fit_to_record(reply))
            except Forfeit as fault:
                place = process.last_seen if isinstance(fault, Timeout) else ""
                replies.append(
                    _fit_to_record(Reply(NO_ACTION, str(fault), place, 0, fault.seconds))
                )
        seconds = sum(reply.seconds for reply in replies) / len(replies)
        self.seconds_per_move += 0.1 * (seconds - self.seconds_per_move)
        return choices_of(replies)


def _fit_to_record(reply: Reply) -> Reply:
    action = NO_ACTION if reply.fault else reply.action
    return reply._replace(
        action=action, fault=printable(reply.fault), comment=printable(reply.comment)
    )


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
            return self._agent.ask(self._process, positions, seeds, is_new)
