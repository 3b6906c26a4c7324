"""The comments of a PGN file: writing any text as one, and taking them out of a file's lines so
that a missing brace costs one game alone.

PGN has no escapes, so a character that a comment cannot hold is written as in HTML: `&#125;`.
"""

import itertools
import re
import sys
from collections.abc import Iterator
from typing import NamedTuple

from uttt_env.games import notation
from uttt_env.games.formats.source import Line, TextFile
from uttt_env.games.record import MAX_COMMENT

TAG = re.compile(r'\[\s*(\w+)\s*["“]((?:[^"”\\]|\\.|["”](?!\s*\])){0,1000})["”]\s*\]\s*')
# Comments, and the tags inside which `;` and `{` are plain text. An open brace runs on.
_COMMENT = re.compile(rf"(?P<tag>{TAG.pattern})|;.*|\{{(?P<inside>[^}}]*)(?:\}}|(?P<open>$))")
_MOVE = re.compile(r"\b[a-i][1-9]|[a-i][1-9]\b", re.IGNORECASE)
_LINES_LOOKED_AHEAD = 1000
_RESERVED = re.compile(r"[{}]|&(?=#)|\A[ \[]|[ \\]\Z|[^ -~]")
_ESCAPE = re.compile(r"&#([0-9]{1,7});")
_PIECE = 5000  # characters of a comment on one line; a backslash joins it to the next
_AT_THE_END = "[%end]"  # starts a comment that is on the game's end, and not on a move


class Comment(NamedTuple):
    first_line: int
    last_line: int
    column: int  # its place in what is left of its last line
    text: str
    is_on_the_end: bool


class OpenComment(NamedTuple):
    """A comment that lacks its closing brace."""

    line_number: int


def write_comment(text: str, is_on_the_end: bool = False) -> str:
    def escaped(match: re.Match[str]) -> str:
        is_letter = not match[0].isascii() and match[0].isprintable()
        return match[0] if is_letter else f"&#{ord(match[0])};"

    pieces = (text[start : start + _PIECE] for start in range(0, len(text), _PIECE))
    lines = "\\\n".join(_RESERVED.sub(escaped, piece) for piece in pieces)
    return f"{{{_AT_THE_END} {lines}}}" if is_on_the_end else f"{{{lines}}}"


def _text_of(lines: list[str]) -> str:
    """The inverse. Other programs break their lines anywhere, so a plain break is a space."""
    joined = "\n".join(lines).removeprefix(_AT_THE_END).strip()
    pieces = (piece.replace("\n", " ") for piece in joined.split("\\\n"))
    return "".join(
        _ESCAPE.sub(lambda code: chr(min(int(code[1]), sys.maxunicode)), piece) for piece in pieces
    )


def _without_comments(text: str) -> str:
    return _COMMENT.sub(lambda match: match["tag"] or " ", text)


def uncommented_lines(file: TextFile) -> Iterator[Line | Comment | OpenComment]:
    """The lines without their comments. Each comment comes before the line on which it ends."""
    inside: list[str] = []  # the lines of the latest comment
    size = 0  # their length; what lies far beyond a record's limit is not kept
    opened_on = 0  # the line of a brace that is still open
    names_a_move = False  # whether that comment does, so far
    lines = file.lines()
    while line := next(lines, None):
        if opened_on and TAG.match(line.text):
            lines, ahead = itertools.tee(lines)
            if not _is_closed(itertools.chain([line], ahead)):
                yield OpenComment(opened_on)
                opened_on = 0
            del ahead  # It would hold on to every later line.
        if line.is_too_long:
            opened_on = 0
            yield line
        elif opened_on or not line.text.startswith(("%", "#")):
            text = "{" + line.text if opened_on else line.text
            kept, end = "", 0  # the line up to the end of the latest comment
            for comment in _COMMENT.finditer(text):
                if comment["inside"] is None:
                    continue
                if not opened_on:
                    inside, size = [], 0
                if (size := size + len(comment["inside"])) < 12 * MAX_COMMENT:
                    inside.append(comment["inside"])
                kept += _without_comments(text[end : comment.end()])
                end = comment.end()
                names_a_move, opened_on = names_a_move and opened_on > 0, opened_on or line.number
                before, brace, _ = comment["inside"].rpartition("{")
                if brace and (names_a_move or _MOVE.search(before)):  # It ran into the next one.
                    yield OpenComment(opened_on)
                names_a_move = names_a_move or bool(_MOVE.search(comment["inside"]))
                if comment["open"] is None:
                    column = len(kept.strip())
                    is_on_the_end = bool(inside) and inside[0].startswith(_AT_THE_END)
                    yield Comment(opened_on, line.number, column, _text_of(inside), is_on_the_end)
                    opened_on = 0
            if kept := (kept + _without_comments(text[end:])).strip():
                yield Line(line.number, kept)
    if opened_on:
        yield OpenComment(opened_on)


def _is_closed(lines: Iterator[Line]) -> bool:
    """Whether a comment that runs into tags only quotes them, and is closed after them."""
    has_moves = False
    for line in itertools.islice(lines, _LINES_LOOKED_AHEAD):
        text = TAG.sub("", line.text)
        has_moves = has_moves or notation.starts_with_move(text)
        if brace := re.search("[{}]", text):
            # A brace among a later game's moves belongs to that game, unless it starts a line.
            return brace[0] == "}" and (brace.start() == 0 or not has_moves)
    return False
