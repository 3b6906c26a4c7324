"""Text files as people save them, and what a reader does with a bad entry."""

import codecs
import io
import itertools
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from uttt_env.errors import InputError
from uttt_env.games.record import GameRecord

MAX_LINE = 100_000  # characters
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


class Entry(NamedTuple):
    """One game of a file, not yet checked: a bad one need not stop the rest."""

    place: str  # such as "line 12"
    read: Callable[[], GameRecord]


def _as_windows_1252(error: UnicodeError) -> tuple[str, int]:
    """Bytes that are not UTF-8 are most likely Windows-1252, which extends Latin-1."""
    if not isinstance(error, UnicodeDecodeError):
        raise error
    return error.object[error.start : error.end].decode("cp1252", "replace"), error.end


codecs.register_error("uttt_env.windows_1252", _as_windows_1252)


def _encoding(head: bytes) -> str:
    for mark, name in _MARKS:
        if head.startswith(mark):
            return name
    if len(head) >= 4 and head[:4].count(0) == 2:  # UTF-16 without a byte-order mark
        return "utf-16-be" if head[0] == 0 else "utf-16-le"
    return "utf-8"


def text_lines(path: Path) -> Iterator[tuple[int, str]]:
    """The numbers and stripped text of the lines that are not blank."""
    with path.open("rb") as raw:
        encoding = _encoding(raw.peek(4)[:4])
        with io.TextIOWrapper(raw, encoding, errors="uttt_env.windows_1252") as text:
            for number in itertools.count(1):
                line = text.readline(MAX_LINE + 1)
                if not line:
                    return
                if len(line) > MAX_LINE:
                    raise InputError(f"{path}, line {number}: longer than {MAX_LINE:,} characters.")
                if line := line.strip().strip("\ufeff\x1a").strip():
                    yield number, line


def content_lines(path: Path) -> Iterator[tuple[int, str]]:
    """`text_lines` without comments, which start at `#` or `%`."""
    for number, line in text_lines(path):
        if content := line.partition("#")[0].partition("%")[0].strip():
            yield number, content
