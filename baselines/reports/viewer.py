"""Games as pictures for `viewer.js` to step through, on a saved page and in a notebook.

Python draws every position, so the script knows no rules. One picture differs little from the one
before, and only the difference is stored.
"""

import dataclasses
import difflib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from uttt_env.games.description import find_game
from uttt_env.games.record import GameRecord, has_result, views_of
from uttt_env.render import board_picture
from uttt_env.render.canvas import Canvas
from uttt_env.render.plain_text import printable, shortened

_LONGEST_NAME, _LONGEST_REASON = 40, 200


class Frame(NamedTuple):
    """What the viewer shows after some moves."""

    pictures: list[Canvas]  # the board, and any others to go beside it
    comment: str = ""
    is_mistake: bool = False  # whether the last move was one


class Replay(NamedTuple):
    label: str  # for the list of games
    players: str
    frames: list[Frame]  # one before each move, and one after the last
    opens_at: int = 0  # the frame that is shown first: the position after this many moves
    remarks: Sequence[str] = ()  # for each frame, the record's own comment on the move before it


def asset(name: str) -> str:
    return Path(__file__).with_name(name).read_text(encoding="utf-8")


def player_names(record: GameRecord) -> list[str]:
    """Each player with their side, as in `mcts:100 (Black)`; the side alone if there is no name."""
    sides = find_game(record.game).player_names
    return [
        f"{shortened(printable(name), _LONGEST_NAME)} ({side})" if name else side
        for name, side in zip(record.players, sides, strict=True)
    ]


def _outcome(record: GameRecord) -> str:
    if record.winner is None:
        return "drawn" if has_result(record) else "unfinished"
    if record.ending == "forfeit":
        return f"{player_names(record)[1 - record.winner]} forfeited"
    return f"{player_names(record)[record.winner]} won"


def replay_of(record: GameRecord, judgement: Callable[[int], str] | None = None) -> Replay:
    """A game's boards, with a comment on each move. `judgement` adds to that of a given ply."""
    record = dataclasses.replace(record, moves=record.position().moves)  # with any forced passes
    game, names, views = find_game(record.game), player_names(record), views_of(record)
    comments, first_mover = ["The start."], record.position(0).to_move
    for ply, action in enumerate(record.moves):
        mover = names[(first_mover + ply) % 2]
        if ply < record.opening_plies:
            comments.append(f"The opening gave {mover} the move {game.action_names[action]}.")
        elif action == game.pass_action:
            comments.append(f"{mover} had to pass.")
        else:
            judged = judgement(ply) if judgement else ""
            comments.append(f"{mover} played {game.action_names[action]}. {judged}".rstrip())
    reason = f" ({shortened(printable(record.reason), _LONGEST_REASON)})" if record.reason else ""
    comments[-1] += f" Result: {_outcome(record)}{reason}."
    number = "" if record.index is None else f"Game {record.index + 1:,}: "
    return Replay(
        label=number + _outcome(record),
        players=" v ".join(names),
        frames=[
            Frame([board_picture.draw(view)], comment)
            for view, comment in zip(views, comments, strict=True)
        ],
        remarks=_remarks(record) if record.comments else (),
    )


def _remarks(record: GameRecord) -> list[str]:
    """A comment on the game's end, such as a reply that forfeited, joins that of the last move."""
    *on_moves, on_end = (record.comments.get(ply, "") for ply in range(len(record.moves) + 1))
    remarks = ["", *on_moves]
    remarks[-1] = "\n\n".join(filter(None, [remarks[-1], on_end]))
    return [printable(remark.replace("\r\n", "\n")) for remark in remarks]


def _splices(before: list[int], after: list[int]) -> list[list[int]]:
    """The arguments of the calls to JavaScript's `splice` that turn one list into the other."""
    changes = difflib.SequenceMatcher(None, before, after, autojunk=False).get_opcodes()
    return [
        [new_start, old_end - old_start, *after[new_start:new_end]]
        for kind, old_start, old_end, new_start, new_end in changes
        if kind != "equal"
    ]


def encode(replays: Sequence[Replay]) -> dict[str, Any]:
    """The data for `mountViewer`. `shapes` has each piece of SVG once; a frame is a list of
    places in it, stored as the splices that make it from the frame before."""
    places: dict[str, int] = {}
    games = []
    for replay in replays:
        frames: list[dict[str, Any]] = []
        before: list[int] = []
        for pictures, comment, is_mistake in replay.frames:
            shapes = (shape for picture in pictures for shape in picture.svg_parts())
            after = [places.setdefault(shape, len(places)) for shape in shapes]
            frames.append(
                {"splices": _splices(before, after), "comment": comment, "mistake": is_mistake}
            )
            before = after
        about = {"label": replay.label, "players": replay.players, "opensAt": replay.opens_at}
        games.append(about | {"frames": frames, "remarks": replay.remarks})
    return {"shapes": list(places), "games": games}
