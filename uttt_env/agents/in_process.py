"""Asking an agent that defines `act`, in this process, with a watch on what it keeps."""

import contextlib
import copy
import operator
import time
import weakref
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from uttt_env.agents.asking import FAILURES, failure_in
from uttt_env.agents.base import (
    NO_ACTION,
    Agent,
    BatchAgent,
    Choices,
    Reply,
    actions_or_forfeit,
    choices_of,
)
from uttt_env.agents.hand_written import MayRemember, OneGame, Turn
from uttt_env.agents.watch import Memory, Watch
from uttt_env.errors import InputError, check_integer, shown
from uttt_env.games.position import Position, origin_string
from uttt_env.games.position_batch import MAX_POSITIONS, PositionBatch

Remake = Callable[[bool], Agent]  # makes a fresh agent; given True, with fresh globals if it can
_SLOW_CHECK_SHARE = 0.03  # of the time
# The game that each object with a memory is in, by its id; or by its class's, if that shares it.
_games_under_way = weakref.WeakValueDictionary[int, OneGame]()


def read_move(answer: Any, position: Position) -> Reply:
    """What `act` returned: an action, or a move's name."""
    try:
        if isinstance(answer, str):
            return Reply(position.parse_action(answer))
        if abs(action := operator.index(answer)) < 2**63:
            return Reply(action)
    except (TypeError, InputError):
        pass
    return Reply(NO_ACTION, f"returned {shown(answer)}, which is not an action")


class HandWritten(MayRemember):
    """An agent in this process, with a watch on all that it can reach.

    It may be a subclass of a `BatchAgent` that overrides `act`, and so may play otherwise.
    """

    batch_size = None
    seconds_per_move = 1e-4

    def __init__(self, agent: Agent, remake: Remake | None = None) -> None:
        self.agent, self._remake, self.can_be_remade = agent, remake, remake is not None
        self._declared = declared = agent if isinstance(agent, BatchAgent) else BatchAgent()
        self.repeatable, self.needs_empty_board = declared.repeatable, declared.needs_empty_board
        self.max_games = declared.max_games  # One that states this keeps its games apart itself.
        self._watch: Watch | None = None
        self.doubt: Memory | None = None  # a slow change that may have been its own doing
        self._spare: list[Agent] = []  # a fresh one, if any is ready
        self._next_slow_check = 0.0
        self._is_thorough = False  # whether the slow part is compared in this call
        self._followed: tuple[Position, BatchAgent] | None = None  # the game that `act` is in

    def __str__(self) -> str:
        """A subclass's results must not pass for those of the `BatchAgent` that it changed."""
        agent = self.agent
        is_changed = agent is self._declared and _overrides(agent, "act", "__str__")
        return type(agent).__name__ if is_changed else str(agent)

    def __copy__(self) -> "HandWritten":
        return HandWritten(copy.copy(self.agent), self._remake)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_watch": None, "_followed": None, "_spare": [], "first_turn": None}

    def check_game(self, game: str) -> None:
        self._declared.check_game(game)

    def fingerprint(self) -> str:
        return self._declared.fingerprint()

    def close(self) -> None:
        self._followed = self._watch = self.doubt = None  # Its owner may change it from here on.
        self._declared.close()

    def watch(self) -> Watch:
        if self._watch is None:
            self._watch = Watch(self.agent)
            self.memory = self.memory or self._watch.hidden
        return self._watch

    def _slow_change(self) -> Memory | None:
        began = time.perf_counter()
        change, ended = self.watch().slow_change(), time.perf_counter()
        self._next_slow_check = ended + 2 * (ended - began) / _SLOW_CHECK_SHARE
        return change

    def begin_call(self) -> None:
        """Take in what others have changed since its last move, as a trainer does to weights."""
        is_new, watch = self._watch is None, self.watch()
        is_due = self.doubt is not None or time.perf_counter() >= self._next_slow_check
        self._is_thorough = watch.has_slow_part and is_due
        if is_new:
            return
        slow_change = self._slow_change() if self._is_thorough else None
        self.doubt = self.doubt or slow_change
        if slow_change or watch.quick_change():
            self._watch = Watch(self.agent)

    def own_change(self) -> Memory | None:
        """What the move that it has just made has changed."""
        if self.max_games:
            return None
        watch = self.watch()
        change = watch.quick_change()
        if self._is_thorough:
            slow_change = self._slow_change()
            change = slow_change if slow_change and slow_change.is_shared else change or slow_change
            self._is_thorough = self.doubt is not None
        return change or (watch.draw() if watch.generators and self.minds_chance else None)

    def act_batch(self, positions: PositionBatch, seeds: np.ndarray) -> np.ndarray:
        if self.memory is None:
            self.begin_call()
        if self.memory:
            raise self.refusal()
        self.has_moved = True
        # This loop must cost little beside the quickest agent, so most moves skip two calls.
        agent, watch = self.agent, self.watch()
        is_simple = not (self._is_thorough or watch.generators or self.max_games)
        own_change = watch.quick_change if is_simple else self.own_change
        actions: list[int] = []
        faults = {}
        for position, seed in zip(positions, seeds.tolist(), strict=True):
            try:
                action: Any = agent.act(position, seed=seed)
            except FAILURES as error:
                raise failure_in(self, repr(position), error) from error
            if change := own_change():
                self.note_memory(change)
                if self.needs_turns:
                    self.first_turn = Turn(position, seed, read_move(action, position))
                raise self.refusal()
            if type(action) is not int or not 0 <= action < 256:
                action, fault, *_ = read_move(action, position)
                if fault:
                    faults[len(actions)] = fault
            actions.append(action)
        return actions_or_forfeit(self, positions, Choices(np.array(actions, np.int64), faults))

    def verify(self) -> None:
        if self.memory is None and self._watch and self._watch.has_slow_part:
            self.doubt = self.doubt or self._slow_change()
        if self.doubt is None:
            return
        self.memory = self.memory or self.doubt
        if self.can_be_remade:
            raise self.refusal()
        raise InputError(
            f"{self} began to keep something between moves ({self.doubt.place}) while it was in "
            "several games. Pass its class, so that each game gets a fresh one."
        )

    def for_one_game(self, game: OneGame) -> contextlib.AbstractContextManager[BatchAgent]:
        self.minds_chance = True
        return contextlib.nullcontext(InOneGame(self, game))

    def note_memory(self, memory: Memory) -> None:
        """The next player is made at once, which tells its maker that the first is used."""
        self.memory = memory
        self._spare = [self._remake(memory.is_shared)] if self._remake else []

    def fresh(self) -> Agent:
        """The object to play a new game."""
        if self._remake is None or self.memory is None:
            return self.agent
        return self._spare.pop() if self._spare else self._remake(self.memory.is_shared)

    def act(self, position: Position, seed: int = 0) -> int:
        """For a caller with one game at a time. A position that does not follow begins another."""
        if self._followed is None or not _follows(position, self._followed[0]):
            self._followed = position, InOneGame(self, OneGame())
        last, player = self._followed
        if self.memory:  # Some protocols make a player's forced moves, which it must still see.
            for skipped in _forced_turns(last, position):
                player.act(skipped, seed)
        self._followed = position, player
        return player.act(position, seed)


class InOneGame(BatchAgent):
    """A hand-written agent as the player of one game."""

    batch_size = None

    def __init__(self, source: HandWritten, game: OneGame) -> None:
        self._source, self._game = source, game
        self._agent: Agent | None = None
        self._last: Turn | None = None
        self._key: int | None = None  # in `_games_under_way`

    def __str__(self) -> str:
        return str(self._source)

    def act_batch(self, positions: PositionBatch, seeds: np.ndarray) -> np.ndarray:
        moves = list(map(self.answer, positions, seeds.tolist()))
        return actions_or_forfeit(self, positions, choices_of(moves)._replace(replies=()))

    def answer(self, position: Position, seed: int) -> Reply:
        source = self._source
        if source.first_turn and _is_same_turn(source.first_turn, position, seed):
            self._last, source.first_turn, self._agent = source.first_turn, None, source.agent
            self._take_seat()
        if not (self._last and _is_same_turn(self._last, position, seed)):
            self._last = Turn(position, seed, self._new_move(position, seed))
        return self._last.move

    def _new_move(self, position: Position, seed: int) -> Reply:
        source = self._source
        if source.memory is None:
            source.begin_call()
        self._check_alone()
        is_unused = source.memory is None  # Until a move changes it, it is as good as a fresh one.
        agent = source.agent if is_unused else self._take_seat()
        try:
            move = read_move(agent.act(position, seed=seed), position)
        except FAILURES as error:
            raise failure_in(self, repr(position), error) from error
        if is_unused:
            change = source.own_change()
        else:
            is_first = self._last is None
            change = None if source.needs_turns else source.watch().shared_change(is_first)
        if change:
            source.note_memory(change)
            self._agent = agent
            self._take_seat()
        if not is_unused:
            self._check_alone()
        return move

    def _check_alone(self) -> None:
        if self._source.needs_turns and not self._game.is_alone:
            raise self._source.needs_fresh_ones()

    def _take_seat(self) -> Agent:
        """Its object for this game. Refuse if another game has used that since the last move."""
        source = self._source
        agent = self._agent = source.fresh() if self._agent is None else self._agent
        if source.memory and source.needs_turns and not source.memory.is_chance:
            key = id(type(agent) if source.memory.is_shared else agent)
            if self._key == key and _games_under_way.get(key) is not self._game:
                raise InputError(str(source.needs_fresh_ones()))  # No tool can go on from this.
            _games_under_way[key], self._key = self._game, key
        return agent


def _follows(position: Position, earlier: Position) -> bool:
    moves = earlier.moves
    is_same_start = origin_string(position) == origin_string(earlier)
    return is_same_start and position.moves[: len(moves)] == moves


def _forced_turns(earlier: Position, later: Position) -> Iterator[Position]:
    """The turns between these two at which the same player had only one move."""
    at = earlier
    for action in later.moves[len(earlier.moves) : -1]:
        at = at.play(action)
        if at.to_move == later.to_move and len(at.legal_actions()) == 1:
            yield at


def _is_same_turn(turn: Turn, position: Position, seed: int) -> bool:
    return turn.seed == seed and turn.position == position


def _overrides(agent: Agent, method: str, other: str) -> bool:
    """Whether the agent's class defines `method` in a later subclass than `other`."""
    nearest = next(vars(cls) for cls in type(agent).__mro__ if {method, other} & set(vars(cls)))
    return other not in nearest


def as_batch_agent(agent: Agent, remake: Remake | None = None) -> BatchAgent:
    """The agent as the package sees it. Any that defines `act` itself is asked through that."""
    if isinstance(agent, MayRemember):
        return agent
    if not isinstance(agent, BatchAgent) or _overrides(agent, "act", "act_batch"):
        return HandWritten(agent, remake)
    if agent.batch_size is not None:
        check_integer(f"The batch_size of {agent}", agent.batch_size, 1, MAX_POSITIONS)
    return agent
