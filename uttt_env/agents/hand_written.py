"""Agents that define `act`, and so may keep things from one move to the next.

Such an agent is shown several games in turn only while its moves are seen to change nothing. Once
one does, `act_batch` raises `KeepsMemoryError`. A tool then either plays on through `for_one_game`,
or lets that error be its refusal.
"""

import contextlib
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from uttt_env.agents.asking import choose, for_some_games, join_choices
from uttt_env.agents.base import BatchAgent, Choices, Reply
from uttt_env.agents.watch import Memory
from uttt_env.errors import InputError
from uttt_env.games.position import Position
from uttt_env.games.position_batch import PositionBatch

_KEEP_NOTHING = (
    "Have act depend only on its arguments; or, if what it keeps never changes a move, make it a "
    "BatchAgent."
)


class Turn(NamedTuple):
    position: Position
    seed: int
    move: Reply


class KeepsMemoryError(InputError):
    """An agent that keeps something between moves was to be shown several games at once."""


class MayRemember(BatchAgent):
    """Stands in for an agent that defines `act`."""

    memory: Memory | None = None  # what it has been seen to keep
    can_be_remade = False  # whether each game can have a fresh one
    minds_chance = False  # whether a random generator of its own counts as memory
    has_moved = False
    # The turn in which it showed that it `needs_turns`. That game must go on before any other.
    first_turn: Turn | None = None

    @property
    def needs_turns(self) -> bool:
        """Whether it can have only one game under way."""
        return self.memory is not None and (self.memory.is_shared or not self.can_be_remade)

    def for_one_game(self, game: "OneGame") -> contextlib.AbstractContextManager[BatchAgent]:
        """The player for one game, which is to be asked for all its moves there, in order."""
        raise NotImplementedError

    def verify(self) -> None:
        """Raise `KeepsMemoryError` if the moves so far cannot be trusted."""

    def refusal(self, advice: str = _KEEP_NOTHING) -> KeepsMemoryError:
        place = self.memory.place if self.memory else ""
        return KeepsMemoryError(
            f"{self} keeps something between moves ({place}), so it cannot be in several games at "
            f"once. {advice}"
        )

    def needs_fresh_ones(self) -> KeepsMemoryError:
        """The refusal of a tool that could go on if each game had a player of its own."""
        if self.memory and self.memory.is_shared:
            return self.refusal("Keep that in the object's own attributes, and pass its class.")
        return self.refusal("Pass its class, so that each game gets a fresh one.")


class OneGame:
    """Stands for one game, in which both players may be the same object."""

    def __init__(self, is_alone: bool = True) -> None:
        self.is_alone = is_alone  # whether its players have no other game under way


def memory_of(agent: BatchAgent) -> Memory | None:
    """What bars an agent from being asked about any position. A random generator does not."""
    if not isinstance(agent, MayRemember):
        return None
    if agent.memory and agent.memory.is_chance:
        agent.memory, agent.minds_chance = None, False
    return agent.memory


def verify(agent: BatchAgent) -> None:
    if isinstance(agent, MayRemember):
        agent.verify()


def choose_afresh(agent: MayRemember, positions: PositionBatch, seeds: np.ndarray) -> Choices:
    """The moves of a fresh player in each position, as if a game began there."""
    if agent.needs_turns:
        raise agent.needs_fresh_ones() from None
    parts = []
    for row in range(len(positions)):
        with agent.for_one_game(OneGame(is_alone=False)) as player:
            parts.append(choose(player, positions[row : row + 1], seeds[row : row + 1]))
    return join_choices(parts)


@contextlib.contextmanager
def in_one_game(agent: BatchAgent, game: OneGame | None = None) -> Iterator[BatchAgent]:
    """Any agent as the player of one game."""
    if isinstance(agent, MayRemember) and not agent.max_games:
        with agent.for_one_game(game or OneGame()) as player:
            yield player
    else:
        with for_some_games(agent) as player:
            yield player
