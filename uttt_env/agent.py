"""The Agent base class, and how the package asks any agent for a batch of moves."""

import contextlib
import operator
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from types import MappingProxyType
from typing import Any, NamedTuple, SupportsIndex

import numpy as np

from uttt_env.errors import IllegalMoveError, check_seed, shown
from uttt_env.games.description import Game, find_game
from uttt_env.games.position import Position, check_playable, words_of
from uttt_env.threads import at_home

NO_ACTION = -1


class AgentError(RuntimeError):
    """An agent raised an exception. The message names the position; `__cause__` is the original."""


@dataclass(frozen=True)
class Turns:
    """Unfinished positions of one game, each waiting for a move."""

    game: Game
    states: np.ndarray  # (count, words) uint64
    seeds: np.ndarray  # (count,) uint64
    history: Callable[[int], Position] | None = None  # a row's position, with its moves

    @classmethod
    def of(cls, position: Position, seed: int) -> "Turns":
        seeds = np.array([check_seed(seed)], np.uint64)
        game = find_game(check_playable(position).game)
        return cls(game, words_of(position), seeds, lambda _: position)

    def __len__(self) -> int:
        return len(self.states)

    def position(self, row: int) -> Position:
        if self.history is not None:
            return self.history(row)
        return Position(self.game, self.states[row : row + 1].copy())

    def subset(self, rows: np.ndarray) -> "Turns":
        return Turns(
            self.game, self.states[rows], self.seeds[rows], lambda i: self.position(rows[i])
        )


class Choices(NamedTuple):
    """An answer to `Turns`. Actions may be illegal: whoever plays them checks."""

    actions: np.ndarray  # (count,) int64
    faults: Mapping[int, str] = MappingProxyType({})  # why some rows have NO_ACTION

    def fault(self, row: int, game: Game) -> str:
        """Why the action in `row`, which is not legal, forfeits."""
        action = int(self.actions[row])
        name = game.action_names[action] if 0 <= action < game.action_count else action
        return self.faults.get(row, f"illegal move {name}")


class Agent:
    """A player. Subclass it and define `act`.

    Several games may be under way at once, so `act` should depend only on its arguments. A match
    calls it on the thread that started the match.
    """

    def act(self, position: Position, seed: int = 0) -> int:
        """The action to play. The same position and seed give the same action."""
        raise NotImplementedError(f"{type(self).__name__} must define act(position, seed).")

    def __str__(self) -> str:
        """The name in results and logs."""
        return type(self).__name__ if type(self).__repr__ is object.__repr__ else repr(self)

    # The rest is the package's side of an agent, and may change.

    _batch_size = 16  # how many games it likes to play at once
    _one_game_at_a_time = False
    _needs_empty_board = False  # whether it cannot start from an opening

    # How another process makes this agent, where its pickle alone would not load there.
    _recipe: Callable[[], "Agent"] | None = None

    def __reduce_ex__(self, protocol: SupportsIndex) -> Any:
        return (self._recipe, ()) if self._recipe else super().__reduce_ex__(protocol)

    def _seconds_per_move(self) -> float:
        """A rough cost, used only to size and share out work."""
        return 1e-4

    def _check_game(self, game: Game) -> None:
        """Raise InputError if this agent cannot play the game."""

    def _fingerprint(self) -> str:
        """Tells apart agents with the same name, such as two versions of a model file."""
        return ""

    def _release(self) -> None:
        """Free what it holds between moves, such as outside processes."""

    def _seated(self) -> contextlib.AbstractContextManager["Agent"]:
        """The agent to use for a group of games, with what it holds freed afterwards."""
        return contextlib.nullcontext(self)

    def _choose(self, turns: Turns) -> Choices:
        return at_home(lambda: self._act_on_each(turns))

    def _act_on_each(self, turns: Turns) -> Choices:
        actions, faults = np.full(len(turns), NO_ACTION, np.int64), {}
        for row in range(len(turns)):
            with blaming(self, turns, row):
                answer = self.act(turns.position(row), seed=int(turns.seeds[row]))
            try:
                actions[row] = operator.index(answer)
            except (TypeError, OverflowError):
                faults[row] = f"returned {shown(answer)}, which is not an action"
        return Choices(actions, faults)


class BatchAgent(Agent):
    """An agent that defines `_choose` in place of `act`."""

    def __init_subclass__(cls) -> None:
        # A user's subclass of a built-in agent must be asked through the `act` that it defines.
        if cls.act is not BatchAgent.act and cls._choose is not Agent._choose:
            cls._choose_in_batch = cls._choose  # type: ignore[method-assign]
            cls._choose = Agent._choose  # type: ignore[method-assign]
            if "__str__" not in vars(cls):  # Its results must not pass for the baseline's.
                cls.__str__ = BatchAgent.__str__  # type: ignore[method-assign,assignment]

    def _choose_in_batch(self, turns: Turns) -> Choices:
        return self._choose(turns)

    def act(self, position: Position, seed: int = 0) -> int:
        turns = Turns.of(position, seed)
        self._check_game(turns.game)
        choices = self._choose_in_batch(turns)
        action = int(choices.actions[0])
        if not (0 <= action < turns.game.action_count and position.action_mask()[action]):
            raise IllegalMoveError(
                f"{self} forfeits in {position!r}: {choices.fault(0, turns.game)}."
            )
        return action

    def __repr__(self) -> str:
        return f"<agent {self}>"

    def __str__(self) -> str:
        return type(self).__name__


@contextlib.contextmanager
def blaming(agent: Agent, turns: Turns, row: int = 0) -> Iterator[None]:
    """Name the agent and the position if the code inside raises."""
    try:
        yield
    except Exception as error:
        problem = f"{type(error).__name__}: {error}"
        raise AgentError(f"{agent} failed in {turns.position(row)!r} with {problem}") from error
