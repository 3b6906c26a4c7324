"""PGN as Othello players use it: tags, then numbered pairs of moves with passes left out."""

import functools
import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from uttt_env.errors import InputError, NotationError, shown
from uttt_env.games import notation
from uttt_env.games.description import GAMES, Game, find_game, guessed_games
from uttt_env.games.formats import results
from uttt_env.games.formats.pgn_comments import (
    TAG,
    Comment,
    OpenComment,
    uncommented_lines,
    write_comment,
)
from uttt_env.games.formats.replay import read_as, replayed, with_opening_plies
from uttt_env.games.formats.source import TOO_LONG, Entry, Line, TextFile, bad_entry
from uttt_env.games.record import MAX_COMMENT, GameRecord, has_result

_TAG_WITHOUT_BRACKET = re.compile(r'\w++\s*+["“].*\]')
_ANNOTATION = re.compile(r"[!?‼⁇⁈⁉]|\$\d+")
_MOST_COMMENTS = 1000  # that are kept of one game
_STANDARD_TAGS = ("Black", "White", "Result", "Variant", "FEN", "Forfeit", "OpeningPlies")
_CANONICAL = {name.lower(): name for name in _STANDARD_TAGS}
_FEN = re.compile(r"(?P<rows>[1-8pP]{1,8}(?:/[1-8pP]{1,8}){7})\s+(?P<side>[bw])(?:\s.*)?")


def board_of_fen(fen: str) -> str:
    """A board string. Edax's FEN lists row 8 first, with `p` for Black and `P` for White."""
    if "/" not in fen:
        return fen
    fields = _FEN.fullmatch(fen.strip())
    discs = fields["rows"].translate(str.maketrans("pP", "XO")) if fields else ""
    rows = re.sub(r"\d", lambda empties: "-" * int(empties[0]), discs).split("/")
    if not fields or any(len(row) != 8 for row in rows):
        raise NotationError(f"A FEN is 8 rows of 8 squares, and then b or w; {shown(fen)} is not.")
    return f"{''.join(reversed(rows))} {'X' if fields['side'] == 'b' else 'O'}"


def _main_line(movetext: str) -> str:
    """The moves that were played, without variations or annotations."""
    kept, depth = [], 0
    for part in re.split(r"([()])", _ANNOTATION.sub(" ", movetext)):
        if part == "(":
            depth += 1
        elif part == ")" and depth:
            depth -= 1
            kept.append(" ")
        elif not depth:  # A bracket that closes nothing belongs to a move number, as in `1)`.
            kept.append(part)
    if depth:
        raise NotationError("A variation is never closed.")
    return "".join(kept).replace("…", "...")


def _tags_and_movetext(lines: list[str]) -> tuple[dict[str, str], str]:
    tags = {}
    movetext: list[str] = []
    for line in lines:
        start = 0
        while not movetext and (tag := TAG.match(line, start)):
            tags[_CANONICAL.get(tag[1].lower(), tag[1])] = re.sub(r"\\(.)", r"\1", tag[2])
            start = tag.end()
        if not movetext and line.startswith("[", start):
            raise InputError(f"Cannot read the tag {shown(line[start:])}.")
        if line[start:]:
            movetext.append(line[start:])
    return tags, "\n".join(movetext)


def _game_named(variant: str | None) -> Game:
    """The game that a value of the tag `Variant` stands for."""
    if not variant:
        return guessed_games()[0]
    for game in GAMES.values():
        if variant in (*game.habits.pgn_aliases, *game.habits.pgn_variants):
            return game
    return find_game(variant)


def _with_comments(record: GameRecord, block: "_Block", movetext: str) -> GameRecord:
    """A comment belongs to the move before it. Those in tags and variations are left out."""
    game = find_game(record.game)
    # The movetext is the end of the block's text, and a comment has a place in that.
    starts = list(itertools.accumulate((len(line) + 1 for line in block.lines), initial=0))
    tags_size = starts[-1] - 1 - len(movetext)
    comments: dict[int, str] = {}
    played = iter(enumerate(record.moves))
    latest = done = 0  # the ply of the latest move, and how much of the movetext has been read
    for line, comment in block.comments:
        place = starts[line] + comment.column - tags_size
        if comment.is_on_the_end:
            ply = len(record.moves)
        elif place < 0:
            continue
        else:
            try:
                moves = results.split_result(_main_line(movetext[done:place]))[0]
                actions = notation.parse_moves(game, moves)
            except NotationError:  # It is in a variation, which has not closed yet.
                continue
            for action in actions:  # The record may have passes that the file leaves out.
                latest = next((ply for ply, move in played if move == action), latest)
            ply, done = latest, place
        text = f"{comments[ply]} {comment.text}" if ply in comments else comment.text
        comments[ply] = text[:MAX_COMMENT]
    return replace(record, comments=comments)


def _read(block: "_Block", game: str | None, index: int) -> GameRecord:
    tags, movetext = _tags_and_movetext(block.lines)
    variant = tags.get("Variant", "").lower()
    named = _game_named(variant or game)
    if variant not in named.habits.pgn_variants:
        tags.pop("Variant", None)
    players = tags.pop("Black", ""), tags.pop("White", "")
    board, forfeit = board_of_fen(tags.pop("FEN", "")) or None, tags.pop("Forfeit", None)
    moves, closing_result = results.split_result(_main_line(movetext))
    reason, opening_plies = tags.get("Termination", ""), tags.pop("OpeningPlies", "")

    def read(description: Game) -> GameRecord:
        actions = notation.parse_moves(description, moves)
        record = replayed(description, actions, board, players=players, index=index, tags=tags)
        record = results.as_forfeit(with_opening_plies(record, opening_plies), forfeit)
        if board and results.is_inverted_by_edax(record) and record.ending == "finished":
            return record
        if stated := results.parse_result(tags.get("Result", ""), reason):
            return results.with_checked_result(record, stated)
        return results.with_result(record, results.parse_result(closing_result, reason))

    record = read_as(named, read)
    return _with_comments(record, block, movetext) if block.comments else record


@dataclass
class _Block:
    """The lines of one game."""

    first_line: int
    lines: list[str] = field(default_factory=list)
    tag_names: list[str] = field(default_factory=list)
    comments: list[tuple[int, Comment]] = field(default_factory=list)  # each with its line's place
    last_line: int = 0
    size: int = 0
    has_moves: bool = False
    fault: str | None = None

    def ends_before(self, tag_name: str, number: int) -> bool:
        """A game ends at a tag that follows its moves, or at which its tags start over.

        A tag that is merely repeated is no new game: Edax gives `Date` twice.
        """
        if self.has_moves:
            return True
        if tag_name not in self.tag_names:
            return False
        if tag_name == self.tag_names[-1] and number == self.last_line + 1:
            return tag_name == "fen"
        return tag_name in (self.tag_names[0], "black", "white", "fen")

    def add_comments(self, comments: list[Comment], line: Line) -> None:
        """Those that come before this line's end. It is added next."""
        for comment in comments[: _MOST_COMMENTS - len(self.comments)]:
            column = comment.column if comment.last_line == line.number else 0
            self.comments.append((len(self.lines), comment._replace(column=column)))

    def end_with(self, comments: list[Comment]) -> None:
        """Those after its last move. One after a blank line is between the games."""
        last_line = self.last_line
        for comment in comments:
            if comment.first_line <= last_line + 1 or comment.is_on_the_end:
                self.comments.append((len(self.lines), comment._replace(column=0)))
                last_line = comment.last_line

    def add(self, line: Line, tag_name: str | None) -> None:
        self.last_line, self.size = line.number, self.size + len(line.text)
        if line.is_too_long:
            self.fault = self.fault or TOO_LONG.replace("The line", f"Line {line.number}")
        elif self.size > notation.MAX_MOVE_TEXT:
            self.fault = (
                self.fault or f"A game is limited to {notation.MAX_MOVE_TEXT:,} characters."
            )
        else:
            self.lines.append(line.text)
            if tag_name is not None and tag_name not in self.tag_names:
                self.tag_names.append(tag_name)
        # Moves may follow the tags on their line. What follows a damaged tag is part of that.
        rest = "" if line.is_too_long else TAG.sub("", line.text)
        if tag_name is None or (rest and line.text[0] == "[" and rest[0] != "["):
            self.has_moves = True


def _tag_name(text: str) -> str | None:
    """The name of the tag that a line starts with, even if that is damaged."""
    if text.startswith("[") or _TAG_WITHOUT_BRACKET.fullmatch(text):
        return text.removeprefix("[").split('"')[0].strip().lower()
    return None


def _blocks(file: TextFile) -> Iterator[_Block]:
    block = None
    comments: list[Comment] = []  # since the last line that held anything else
    for line in uncommented_lines(file):
        if isinstance(line, Comment):
            if len(comments) < _MOST_COMMENTS:
                comments.append(line)
            continue
        if isinstance(line, OpenComment):
            block = block or _Block(line.line_number)
            block.fault = block.fault or f"The comment on line {line.line_number} is never closed."
            continue
        name = _tag_name(line.text)
        if block and name is not None and block.ends_before(name, line.number):
            block.end_with([each for each in comments if each.last_line < line.number])
            comments = [each for each in comments if each.last_line == line.number]
            yield block
            block = None
        block = block or _Block(line.number)
        if comments:
            block.add_comments(comments, line)
            comments = []
        block.add(line, name)
    if block:
        block.end_with(comments)
        yield block


def entries(file: TextFile, game: str | None) -> Iterator[Entry]:
    for index, block in enumerate(_blocks(file)):
        place = f"game {index + 1} (line {block.first_line})"
        if block.fault:
            yield bad_entry(place, block.fault)
        else:
            yield Entry(place, functools.partial(_read, block, game, index))


def _tags_to_write(record: GameRecord) -> dict[str, str | None]:
    """The record's own fields take the place of any tags of the same name."""
    tags: dict[str, str | None] = {}
    for name, value in record.tags.items():
        word = re.sub(r"\W", "_", name) or "_"
        tags[_CANONICAL.get(word.lower(), word)] = value
    game, variant = find_game(record.game), record.tags.get("Variant", "")
    if variant.lower() not in game.habits.pgn_variants:
        variant = "" if game is _game_named(None) else game.name
    if record.ending == "unfinished" and has_result(record) and record.reason:
        tags["Termination"] = record.reason
    return tags | {
        "Black": record.players[0],
        "White": record.players[1],
        "Result": results.result_text(record),
        "Variant": variant or None,
        "FEN": record.board,
        "Forfeit": record.reason if record.ending == "forfeit" else None,
        "OpeningPlies": str(record.opening_plies) if record.opening_plies else None,
    }


def write(record: GameRecord) -> str:
    game = find_game(record.game)
    lines = [_tag(name, text) for name, text in _tags_to_write(record).items() if text is not None]
    # Only a pass at the very end cannot be inferred from the next move. One with a comment stays.
    last = len(record.moves) - 1
    names = [
        game.action_names[action].upper()
        + (f" {write_comment(record.comments[ply])}" if ply in record.comments else "")
        for ply, action in enumerate(record.moves)
        if action != game.pass_action or ply == last or ply in record.comments
    ]
    lines += [f"{i // 2 + 1}. {' '.join(names[i : i + 2])}" for i in range(0, len(names), 2)]
    if not names:
        lines.append("*")
    if last + 1 in record.comments:
        lines.append(write_comment(record.comments[last + 1], is_on_the_end=True))
    return "\n".join(lines) + "\n\n"


def _tag(name: str, value: str) -> str:
    text = re.sub(r'([\\"”])', r"\\\1", " ".join(value.splitlines())[:1000])
    return f'[{name} "{text}"]'
