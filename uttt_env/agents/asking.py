"""How the package asks any agent for moves, and names the position when one fails."""

import contextlib
import copy
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

import numpy as np

from uttt_env.agents.base import (
    Agent,
    AgentError,
    BatchAgent,
    Choices,
    ForfeitError,
    actions_or_forfeit,
    read_actions,
)
from uttt_env.errors import InputError
from uttt_env.games.position_batch import PositionBatch
from uttt_env.threads import on_main_thread

Answer = TypeVar("Answer")
# `sys.exit()` in an agent is a failure like any other. It must not end the program with status 0.
FAILURES = (Exception, SystemExit)


class Commenting(BatchAgent):
    """An agent whose moves may come with comments, which an array of actions cannot hold."""

    def choices(self, positions: PositionBatch, seeds: np.ndarray) -> Choices:
        raise NotImplementedError

    def act_batch(self, positions: PositionBatch, seeds: np.ndarray) -> np.ndarray:
        return actions_or_forfeit(self, positions, self.choices(positions, seeds))


def failure_in(agent: Agent, place: str, error: BaseException) -> AgentError:
    failure = AgentError(f"{agent} failed in {place} with {type(error).__name__}: {error}")
    failure.__cause__ = error
    return failure


def failure_among(
    agent: Agent, call: Callable[[slice], object], positions: PositionBatch, error: BaseException
) -> AgentError:
    """After `call` has failed on all rows of a batch, halve it to find the position at fault."""
    start, end = 0, len(positions)
    while end - start > 1:
        middle = (start + end) // 2
        for half in (slice(start, middle), slice(middle, end)):
            try:
                call(half)
            except FAILURES as narrower:
                start, end, error = half.start, half.stop, narrower
                break
        else:
            break
    place = repr(positions[start])
    if end - start > 1:
        place = f"a batch of {end - start} that starts with {place},"
    return failure_in(agent, place, error)


def call_agent(
    agent: BatchAgent,
    method: Callable[[PositionBatch, np.ndarray], Any],
    positions: PositionBatch,
    seeds: np.ndarray,
    copy_answer: Callable[[Any], Answer] = copy.copy,
) -> Answer:
    """Call one of an agent's batch methods, on a thread that suits the agent.

    The agent may write to its seeds, and may use its answer's arrays again. So the answer is copied
    at once, before another worker's call can come between.
    """

    def call_on(rows: slice) -> object:
        return method(positions[rows], seeds[rows].copy())

    def call() -> Answer:
        try:
            answer = method(positions, seeds.copy())
        except (InputError, AgentError, Warning):
            raise
        except FAILURES as error:
            failure = failure_among(agent, call_on, positions, error)
            raise failure from failure.__cause__
        return copy_answer(answer)

    return call() if agent.thread_safe else on_main_thread(call)


def choose_at_once(agent: BatchAgent, positions: PositionBatch, seeds: np.ndarray) -> Choices:
    """An agent's moves, from one call however many positions there are."""

    def read(answer: Any) -> Choices:
        return read_actions(agent, answer, len(positions))

    if isinstance(agent, Commenting):
        return call_agent(agent, agent.choices, positions, seeds)
    try:
        return call_agent(agent, agent.act_batch, positions, seeds, read)
    except ForfeitError as error:
        if error.agent is agent:
            return error.choices
        raise


def in_batches(
    agent: BatchAgent, positions: PositionBatch, seeds: np.ndarray
) -> Iterator[tuple[PositionBatch, np.ndarray]]:
    """The positions and their seeds, in parts no larger than the agent's `batch_size`."""
    size = agent.batch_size or len(positions)
    if len(positions) <= size:
        yield positions, seeds
        return
    for start in range(0, len(positions), size):
        yield positions[start : start + size], seeds[start : start + size]


def choose(agent: BatchAgent, positions: PositionBatch, seeds: np.ndarray) -> Choices:
    """An agent's moves, asked for in batches of the size that it likes."""
    return join_choices(
        [choose_at_once(agent, *part) for part in in_batches(agent, positions, seeds)]
    )


def join_choices(parts: list[Choices]) -> Choices:
    if len(parts) == 1:
        return parts[0]
    faults, done = dict[int, str](), 0
    for part in parts:
        faults |= {done + row: fault for row, fault in part.faults.items()}
        done += len(part.actions)
    return Choices(np.concatenate([part.actions for part in parts]), faults)


def for_some_games(agent: BatchAgent) -> contextlib.AbstractContextManager[BatchAgent]:
    """The agent to play a group of games. If that is a copy, it is closed after."""
    if agent.max_games is None:
        return contextlib.nullcontext(agent)
    return contextlib.closing(copy.copy(agent))


@contextlib.contextmanager
def closing_all(agents: Iterable[BatchAgent]) -> Iterator[None]:
    """Close each agent once on the way out, even if it is listed twice."""
    with contextlib.ExitStack() as stack:
        for agent in {id(agent): agent for agent in agents}.values():
            stack.callback(agent.close)
        yield
