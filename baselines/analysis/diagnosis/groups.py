"""Groups of positions: the user's own, the game's kinds, phases, seats and halves of the board."""

import functools
import math
from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from baselines.games import profile_of
from baselines.games.profile import PositionTest
from uttt_env.agents.asking import FAILURES
from uttt_env.agents.base import NO_ACTION, as_array
from uttt_env.agents.scores import probe_positions
from uttt_env.errors import InputError, shown
from uttt_env.games.description import EMPTY, Game
from uttt_env.games.position_batch import PositionBatch, arrays_of, game_of
from uttt_env.threads import on_main_thread

ALL_MOVES = "all moves"
PHASES = ("opening", "middlegame", "endgame")
SEATS = ("first seat", "second seat")
_EDGES = ("left", "right", "top", "bottom")
_BY_BEST_MOVE = {f"{edge} half": edge for edge in _EDGES}
_BY_LAST_MOVE = {f"replies to the {edge} half": edge for edge in _EDGES}
# A repair of half of all moves gains much even where nothing is amiss. So each of these is compared
# with its opposite, and not with the phases and kinds.
HALVES = (*SEATS, *_BY_BEST_MOVE, *_BY_LAST_MOVE)
_LONGEST_PHASE = 20  # pieces placed
_MOST_GROUPS = 100  # of the user's


class Group(NamedTuple):
    """Some positions, as the player to move sees them."""

    meaning: str  # completes "Work on ...", for a reader who does not know its name
    # From the positions and their best moves, a bool for each.
    test: Callable[[PositionBatch, np.ndarray], np.ndarray]
    reads_best_moves: bool = False  # If not, it may be given NO_ACTION for them.


def phase_length(game: Game) -> int:
    """How many pieces are placed in the opening, and in the middlegame."""
    return min(_LONGEST_PHASE, math.ceil((game.cells(game.start) == EMPTY).sum() / len(PHASES)))


def _in_phase(number: int, positions: PositionBatch, _: np.ndarray) -> np.ndarray:
    game = game_of(positions)
    placed = (game.cells(game.start) == EMPTY).sum() - (positions.cells() == EMPTY).sum(axis=(1, 2))
    return np.minimum(placed // phase_length(game), len(PHASES) - 1) == number


def _in_seat(seat: int, positions: PositionBatch, _: np.ndarray) -> np.ndarray:
    return positions.to_move == seat


def _move_in_half(edge: str, positions: PositionBatch, actions: np.ndarray) -> np.ndarray:
    side = game_of(positions).side
    rows, columns = np.divmod(actions, side)
    lines, middle = columns if edge in ("left", "right") else rows, (side - 1) / 2
    is_cell = (actions != NO_ACTION) & (rows < side)
    return is_cell & (lines < middle if edge in ("left", "top") else lines > middle)


def _last_move_in_half(edge: str, positions: PositionBatch, _: np.ndarray) -> np.ndarray:
    _, _, moves, plies = arrays_of(positions)
    last_moves = moves[np.arange(len(plies)), plies.astype(int) - 1].astype(int)
    return _move_in_half(edge, positions, np.where(plies > 0, last_moves, NO_ACTION))


def _of_kind(test: PositionTest, positions: PositionBatch, _: np.ndarray) -> np.ndarray:
    return test(positions)


def _of_users_kind(
    name: str, test: PositionTest, positions: PositionBatch, _: np.ndarray
) -> np.ndarray:
    def call() -> np.ndarray:
        """The function gets a batch of its own, and may reuse the array that it returns."""
        try:
            answer = test(positions[:])
        except FAILURES as error:
            problem = f"{type(error).__name__}: {error}"
            raise InputError(f"The group {shown(name)} failed with {problem}") from error
        array = as_array(answer)
        are_bools = array.dtype.kind in "biu" and np.isin(array, (0, 1)).all()
        if array.shape != (len(positions),) or not are_bools:
            raise InputError(
                f"The group {shown(name)} must return a bool for each of {len(positions)} "
                f"positions, not {array.dtype} of shape {array.shape}: {shown(answer)}."
            )
        return array.astype(bool, copy=True)

    return on_main_thread(call)


def _users_groups(game: Game, tests: object, taken: set[str]) -> dict[str, Group]:
    """Each is tried on a few positions, so that a mistake in it shows before any game is played."""
    if not isinstance(tests, Mapping) or not all(map(callable, tests.values())):
        raise InputError(f"groups must be a dict of names and functions, not {shown(tests)}.")
    if len(tests) > _MOST_GROUPS:
        raise InputError(f"There may be up to {_MOST_GROUPS} groups, not {len(tests):,}.")
    groups, probes = {}, probe_positions(game.name)
    for name, test in tests.items():
        if not isinstance(name, str) or not name.strip():
            raise InputError(f"A group's name must be some text, not {shown(name)}.")
        if name in taken:
            raise InputError(f"A diagnosis has its own {shown(name)}: give the group another name.")
        groups[name] = Group(f'your group "{name}"', functools.partial(_of_users_kind, name, test))
        groups[name].test(probes, np.full(len(probes), NO_ACTION))
    return groups


def find_groups(game: Game, users: object, taken: set[str]) -> dict[str, Group]:
    """The user's come first, and replace any of the same name.

    taken: the names that no group may have
    """
    partial, groups, length = functools.partial, {}, phase_length(game)
    pieces = (f"the first {length}", f"the second {length}", f"after {2 * length}")
    for number, name in enumerate(PHASES):
        meaning = f"the {name} ({pieces[number]} pieces placed)"
        groups[name] = Group(meaning, partial(_in_phase, number))
    for name, kind in profile_of(game).kinds.items():
        groups[name] = Group(
            f"positions with {name} ({kind.meaning})", partial(_of_kind, kind.test)
        )
    for seat, name in enumerate(SEATS):
        meaning = f"the {name} (its games as {game.player_names[seat]})"
        groups[name] = Group(meaning, partial(_in_seat, seat))
    for name, edge in _BY_BEST_MOVE.items():
        meaning = f"the {name} of the board (positions whose best move lies there)"
        groups[name] = Group(meaning, partial(_move_in_half, edge), reads_best_moves=True)
    for name, edge in _BY_LAST_MOVE.items():
        meaning = f"its {name} of the board (the opponent has just moved there)"
        groups[name] = Group(meaning, partial(_last_move_in_half, edge))
    own = _users_groups(game, {} if users is None else users, taken)
    return own | {name: group for name, group in groups.items() if name not in own}
