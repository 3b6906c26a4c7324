"""The record of one game, and its form in JSON."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from uttt_env.errors import InputError, check_choice, check_integer, check_number, shown
from uttt_env.files import check_replaceable, replacing
from uttt_env.games.description import find_game
from uttt_env.games.position import Position, origin_string, position, stopped_view, view_of
from uttt_env.render import board_picture
from uttt_env.render.canvas import Canvas, Pictured
from uttt_env.render.view import View

Ending = Literal["finished", "forfeit", "unfinished"]
AGREED_DRAW = "agreed draw"  # the reason of a game that stops early and is stated to be drawn
MAX_COMMENT = 50_000  # characters
_LAST_FRAME_HOLD = 5  # times as long as the others, in a GIF


@dataclass(frozen=True)
class GameRecord(Pictured):
    """One game, from a match or a file.

    Given neither a `winner` nor an `ending`, it takes both from its moves. A game is `unfinished`
    if its moves stop before the end. It still has a `winner` if its file states one, as after a
    resignation.
    """

    game: str
    moves: list[int] = field(hash=False)  # every ply, with the opening and any passes
    winner: int | None = None  # None for a draw, or if there is no result
    ending: Ending = "finished"
    reason: str = ""  # what the loser of a forfeit did, or why a game was decided early
    board: str | None = None  # the board string that the moves start from, if not the usual one
    players: tuple[str, str] = ("", "")  # player 0, then player 1
    index: int | None = None  # its place in its match or file, from 0
    opening_plies: int = 0  # how many opening moves the players did not choose
    seconds: tuple[float, float] = field(default=(0.0, 0.0), compare=False)  # thinking time
    tags: dict[str, str] = field(default_factory=dict, compare=False)  # a file's other fields
    # Text on the move `moves[ply]`, by ply. At `len(moves)` it is on the end, such as a forfeit.
    comments: dict[int, str] = field(default_factory=dict, compare=False)
    retries: tuple[int, int] = field(default=(0, 0), compare=False)  # times each was asked again

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update({"comments": {}} | state)  # Earlier releases' pickles have none.

    def __post_init__(self) -> None:
        if self.winner is not None or self.ending != "finished":
            return
        # The defaults say "a draw", which only the moves can bear out.
        try:
            end = self.position()
            is_over, winner = end.is_over, end.winner
        except InputError:  # Whatever reads the moves will say what is wrong with them.
            is_over, winner = False, None
        vars(self).update(winner=winner, ending="finished" if is_over else "unfinished")

    @classmethod
    def from_position(
        cls,
        position: Position,
        *,
        players: tuple[str, str] = ("", ""),
        tags: Mapping[str, str] | None = None,
    ) -> "GameRecord":
        """The game that led to a position, finished or not."""
        if not isinstance(position, Position):
            raise InputError(f"Expected a Position, not {shown(position)}.")
        return cls(
            game=position.game,
            moves=position.moves,
            winner=position.winner,
            ending="finished" if position.is_over else "unfinished",
            board=origin_string(position),
            players=players,
            tags=dict(tags or {}),
        )

    def position(self, ply: int | None = None) -> Position:
        """The position after `ply` moves; by default, after all of them."""
        count = None if ply is None else check_integer("ply", ply, 0, len(self.moves))
        return position(self.game, self.moves[:count], self.board)

    def save_gif(self, path: str | os.PathLike[str], seconds: float = 0.6) -> None:
        """Write the game as an animated GIF, with this long for each move."""
        milliseconds = 1000 * check_number("seconds", seconds, 0.02, 60)
        check_replaceable(Path(path))
        first, *others = (board_picture.draw(view).image().quantize(64) for view in views_of(self))
        durations = [milliseconds] * len(others) + [milliseconds * _LAST_FRAME_HOLD]
        with replacing(Path(path)) as file:
            first.save(file, "GIF", save_all=True, append_images=others, duration=durations, loop=0)

    def _picture(self) -> Canvas:
        return board_picture.draw(final_view(self))


def has_result(record: GameRecord) -> bool:
    """Whether the game was won or drawn, on the board or before its end."""
    is_decided_early = record.winner is not None or record.reason == AGREED_DRAW
    return record.ending != "unfinished" or is_decided_early


def final_view(record: GameRecord) -> View:
    end = record.position()
    if record.ending == "finished":
        return view_of(end)
    if record.winner is not None:
        how = "by forfeit" if record.ending == "forfeit" else "early"
        return stopped_view(end, f"{find_game(record.game).player_names[record.winner]} wins {how}")
    return stopped_view(end, "Agreed draw") if has_result(record) else view_of(end, "Unfinished")


def views_of(record: GameRecord) -> list[View]:
    """A view before each move, and one after the last."""
    return [
        *(view_of(record.position(ply)) for ply in range(len(record.moves))),
        final_view(record),
    ]


def record_to_json(record: GameRecord) -> dict[str, Any]:
    """The fields that differ from game to game in a match."""
    fields = ("index", "board", "opening_plies", "moves", "winner", "ending", "reason", "seconds")
    written = {name: getattr(record, name) for name in fields}
    if record.comments:
        written["comments"] = {str(ply): text for ply, text in record.comments.items()}
    if record.retries != (0, 0):
        written["retries"] = record.retries
    return written


def record_from_json(fields: Any, game: str, sides: tuple[str, str]) -> GameRecord:
    """The inverse, for `check_record` to check. `sides` are the match's first and second."""
    players = sides[::-1] if fields["index"] % 2 else sides
    fields = {**fields, "seconds": tuple(fields["seconds"])}
    if "comments" in fields:
        fields["comments"] = {int(ply): text for ply, text in dict(fields["comments"]).items()}
    if "retries" in fields:
        first, second = (check_integer("retries", count, 0, 10**6) for count in fields["retries"])
        fields["retries"] = first, second
    record = GameRecord(game, **fields, players=players)
    if fields.get("ending", record.ending) != record.ending or fields["winner"] != record.winner:
        raise InputError("The moves do not end as stated: finished, with no winner.")
    if record.ending == "unfinished" and record.winner is not None:  # Nobody resigns in a match.
        raise InputError(f"The moves do not end as stated: winner {shown(record.winner)}.")
    return record


def _check_comments(record: GameRecord) -> None:
    if not isinstance(record.comments, Mapping):
        raise InputError(f"comments must be a dict of ply to text, not {shown(record.comments)}.")
    for ply, text in record.comments.items():
        check_integer("A comment's ply", ply, 0, len(record.moves))
        if not isinstance(text, str) or len(text) > MAX_COMMENT:
            raise InputError(
                f"A comment is text of at most {MAX_COMMENT:,} characters, not {shown(text)}."
            )


def check_record(record: GameRecord) -> GameRecord:
    """Replay a record that came from outside, and refuse one whose result is not its moves'."""
    if not isinstance(record.moves, list) or not isinstance(record.reason, str):
        raise InputError("moves must be a list, and reason must be text.")
    check_choice("ending", record.ending, ("finished", "forfeit", "unfinished"))
    check_integer("opening_plies", record.opening_plies, 0, len(record.moves))
    if record.comments:
        _check_comments(record)
    end = record.position()
    possible_winners: dict[Ending, list[int | None]] = {
        "finished": [end.winner],
        "forfeit": [1 - end.to_move],
        "unfinished": [None, 0, 1],
    }
    if (
        end.is_over != (record.ending == "finished")
        or end.moves != record.moves
        or record.winner not in possible_winners[record.ending]
    ):
        raise InputError(
            f"The moves do not end as stated: {record.ending}, winner {shown(record.winner)}."
        )
    return record
