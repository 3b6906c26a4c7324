"""Agents that wait for each move, as for a server, and whose every call may cost money."""

import contextlib
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, InvalidStateError, wait
from typing import Any

import numpy as np

from uttt_env.agents.asking import FAILURES, failure_in
from uttt_env.agents.base import BatchAgent, Reply, actions_or_forfeit, check_turns, choices_of
from uttt_env.errors import InputError, check_integer
from uttt_env.games.position import Position
from uttt_env.games.position_batch import PositionBatch
from uttt_env.threads import raise_if_cancelled

MAX_CONCURRENCY = 1000


class SlowAgent(BatchAgent):
    """Each move is asked for on a thread of its own, so that no game waits for another's."""

    batch_size = 4096  # So a match is not cut into groups that each wait for their last game.
    thread_safe = True
    repeatable = False  # So no call is spent on checking a log.
    seconds_per_move = 1.0

    def __init__(self, concurrency: int) -> None:
        self.concurrency = check_integer("concurrency", concurrency, 1, MAX_CONCURRENCY)
        self.free_games = threading.Semaphore(self.concurrency)  # shared by all game loops
        self._free_calls = threading.Semaphore(self.concurrency)
        # The replies in games that were broken off, by the game's seed and the position. A match
        # begins a game again if the opponent turns out to have a memory.
        self.spare: dict[tuple[int, Position], Future[Reply]] = {}
        self.failure: BaseException | None = None  # Once a match has one, it makes no more calls.

    def close(self) -> None:
        self.failure = None
        while self.spare:
            self.spare.popitem()[1].cancel()

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | dict.fromkeys(("free_games", "_free_calls", "spare", "failure"))

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        SlowAgent.__init__(self, self.concurrency)

    def reply(self, position: Position, is_abandoned: Callable[[], bool]) -> Reply:
        """Wait for one move. Make no further call once nobody wants it."""
        raise NotImplementedError

    def begin(self, position: Position) -> Future[Reply]:
        """Ask for a move, and return at once. Cancelling the future abandons the move."""
        future = Future[Reply]()

        def run() -> None:
            with self._free_calls, contextlib.suppress(InvalidStateError):
                try:
                    future.set_result(self.reply(position, future.cancelled))
                except BaseException as error:
                    if isinstance(error, FAILURES) and not isinstance(error, InputError):
                        error = failure_in(self, repr(position), error)
                    future.set_exception(error)

        # A call cannot be interrupted. On a daemon thread it does not keep the program from ending.
        threading.Thread(target=run, name="uttt-slow-agent", daemon=True).start()
        return future

    def act_batch(self, positions: PositionBatch, seeds: np.ndarray) -> np.ndarray:
        check_turns(positions, seeds)
        futures: list[Future[Reply]] = []
        try:
            for position in positions:
                _wait_until_at_most(self.concurrency - 1, futures)
                futures.append(self.begin(position))
            _wait_until_at_most(0, futures)
        finally:
            for future in futures:
                future.cancel()
        return actions_or_forfeit(self, positions, choices_of([each.result() for each in futures]))


def _wait_until_at_most(count: int, futures: Sequence[Future[Reply]]) -> None:
    """Return when no more than `count` are under way. Raise the error of any that has failed."""
    while (
        len(under_way := [each for each in futures if not (each.done() and each.result())]) > count
    ):
        raise_if_cancelled()
        wait(under_way, timeout=0.1, return_when=FIRST_COMPLETED)
