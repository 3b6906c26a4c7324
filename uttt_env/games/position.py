"""Immutable positions: the checked face of the compiled rules."""

import dataclasses
from collections.abc import Iterable
from typing import Any

import numpy as np

from uttt_env.errors import InputError, NotationError, check_integer, check_seed, shown
from uttt_env.games import notation
from uttt_env.games.description import Board, Game, find_game, winner_of
from uttt_env.games.symmetry import check_symmetry
from uttt_env.kernels import states as kernels
from uttt_env.render import board_picture, text
from uttt_env.render.canvas import Canvas, Pictured
from uttt_env.render.view import View
from uttt_env.threads import share


class Position(Pictured):
    """A position in a game. Make one with `uttt_env.position`.

    Positions are immutable and hashable. Two are equal if their game and board string are, however
    they were reached.
    """

    __slots__ = ("_game", "_moves", "_origin", "_packed", "_status")

    def __init__(
        self,
        game: Game,
        words: np.ndarray,
        moves: tuple[int, ...] = (),
        origin: np.ndarray | None = None,
    ) -> None:
        self._game = game
        self._packed, self._status = game.pack(words)  # never written to
        self._moves = moves
        self._origin = words if origin is None else origin  # the state before `moves`

    @property
    def _words(self) -> np.ndarray:
        """(1, words) uint64: the state, as the kernels take it."""
        return self._game.unpack(self._packed)

    @property
    def game(self) -> str:
        """The game's name."""
        return self._game.name

    @property
    def to_move(self) -> int:
        """The player to move, 0 or 1. In a finished game, the player who did not move last."""
        return int(self._game.describe(self._words)[1][0]) if self.is_over else self._status

    @property
    def is_over(self) -> bool:
        """Whether the game has ended."""
        return self._status >= kernels.FINISHED

    @property
    def winner(self) -> int | None:
        """0 or 1; None for a draw or a game still going."""
        return winner_of(self._status)

    @property
    def moves(self) -> list[int]:
        """The actions that led here from the start, or from the board string that was given."""
        return list(self._moves)

    @property
    def forced_board(self) -> int | None:
        """In UTTT, the board that must be played in: 0 to 8, row by row. Otherwise None."""
        return None if self.is_over else self._game.forced_block(self._words)

    def cells(self) -> np.ndarray:
        """(side, side) int8: each cell's owner, 0 or 1, or -1 if it is empty."""
        return self._game.cells(self._words)[0]

    def counts(self) -> tuple[int, int]:
        """The discs, or the boards won, of players 0 and 1."""
        first, second = self._game.counts(self._words)[0].tolist()
        return first, second

    def boards(self) -> np.ndarray:
        """In UTTT, (3, 3) int8: each small board's winner, -1 if it is open, or 2 if drawn."""
        across = self._game.side // self._game.block
        if across == 1:
            raise InputError(f"{self.game} has no small boards: cells() gives its squares.")
        return self._game.block_owners(self._words).reshape(across, across)

    def legal_actions(self) -> list[int]:
        """The legal actions in order; empty once the game is over."""
        packed = self._packed
        return [*packed[1 : packed[0]]]

    def action_name(self, action: int) -> str:
        """An action's name, such as `e5` or `pass`."""
        return self._game.action_names[notation.parse_move(self._game, action)]

    def parse_action(self, name: str) -> int:
        """The action with this name, legal or not."""
        return notation.parse_move(self._game, name)

    def play(self, move: int | str) -> "Position":
        """The position after a move, given by name or as an action."""
        # Users' searches spend their time here, so a plain action is not parsed, and the new
        # position is filled in without `__init__`.
        game = self._game
        if type(move) is not int or not 0 <= move < game.action_count:
            move = notation.parse_move(game, move)
        after = object.__new__(Position)
        after._packed = packed = self._packed.copy()
        play_packed = game.play_packed
        after._status = status = play_packed(packed, move)
        if status == kernels.ILLEGAL:
            raise notation.illegal_move(game, self._words, move)
        after._game, after._origin = game, self._origin
        after._moves = self._moves + (move,)  # noqa: RUF005
        return after

    def playout(self, seed: int = 0) -> "Position":
        """The finished position after uniformly random moves."""
        game, actions = self._game, np.empty(self._game.max_plies, np.int64)
        count = kernels.random_playout[game.rules](
            self._words, np.uint64(check_seed(seed)), actions
        )
        return after_moves(game, self._origin, [*self._moves, *actions[:count].tolist()])

    def observation(self) -> np.ndarray:
        """The int8 planes, channels last, as the player to move sees them."""
        return self._game.observations(self._words)[0]

    def action_mask(self) -> np.ndarray:
        """An int8 array with 1 for each legal action."""
        return self._game.masks(self._words)[0]

    def board_string(self) -> str:
        """The position as text: OBF for Othello, uttt.ai's 93 digits for UTTT."""
        return self._game.format(self._words)

    def transformed(self, symmetry: int) -> "Position":
        """The position rotated or mirrored by one of the 8 symmetries; see `Symmetry`."""
        game, number = self._game, check_symmetry(symmetry)
        image, source = game.symmetries[number], game.inverse_symmetries[number]
        owners, to_move, focus = game.decode(self._origin)
        focus = None if focus is None else int(image[focus])
        origin = game.encode(Board(owners[source[: len(owners)]], to_move, focus))
        return after_moves(game, origin, image[self.moves])

    def perft(self, depth: int) -> int:
        """The number of move sequences of exactly `depth` plies from here."""
        if check_integer("depth", depth, 0, self._game.max_plies) == 0:
            return 1
        stack, untried = np.repeat(self._words, depth, axis=0), np.zeros((depth, 2), np.uint64)
        count, totals = kernels.perft[self._game.rules], []
        share(lambda _, stop: totals.append(count(stack, untried, stop)), 1, 10.0**depth / 1e8)
        return int(totals[0])

    def svg(self) -> str:
        """A drawing as an SVG document."""
        return self._picture().svg()

    def rgb(self) -> np.ndarray:
        """A drawing as a (height, width, 3) uint8 array."""
        return self._picture().rgb()

    def _picture(self) -> Canvas:
        return board_picture.draw(view_of(self))

    def __str__(self) -> str:
        return text.draw(view_of(self))

    def __repr__(self) -> str:
        if is_from_start(self):
            names = " ".join(self._game.action_names[action] for action in self._moves)
            return f"position({self.game!r}, moves={names!r})"
        return f"position({self.game!r}, board={self.board_string()!r})"

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Position):
            return NotImplemented
        return self._game is other._game and self._packed == other._packed

    def __hash__(self) -> int:
        return hash(bytes(self._packed))

    def __reduce__(self) -> Any:
        return position, (self.game, self._moves, origin_string(self))


def position(
    game: str = "uttt", moves: str | Iterable[int | str] = (), board: str | None = None
) -> Position:
    """The position after `moves`, from the start or from the board string `board`.

    `moves` is a list of actions or names, or text such as `"f5d6"` or `"1. F5 D6"`. A forced pass
    between two moves may be left out.
    """
    description = find_game(game)
    if board is not None and not isinstance(board, str):
        raise NotationError(f"board must be a string, not {shown(board)}.")
    origin = description.start if board is None else notation.parse_board(description, board)
    return after_moves(description, origin, notation.parse_moves(description, moves))


# The rest is for the package's own use.


def after_moves(game: Game, origin: np.ndarray, actions: Any) -> Position:
    words = origin.copy()
    played, _ = notation.replay(game, words, actions)
    return Position(game, words, tuple(played), origin)


def words_of(at: Position) -> np.ndarray:
    return at._words


def origin_of(at: Position) -> np.ndarray:
    return at._origin


def is_from_start(at: Position) -> bool:
    """Whether `at.moves` is a whole game from the initial position."""
    return at._origin is at._game.start or bool((at._origin == at._game.start).all())


def origin_string(at: Position) -> str | None:
    return None if is_from_start(at) else at._game.format(at._origin)


def check_playable(at: Any, game: Game | None = None) -> Position:
    """Refuse anything but an unfinished position, of `game` if one is given."""
    if not isinstance(at, Position):
        raise InputError(f"Expected a Position, from uttt_env.position(), not {shown(at)}.")
    if game is not None and at._game is not game:
        raise InputError(f"The position is from {at.game}, but the game here is {game.name}.")
    if at.is_over:
        raise InputError("The game is over in this position: there is no move to make.")
    return at


def view_of(at: Position, caption: str | None = None) -> View:
    game, words = at._game, at._words
    last = at._moves[-1] if at._moves else None
    legal, mover = at.legal_actions(), game.player_names[at.to_move]
    if at.is_over:
        state = "Draw" if at.winner is None else f"{game.player_names[at.winner]} wins"
    else:
        state = f"{mover} must pass" if legal == [game.pass_action] else f"{mover} to move"
    last_note = "" if last is None else f"last {game.action_names[last]}"
    return View(
        side=game.side,
        block=game.block,
        pieces=game.pieces,
        owners=game.decode(words).owners.tolist(),
        block_owners=game.block_owners(words)[0].tolist(),
        playable=[action for action in legal if action != game.pass_action],
        last=None if last == game.pass_action else last,
        caption=", ".join(filter(None, (caption or state, game.tally(words), last_note))),
    )


def stopped_view(at: Position, caption: str) -> View:
    """A game that ended here before the board decided it, so that no cell is playable."""
    return dataclasses.replace(view_of(at, caption), playable=[])


def forfeit_view(at: Position) -> View:
    """A game that the player to move has forfeited."""
    names = at._game.player_names
    return stopped_view(at, f"{names[1 - at.to_move]} wins by forfeit")
