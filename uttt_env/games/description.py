"""What the package knows of a game beyond its compiled rules, and the registry of games."""

import abc
import functools
import re
from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple

import numba
import numpy as np

from uttt_env.errors import check_choice
from uttt_env.kernels import states as kernels
from uttt_env.kernels.game import Rules

EMPTY = -1
DRAWN_BLOCK = 2
SYMMETRY_COUNT = 8


class Board(NamedTuple):
    """A state in plain terms."""

    owners: np.ndarray  # (cells,) int8 in action order: 0, 1 or EMPTY
    to_move: int
    focus: int | None = None  # a cell that marks where play is confined; symmetries move it too


class FileHabits(NamedTuple):
    """How other programs' files hold a game. The defaults suit a game that only we write."""

    # A file that names no game is tried as each game that has a rank, the lowest first. A new
    # game must have none, or files that users already keep could change their meaning.
    guess_rank: int | None = None
    board_clue: str | None = None  # a regex for a line's start that shows it to be such a board
    board_pattern: str | None = None  # a regex for a board string; by default it runs to a `;`
    board_terminator: str = ""  # what follows each board in a file of positions
    row_col_twin: str | None = None  # a game with the same moves, whose `row col` pairs look alike
    pgn_aliases: tuple[str, ...] = ()  # other names for the game in the tag `Variant`
    pgn_variants: tuple[str, ...] = ()  # values of that tag that leave the rules as they are


class Game(abc.ABC):
    """A game on a square board. States are rows of a (count, words) uint64 array."""

    rules: Rules
    side: int  # cells along an edge
    block: int  # cells along an edge of a block that can be won, or `side` if there are none
    max_plies: int
    pieces: Literal["marks", "discs"]
    player_names: tuple[str, str]
    plane_names: tuple[str, ...]
    rules_text = ""  # the rules in a few sentences, for a prompt or an exported page
    pass_action: int | None = None
    opening_plies = 4  # enough random plies for thousands of different openings
    habits = FileHabits()

    def __init__(self, name: str) -> None:
        self.name = name
        self.pettingzoo_id = f"uttt_env/{name}-v0"
        self.gymnasium_id = f"uttt_env/{''.join(map(str.capitalize, name.split('-')))}-v0"
        self.action_count = self.rules.action_count
        self.observation_shape = (self.side, self.side, self.rules.plane_count)
        # In a packed state, the words follow a length and the legal actions, at a multiple of 8.
        self._words_offset = self.action_count // 8 * 8 + 8
        self._words_shape = (1, len(self.rules.blank))

    def __reduce__(self) -> Any:
        return find_game, (self.name,)

    @abc.abstractmethod
    def start_board(self) -> Board: ...

    @abc.abstractmethod
    def set_up(self, board: Board, out: np.ndarray) -> None:
        """Write the state for a possible board."""

    def parse(self, text: str) -> Board:
        """Read a board string, or raise NotationError. A game has either this or `parse_all`."""
        raise NotImplementedError

    @abc.abstractmethod
    def format(self, words: np.ndarray) -> str:
        """Write a board string."""

    def parse_all(self, texts: Sequence[str]) -> np.ndarray:
        """The states of many board strings, or NotationError."""
        return self.encode_all([self.parse(text) for text in texts])

    def block_owners(self, states: np.ndarray) -> np.ndarray:
        """(count, blocks) int8: EMPTY while a block is open, its winner, or DRAWN_BLOCK."""
        return np.full((len(states), 1), EMPTY, np.int8)

    def forced_block(self, words: np.ndarray) -> int | None:
        """The block that play is confined to, if any."""
        return None

    def cells(self, states: np.ndarray) -> np.ndarray:
        """(count, side, side) int8: each cell's owner, or EMPTY."""
        planes = self.observations(states)
        return self.owners(states, mine=planes[..., 0], theirs=planes[..., 1])

    def owners(self, states: np.ndarray, mine: np.ndarray, theirs: np.ndarray) -> np.ndarray:
        """Player numbers or EMPTY, from int8 planes that are seen from each mover's side."""
        movers = self.describe(states)[1].astype(np.int8).reshape(-1, *[1] * (mine.ndim - 1))
        return mine * (1 + movers) + theirs * (2 - movers) + EMPTY

    def counts(self, states: np.ndarray) -> np.ndarray:
        """(count, 2): the blocks that players 0 and 1 have won; or, with no blocks, their cells."""
        if self.block < self.side:
            owners = self.block_owners(states)
        else:
            owners = self.cells(states).reshape(len(states), self.side**2)
        return np.stack([(owners == player).sum(axis=1) for player in (0, 1)], axis=1)

    def tally(self, words: np.ndarray) -> str:
        """The running score, for drawings."""
        return ""

    def encode(self, board: Board) -> np.ndarray:
        return self.encode_all([board])

    def encode_all(self, boards: Sequence[Board]) -> np.ndarray:
        states = np.zeros((len(boards), len(self.rules.blank)), np.uint64)
        for board, words in zip(boards, states[:, None], strict=True):
            self.set_up(board, words)
        return states

    def decode(self, words: np.ndarray) -> Board:
        return Board(self.cells(words).ravel(), to_move=int(self.describe(words)[1][0]))

    def pack(self, words: np.ndarray) -> tuple[bytearray, int]:
        """A state with its legal actions (see `kernels.play_packed`), and its status."""
        packed = bytearray(self._words_offset) + words.tobytes()
        return packed, self.play_packed(packed, kernels.NO_ACTION)

    def unpack(self, packed: bytearray) -> np.ndarray:
        """A view of a packed state's words."""
        return np.ndarray(self._words_shape, np.uint64, packed, self._words_offset)

    @functools.cached_property
    def play_packed(self) -> Callable[[bytearray, int], int]:
        """The compiled kernel itself. Numba's check of the arguments' types would cost three times
        as much as the call, so it is left out: pass only a packed state and an int."""
        signature = numba.typeof(bytearray()), numba.int64
        return kernels.play_packed[self.rules].compile(signature)

    @functools.cached_property
    def start(self) -> np.ndarray:
        """The initial state. Copy it before playing on it."""
        return self.encode(self.start_board())

    @functools.cached_property
    def action_names(self) -> list[str]:
        cells = np.ndindex(self.side, self.side)
        names = [f"{chr(ord('a') + column)}{row + 1}" for row, column in cells]
        return names if self.pass_action is None else [*names, "pass"]

    @functools.cached_property
    def actions_by_name(self) -> dict[str, int]:
        return {name: action for action, name in enumerate(self.action_names)}

    @functools.cached_property
    def symmetries(self) -> np.ndarray:
        """(8, actions): the image of each action. Number k mirrors left and right if k >= 4, and
        then makes k % 4 quarter turns anticlockwise."""
        images = np.tile(np.arange(self.action_count), (SYMMETRY_COUNT, 1))
        grid = np.arange(self.side**2).reshape(self.side, self.side)
        for k, image in enumerate(images):
            image[np.rot90(grid[:, ::-1] if k >= 4 else grid, k).ravel()] = grid.ravel()
        return images

    @functools.cached_property
    def inverse_symmetries(self) -> np.ndarray:
        """(8, actions): the action that each action is the image of."""
        return np.argsort(self.symmetries, axis=1)

    def describe(self, states: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each state's status (see `kernels.states`) and player to move."""
        statuses, movers = np.empty((2, len(states)), np.int64)
        kernels.describe[self.rules](states, statuses, movers)
        return statuses, movers

    def observations(self, states: np.ndarray, from_other_seat: bool = False) -> np.ndarray:
        out = np.empty((len(states), *self.observation_shape), np.int8)
        kernels.observe[self.rules](states, from_other_seat, out)
        return out

    def masks(self, states: np.ndarray) -> np.ndarray:
        out = np.empty((len(states), self.action_count), np.int8)
        kernels.mask[self.rules](states, out)
        return out

    def play(self, states: np.ndarray, rows: np.ndarray, actions: np.ndarray) -> np.ndarray:
        """Play one action in each of `rows`, in place, and return their statuses."""
        statuses = np.empty(len(rows), np.int64)
        kernels.play_rows[self.rules](states, rows, actions, statuses)
        return statuses


GAMES: dict[str, Game] = {}
_listeners: list[Callable[[Game], None]] = []


def register_game(game: Game) -> None:
    GAMES[game.name] = game
    for listener in _listeners:
        listener(game)


def for_every_game(listener: Callable[[Game], None]) -> None:
    """Call a function with each game that is registered, now or later."""
    _listeners.append(listener)
    for game in GAMES.values():
        listener(game)


def guessed_games() -> list[Game]:
    """The games that a file may hold without naming them, the likeliest first."""
    ranked = (game for game in GAMES.values() if game.habits.guess_rank is not None)
    return sorted(ranked, key=lambda game: game.habits.guess_rank or 0)


def game_of_board(text: str) -> str:
    """The game whose board a text seems to start with, in a file that names none; or nothing."""
    for game in GAMES.values():
        if game.habits.board_clue and re.match(game.habits.board_clue, text):
            return game.name
    return ""


def find_game(name: str) -> Game:
    return GAMES[check_choice("game", name, GAMES)]


def winner_of(status: int) -> int | None:
    return int(status) - kernels.FINISHED if kernels.FINISHED <= status < kernels.DRAWN else None
