"""An agent as a CodinGame bot, for one game."""

from collections.abc import Iterable, Iterator

from baselines.engines.codingame import SQUARES, row_and_column
from baselines.engines.serve.player import ServedPlayer
from uttt_env.errors import InputError, shown
from uttt_env.games.position import Position, position


def serve_codingame(player: ServedPlayer, lines: Iterable[str]) -> Iterator[str]:
    rows = (" ".join(line.split()) for line in lines if line.strip())
    return (_serve_discs if player.game.pieces == "discs" else _serve_marks)(player, rows)


def _read_action(line: str, actions: dict[str, int], expected: str) -> int:
    if line.lower() not in actions:
        raise InputError(f"Expected {expected}, not {shown(line)}. Is --game the referee's game?")
    return actions[line.lower()]


def _choose(
    player: ServedPlayer, at: Position, rows: Iterator[str], actions: dict[str, int]
) -> int:
    """Read the moves on offer, and pick one. A referee that offers fewer forces an opening."""
    count = next(rows, "")
    if not count.isdecimal() or len(count) > 2 or int(count) == 0:
        raise InputError(f"Expected the number of legal moves, not {shown(count)}.")
    offered = [_read_action(next(rows, ""), actions, "a legal move") for _ in range(int(count))]
    action = player.move(at) if len(offered) > 1 else offered[0]
    return action if action in offered else offered[0]


def _serve_marks(player: ServedPlayer, rows: Iterator[str]) -> Iterator[str]:
    game, at = player.game, player.start
    actions = {row_and_column(game, action): action for action in range(game.side**2)}
    for last in rows:
        if last != "-1 -1":
            at = at.play(_read_action(last, actions, "'row col'"))
        action = _choose(player, at, rows, actions)
        at = at.play(action)
        yield row_and_column(game, action)


def _serve_discs(player: ServedPlayer, rows: Iterator[str]) -> Iterator[str]:
    game, at = player.game, player.start
    seat = _read_action(next(rows, "0"), {"0": 0, "1": 1}, "the player's id, 0 or 1")
    _read_action(next(rows, str(game.side)), {str(game.side): 0}, f"the size {game.side}")
    for top in rows:
        board = [top, *(next(rows, "") for _ in range(game.side - 1))]
        for row in board:
            if len(row) != game.side or not set(row) <= set(SQUARES):
                raise InputError(f"Expected a row of {game.side} of ., 0 and 1, not {shown(row)}.")
        squares = "".join(board).translate(str.maketrans(SQUARES, "XO-"))
        shown_board = position(game.name, board=f"{squares} {'XO'[seat]}")
        at = _with_its_moves(shown_board, at) or shown_board
        action = _choose(player, at, rows, game.actions_by_name)
        at = at.play(action)
        yield at.action_name(action)


def _with_its_moves(board: Position, earlier: Position) -> Position | None:
    """The board as a sequel of the earlier position, if only the opponent has placed discs since.

    The referee tells no moves, but an agent may want them, for a book or for another engine.
    """
    if earlier == board:
        return earlier
    if earlier.to_move == board.to_move and not _must_pass(earlier):
        return None
    sequels = (_with_its_moves(board, earlier.play(action)) for action in earlier.legal_actions())
    return next(filter(None, sequels), None)


def _must_pass(at: Position) -> bool:
    return [at.action_name(action) for action in at.legal_actions()] == ["pass"]
