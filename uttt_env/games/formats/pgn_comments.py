"""Taking the comments out of a PGN file, so that a missing brace costs one game alone."""

import itertools
import re
from collections.abc import Iterator
from typing import NamedTuple

from uttt_env.games import notation
from uttt_env.games.formats.source import Line, TextFile

TAG = re.compile(r'\[\s*(\w+)\s*["“]((?:[^"”\\]|\\.|["”](?!\s*\])){0,1000})["”]\s*\]\s*')
# Comments, and the tags inside which `;` and `{` are plain text. An open brace runs on.
_COMMENT = re.compile(rf"(?P<tag>{TAG.pattern})|;.*|\{{(?P<inside>[^}}]*)(?:\}}|(?P<open>$))")
_MOVE = re.compile(r"\b[a-i][1-9]|[a-i][1-9]\b", re.IGNORECASE)
_LINES_LOOKED_AHEAD = 1000


class OpenComment(NamedTuple):
    """A comment that lacks its closing brace."""

    line_number: int


def uncommented_lines(file: TextFile) -> Iterator[Line | OpenComment]:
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
            for comment in _COMMENT.finditer(text):
                if comment["inside"] is None:
                    continue
                names_a_move, opened_on = names_a_move and opened_on > 0, opened_on or line.number
                before, brace, _ = comment["inside"].rpartition("{")
                if brace and (names_a_move or _MOVE.search(before)):  # It ran into the next one.
                    yield OpenComment(opened_on)
                names_a_move = names_a_move or bool(_MOVE.search(comment["inside"]))
                opened_on = 0 if comment["open"] is None else opened_on
            if kept := _COMMENT.sub(lambda match: match["tag"] or " ", text).strip():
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
