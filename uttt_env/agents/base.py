"""The two base classes of agents: one position at a time, and many at once."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, SupportsIndex

import numpy as np
from numpy.typing import ArrayLike

from uttt_env.errors import IllegalMoveError, InputError, check_seed, shown
from uttt_env.games.position import Position, check_playable
from uttt_env.games.position_batch import PositionBatch

NO_ACTION = -1


class AgentError(RuntimeError):
    """An agent raised an exception. The message names the position; `__cause__` is the original."""


class Origin(NamedTuple):
    """Where an agent came from, if that is a user's own file."""

    rebuild: Callable[[], "Agent"]  # how another process makes it, where its pickle would not load
    name: str  # for an agent that does not name itself
    # How a game gets a fresh one. Given True, the file is run again, for fresh globals.
    remake: Callable[[bool], "Agent"] | None = None


class Agent:
    """A player. Subclass it and define `act`.

    One that keeps anything between moves sees one game at a time, from start to end. Given as a
    class, a spec or a file, it is made afresh for each game. A match calls `act` on the thread that
    started the match, and calls no other method but `str`.
    """

    # Python mangles this name, so that no attribute of a subclass can clash with it.
    __origin: Origin | None = None

    def act(self, position: Position, seed: int = 0) -> int | str:
        """The action to play, or its name. For random choices use `seed`, so that games repeat."""
        raise NotImplementedError(f"{type(self).__name__} must define act(position, seed).")

    def __str__(self) -> str:
        """The name in results and logs."""
        if type(self).__repr__ not in (object.__repr__, BatchAgent.__repr__):
            return repr(self)
        return self.__origin.name if self.__origin else type(self).__name__

    def __reduce_ex__(self, protocol: SupportsIndex) -> Any:
        return (self.__origin.rebuild, ()) if self.__origin else super().__reduce_ex__(protocol)


def set_origin(agent: Agent, origin: Origin) -> None:
    object.__setattr__(agent, "_Agent__origin", origin)


def origin_of(agent: Agent) -> Origin | None:
    return getattr(agent, "_Agent__origin", None)


class BatchAgent(Agent):
    """A player that moves in many games at once. Subclass it and define `act_batch`.

    The attributes and the other methods are optional.
    """

    batch_size: int | None = 256
    """The preferred number of games at once. Matches and ratings fill batches of this size, and
    pass no larger ones. None means any number."""

    thread_safe: bool = False
    """Whether several threads may call `act_batch` at once. If not, a match calls it on the thread
    that started the match."""

    repeatable: bool = True
    """Whether the same position and seed always give the same move. A time limit prevents it."""

    seconds_per_move: float = 2e-5
    """A rough time for a move, used only to divide the games among the workers."""

    max_games: int | None = None
    """For an agent that holds something for each game under way, such as a process: the most
    games at once. Each group of games then gets a shallow copy of it, which is closed after."""

    needs_empty_board: bool = False
    """Whether it can play only games that start from the initial position."""

    def act_batch(self, positions: PositionBatch, seeds: np.ndarray) -> np.ndarray:
        """An action for each position, (B,). No game is over. `seeds` is (B,) uint64.

        A row's action should depend only on its own position and seed.
        """
        raise NotImplementedError(f"{type(self).__name__} must define act_batch(positions, seeds).")

    def check_game(self, game: str) -> None:
        """Raise `InputError` if it cannot play this game. It is called before any move."""

    def fingerprint(self) -> str:
        """Text that tells apart agents of the same name, such as a hash of their weights. A log or
        a data set that was begun with another fingerprint does not resume."""
        return ""

    def close(self) -> None:
        """Free what it holds. A match, a rating or an environment calls this when it has finished
        with the agent, which may later be asked to play again."""

    def act(self, position: Position, seed: int = 0) -> int:
        """`act_batch` for one position."""
        positions, seeds = one_turn(position, seed)
        self.check_game(position.game)
        choices = read_actions(self, self.act_batch(positions, seeds), 1)
        choices.check_legal(self, positions)
        return int(choices.actions[0])

    def __repr__(self) -> str:
        return f"<agent {self}>"


class Reply(NamedTuple):
    """One move, and how a slow agent came by it."""

    action: int
    fault: str = ""  # why the action is NO_ACTION, if it is
    comment: str = ""  # what it said
    retries: int = 0  # how often it had to be asked again
    seconds: float = 0.0


class Choices(NamedTuple):
    """An agent's answer for a batch. Actions may be illegal: whoever plays them checks."""

    actions: np.ndarray  # (count,) int64
    faults: Mapping[int, str]  # why some rows have NO_ACTION
    replies: Sequence[Reply] = ()  # one for each row, if there is anything to record

    def fault(self, row: int, positions: PositionBatch) -> str:
        """Why the action in `row`, which is not legal, forfeits."""
        if row in self.faults:
            return self.faults[row]
        action = int(self.actions[row])
        try:
            return f"illegal move {positions[row].action_name(action)}"
        except InputError:
            return f"illegal move {action}"

    def are_legal(self, positions: PositionBatch) -> np.ndarray:
        masks = positions.action_masks()
        return (masks & (self.actions[:, None] == np.arange(masks.shape[1]))).any(axis=1)

    def check_legal(self, agent: Agent, positions: PositionBatch) -> None:
        if not (is_legal := self.are_legal(positions)).all():
            row = int(is_legal.argmin())
            raise IllegalMoveError(
                f"{agent} forfeits in {positions[row]!r}: {self.fault(row, positions)}."
            )


def choices_of(replies: Sequence[Reply]) -> Choices:
    faults = {row: reply.fault for row, reply in enumerate(replies) if reply.fault}
    return Choices(np.array([reply.action for reply in replies], np.int64), faults, replies)


class ForfeitError(IllegalMoveError):
    """`act_batch` has no move for some rows. A match forfeits those games, and plays the rest."""

    agent: Agent
    choices: Choices


def actions_or_forfeit(agent: Agent, positions: PositionBatch, choices: Choices) -> np.ndarray:
    """What `act_batch` returns; or, if any row has a fault, what it raises."""
    for row, fault in choices.faults.items():
        error = ForfeitError(f"{agent} forfeits in {positions[row]!r}: {fault}.")
        error.agent, error.choices = agent, choices
        raise error
    return choices.actions


def as_array(answer: Any) -> np.ndarray:
    """An array from lists, arrays or torch tensors, which may have gradients or be on a GPU."""
    if hasattr(answer, "detach"):
        tensor = answer.detach().cpu()
        # NumPy has no bfloat16.
        return (
            tensor.float() if tensor.is_floating_point() and tensor.itemsize < 4 else tensor
        ).numpy()
    if isinstance(answer, list | tuple) and answer and hasattr(answer[0], "detach"):
        answer = [as_array(part) for part in answer]
    try:
        return np.asarray(answer)
    except ValueError:  # Its parts differ in shape.
        return np.array(None)


def read_actions(agent: Agent, answer: Any, count: int) -> Choices:
    """A copy of what `act_batch` returned, since the agent may use that array again.

    A number that is no action forfeits, and a wrong shape is an error.
    """
    array = as_array(answer)
    if array.shape != (count,) or array.dtype.kind not in "biuf":
        got = f"shape {array.shape}" if array.dtype.kind in "biuf" else shown(answer)
        raise InputError(
            f"{agent} returned {got} for {count} positions. Expected actions of shape ({count},)."
        )
    if array.dtype.kind != "f":
        return Choices(array.astype(np.int64), {})
    is_whole = (np.abs(array) < 2**31) & (array == np.round(array))
    faults = {
        row: f"returned {array[row]:g}, which is not an action"
        for row in np.flatnonzero(~is_whole).tolist()
    }
    return Choices(np.where(is_whole, array, NO_ACTION).astype(np.int64), faults)


def one_turn(position: Position, seed: int) -> tuple[PositionBatch, np.ndarray]:
    """The arguments of `act_batch` for those of `act`."""
    return PositionBatch([check_playable(position)]), np.array([check_seed(seed)], np.uint64)


def check_turns(positions: PositionBatch, seeds: ArrayLike) -> np.ndarray:
    """Refuse bad arguments of `act_batch`, and return the seeds as kernels take them."""
    if not isinstance(positions, PositionBatch):
        raise InputError(f"Expected a PositionBatch, not {shown(positions)}.")
    if (is_over := positions.is_over).any():
        raise InputError(
            f"The game is over in row {is_over.argmax()}: there is no move to make. "
            "Pass positions[~positions.is_over]."
        )
    if isinstance(seeds, list | tuple | range):  # NumPy would make floats of large integers.
        seeds = np.array([check_seed(seed) for seed in seeds], np.uint64)
    array = np.asarray(seeds)
    is_unsigned = array.dtype.kind == "u" or (array.dtype.kind == "i" and (array >= 0).all())
    if array.shape != (len(positions),) or not is_unsigned:
        raise InputError(
            f"seeds must be {len(positions)} whole numbers from 0 up, one for each position, "
            f"not {shown(seeds)}."
        )
    return np.require(array, np.uint64, ["C", "A", "W"])
