"""Moves and boards as people write them."""

import functools
import itertools
import operator
import re
from collections.abc import Iterable
from typing import Any

import numpy as np

from uttt_env.errors import IllegalMoveError, NotationError, shown
from uttt_env.games.description import Game
from uttt_env.kernels import states as kernels

MAX_MOVE_TEXT = 100_000  # characters
_PASS_NAMES = ("pass", "pa", "ps", "--")
_TOKEN = re.compile(
    r"(?P<move>[a-z][0-9]|pass|pa|ps|--)"
    r"|[\s,;'\"\[\]]+|-"  # separators
    r"|(?<![0-9])(?:[0-9]{1,2}\s?-\s?[0-9]{1,2}|1/2-1/2|\*)\s*\Z"  # a result at the end
    r"|(?<![0-9])[0-9]{1,3}(?:\s?[.):]+|(?=\s+[a-z]))"  # a move number
    r"|(?P<stray>.)",
    re.DOTALL,
)


def parse_board(game: Game, text: str) -> np.ndarray:
    """The state that a board string stands for."""
    return _remembered_state(game, text).copy()


@functools.lru_cache(maxsize=16)
def _remembered_state(game: Game, text: str) -> np.ndarray:
    """Reading a record, and each call of its `position`, asks for the same board again."""
    return game.parse_all([text])


def parse_move(game: Game, move: Any) -> int:
    """The action for a move's name or number. It may still be illegal."""
    if isinstance(move, str):
        name = move.strip().lower()
        action = game.actions_by_name.get("pass" if name in _PASS_NAMES else name)
        if action is None:
            last = game.action_names[game.side**2 - 1]
            raise NotationError(f"{shown(move)} is not a move in {game.name}: use a1 to {last}.")
        return action
    try:
        action = -1 if isinstance(move, bool) else operator.index(move)
    except TypeError:
        action = -1
    if not 0 <= action < game.action_count:
        raise NotationError(
            f"{shown(move)} is not an action in {game.name}: use 0 to {game.action_count - 1}."
        )
    return action


def parse_moves(game: Game, moves: str | Iterable[int | str]) -> list[int]:
    """Actions from a list, or from text such as `f5d6`, `F5, D6` or `1. f5 d6 2. c3 pass`."""
    if not isinstance(moves, str):
        if not isinstance(moves, Iterable):
            raise NotationError(f"moves must be text or a list of actions, not {shown(moves)}.")
        limited = zip(range(game.max_plies + 1), moves, strict=False)
        return [parse_move(game, move) for _, move in limited]
    if len(moves) > MAX_MOVE_TEXT:
        raise NotationError(f"A move list is limited to {MAX_MOVE_TEXT:,} characters.")
    actions = []
    for token in _TOKEN.finditer(moves.lower()):
        if token["move"]:
            actions.append(parse_move(game, token["move"]))
        elif token["stray"]:
            rest = shown(moves[token.start() :], 20)
            raise NotationError(f"Cannot read a move at character {token.start() + 1}: {rest}.")
    return actions


def count_move_names(text: str) -> int:
    """How many cells the text names, in any game; 0 if it holds anything that is not a move."""
    count = 0
    for token in _TOKEN.finditer(text.lower()):
        if token["stray"]:
            return 0
        count += token["move"] not in (None, *_PASS_NAMES)
    return count


def places_of_moves(text: str) -> list[int]:
    return [token.start() for token in _TOKEN.finditer(text.lower()) if token["move"]]


def starts_with_move(text: str) -> bool:
    telling = (token for token in _TOKEN.finditer(text.lower()) if token.lastgroup)
    return any(token["move"] for token in itertools.islice(telling, 1))


def illegal_move(game: Game, words: np.ndarray, action: int, subject: str = "") -> IllegalMoveError:
    """The error for an action that is in range but not legal."""
    legal = [game.action_names[a] for a in np.flatnonzero(game.masks(words))]
    reason = f"legal moves are {' '.join(legal)}" if legal else "the game is over"
    return IllegalMoveError(f"{subject}{game.action_names[action]} is illegal: {reason}.")


def replay(game: Game, words: np.ndarray, actions: Any) -> tuple[list[int], int]:
    """Play actions on `words` in place, adding forced passes that they leave out.

    Returns the actions as played, and the final status.
    """
    played = np.empty(game.max_plies, np.int64)
    implied = -1 if game.pass_action is None else game.pass_action
    used, count, status = kernels.replay[game.rules](
        words, np.asarray(actions, np.int64), implied, played
    )
    if used < len(actions):
        raise illegal_move(game, words, actions[used], f"Move {used + 1}: ")
    return played[:count].tolist(), status
