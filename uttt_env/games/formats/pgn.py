"""PGN as Othello players use it: tags, then numbered pairs of moves with passes left out."""

import functools
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from uttt_env.errors import InputError, shown
from uttt_env.games import notation
from uttt_env.games.description import find_game
from uttt_env.games.formats.move_list import replayed
from uttt_env.games.formats.source import Entry, text_lines
from uttt_env.games.record import GameRecord

_TAG = re.compile(r'\[\s*(\w+)\s*["“]((?:[^"”\\]|\\.|["”](?!\s*\])){0,1000})["”]\s*\]\s*')
# Comments, and the tags inside which `;` and `{` are plain text. An open brace runs on.
_COMMENT = re.compile(rf"(?P<tag>{_TAG.pattern})|;.*|\{{[^}}]*(?:\}}|(?P<open>$))")
_STANDARD_TAGS = ("Black", "White", "Result", "Variant", "FEN", "Forfeit")
_CANONICAL = {name.lower(): name for name in _STANDARD_TAGS}


def final_score(record: GameRecord) -> str:
    """A finished game's result: Othello's discs with the empties to the winner, else 1-0 style."""
    if record.game != "othello" or record.ending == "forfeit":
        return {0: "1-0", 1: "0-1", None: "1/2-1/2"}[record.winner]
    discs = record.position().counts()
    black = {0: 64 - discs[1], 1: discs[0], None: 32}[record.winner]
    return f"{black}-{64 - black}"


def _check_result(record: GameRecord, stated: str) -> None:
    """People count empty squares in different ways, so only the winner has to agree."""
    numbers = re.fullmatch(r"(\d{1,3})\s*-\s*(\d{1,3})", stated.replace("1/2", "1"))
    if numbers and record.ending == "finished":
        lead = int(numbers[1]) - int(numbers[2])
        if record.winner != (None if lead == 0 else int(lead < 0)):
            raise InputError(
                f"The result is given as {stated}, but the moves end {final_score(record)}."
            )


def read_game(lines: list[str], game: str | None, index: int) -> GameRecord:
    if sum(map(len, lines)) > notation.MAX_MOVE_TEXT:
        raise InputError(f"A game is limited to {notation.MAX_MOVE_TEXT:,} characters.")
    tags = {}
    movetext: list[str] = []
    for line in lines:
        start = 0
        while not movetext and (tag := _TAG.match(line, start)):
            tags[_CANONICAL.get(tag[1].lower(), tag[1])] = re.sub(r"\\(.)", r"\1", tag[2])
            start = tag.end()
        if not movetext and line.startswith("[", start):
            raise InputError(f"Cannot read the tag {shown(line[start:])}.")
        if line[start:]:
            movetext.append(line[start:])
    text = "\n".join(movetext)
    name = tags.pop("Variant", game or "othello").lower()
    description = find_game("othello" if name == "reversi" else name)
    players = tags.pop("Black", ""), tags.pop("White", "")
    actions, board, fault = (
        notation.parse_moves(description, text),
        tags.pop("FEN", None) or None,
        tags.pop("Forfeit", None),
    )
    record = replayed(description, actions, board, players=players, index=index, tags=tags)
    _check_result(record, tags.get("Result", ""))
    if fault is not None and record.ending == "unfinished":
        return replace(record, ending="forfeit", reason=fault, winner=1 - record.position().to_move)
    return record


def _uncommented_lines(path: Path) -> Iterator[tuple[int, str]]:
    opened = 0  # the line of a brace that is still open
    for number, line in text_lines(path):
        if line.startswith(("%", "#")) and not opened:
            continue
        line = "{" * bool(opened) + line
        is_open = any(match["open"] is not None for match in _COMMENT.finditer(line))
        opened = (opened or number) * is_open
        if kept := _COMMENT.sub(lambda match: match["tag"] or " ", line).strip():
            yield number, kept
    if opened:
        raise InputError(f"{path}, line {opened}: a comment is never closed.")


def _blocks(path: Path) -> Iterator[tuple[int, list[str]]]:
    """Each game's first line number and its lines. A game starts at a tag that follows moves, or
    at one that it already has."""
    first, size, has_moves = 0, 0, False
    lines: list[str] = []
    names: set[str] = set()
    for number, line in _uncommented_lines(path):
        name = line[1:].split('"')[0].strip().lower() if line.startswith("[") else None
        if lines and name is not None and (has_moves or name in names):
            yield first, lines
            lines, names, size, has_moves = [], set(), 0, False
        first = first if lines else number
        if size <= notation.MAX_MOVE_TEXT:  # Past the limit, keep just enough to refuse the game.
            lines.append(line)
            size += len(line)
            names.update([] if name is None else [name])
        has_moves = has_moves or name is None or not line.endswith("]")
    if lines:
        yield first, lines


def entries(path: Path, game: str | None) -> Iterator[Entry]:
    for index, (number, lines) in enumerate(_blocks(path)):
        yield Entry(
            f"game {index + 1} (line {number})", functools.partial(read_game, lines, game, index)
        )


def write(record: GameRecord) -> str:
    game = find_game(record.game)
    unfinished = record.ending == "unfinished"
    tags = {
        **record.tags,
        "Black": record.players[0],
        "White": record.players[1],
        "Result": record.tags.get("Result", "*") if unfinished else final_score(record),
        "Variant": None if game.name == "othello" else game.name,
        "FEN": record.board,
        "Forfeit": record.reason if record.ending == "forfeit" else None,
    }
    lines = [_tag(name, value) for name, value in tags.items() if value is not None]
    # Only a pass at the very end cannot be inferred from the next move.
    kept = [a for a in record.moves[:-1] if a != game.pass_action] + record.moves[-1:]
    names = [game.action_names[action].upper() for action in kept]
    lines += [f"{i // 2 + 1}. {' '.join(names[i : i + 2])}" for i in range(0, len(names), 2)]
    return "\n".join([*lines, *([] if names else ["*"])]) + "\n\n"


def _tag(name: str, value: str) -> str:
    word = re.sub(r"\W", "_", name)
    text = re.sub(r'([\\"”])', r"\\\1", " ".join(value.splitlines())[:1000])
    return f'[{word} "{text}"]'
