"""Text files as people save them, and what a reader does with a bad entry."""

import functools
import itertools
import json
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple, NoReturn

from uttt_env.errors import InputError
from uttt_env.games.record import GameRecord

MAX_LINE = 100_000  # characters
TOO_LONG = f"The line is longer than {MAX_LINE:,} characters."
# Python reads a byte that is not UTF-8 as a surrogate. In older files it is Windows-1252.
_WINDOWS_1252 = {
    0xDC00 + byte: bytes([byte]).decode("cp1252", "replace") for byte in range(128, 256)
}


class Entry(NamedTuple):
    """One game of a file, not yet checked: a bad one need not stop the rest."""

    place: str  # such as "line 12"
    read: Callable[[], GameRecord]
    line_number: int | None = None  # Only in a move list, where each later line is an entry too.


def bad_entry(place: str, cause: str, kind: type[InputError] = InputError) -> Entry:
    def refuse() -> NoReturn:
        raise kind(cause)

    return Entry(place, refuse)


class Line(NamedTuple):
    number: int  # from 1
    text: str  # only its start, if it is too long
    is_too_long: bool = False

    @property
    def place(self) -> str:
        return f"line {self.number}"


class TextFile:
    """A file whose lines can be streamed any number of times."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with path.open("rb") as file:
            self._encoding = json.detect_encoding(file.read(4))  # UTF-8, UTF-16 or UTF-32

    def _texts(self) -> Iterator[tuple[int, str, bool]]:
        """The fields of each `Line`. A plain tuple is far quicker to make."""
        errors = "surrogateescape" if self._encoding.startswith("utf-8") else "replace"
        with self.path.open(encoding=self._encoding, errors=errors) as file:
            texts = iter(functools.partial(file.readline, MAX_LINE + 1), "")
            for number, text in enumerate(texts, 1):
                # Files that were joined have byte-order marks inside, and DOS ends one with Ctrl-Z.
                shorn = text.rstrip("\n").strip("\ufeff\x1a")
                if not shorn.isascii():
                    shorn = shorn.translate(_WINDOWS_1252)
                yield number, shorn, len(text) > MAX_LINE
                while text and text[-1] != "\n":
                    text = file.readline(MAX_LINE)

    def _stripped_texts(self) -> Iterator[tuple[int, str, bool]]:
        for number, text, is_too_long in self._texts():
            text = text.strip().strip("\ufeff\x1a").strip()
            if text or is_too_long:
                yield number, text or "...", is_too_long

    def raw_lines(self) -> Iterator[Line]:
        """Every line, with its white space but without its line ending."""
        return itertools.starmap(Line, self._texts())

    def lines(self) -> Iterator[Line]:
        """The lines that are not blank, stripped."""
        return itertools.starmap(Line, self._stripped_texts())

    def content_lines(self) -> Iterator[Line]:
        """`lines` without comments, which start at `#` or `%`, or a spreadsheet's empty rows."""
        return itertools.starmap(Line, self.content_texts())

    def content_texts(self) -> Iterator[tuple[int, str, bool]]:
        """The same as plain tuples."""
        for number, text, is_too_long in self._stripped_texts():
            content = text.partition("#")[0].partition("%")[0].strip()
            if content.strip(',;\t "') or is_too_long:
                yield number, content or text, is_too_long
