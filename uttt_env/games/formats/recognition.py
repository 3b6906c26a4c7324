"""Telling a file's format, mostly from its first line."""

import itertools
import re
import warnings
from collections.abc import Iterator
from pathlib import Path

from uttt_env.errors import InputError
from uttt_env.games.formats import (
    csv_games,
    ggf,
    match_log,
    move_list,
    pgn,
    wthor,
)
from uttt_env.games.formats.csv_table import find_header
from uttt_env.games.formats.source import Entry, TextFile

_READABLE = (
    "The formats that can be read are PGN, GGF, WTHOR (.wtb), CSV with a header and a column of "
    "moves, move lists, OBF and uttt.ai positions, and match logs."
)
_BINARY_FORMATS = {
    b"PK\x03\x04": "a zip archive or a spreadsheet",
    b"\xd0\xcf\x11\xe0": "a spreadsheet or a document",
    b"\x1f\x8b": "compressed by gzip",
    b"PAR1": "Parquet",
    b"\x93NUMPY": "a NumPy array",
}
_SGF = re.compile(r"\(\s*;.*?(?<![A-Z])(?:FF|SZ|GM)\[\d", re.DOTALL)
_PGN_TAG = re.compile(r'\[\s*+(?:\w++\s*+["“]|[^\W\d]{2})')


def _unreadable(path: Path, kind: str) -> InputError:
    return InputError(f"{path} is {kind}, which cannot be read. {_READABLE}")


def entries(file: TextFile, game: str | None, numbering: str | None = None) -> Iterator[Entry]:
    """The games of a file, in any format that can be read."""
    path, suffix = file.path, file.path.suffix.lower()
    with path.open("rb") as raw:
        start = raw.read(8)
    for signature, kind in _BINARY_FORMATS.items():
        if start.startswith(signature):
            raise _unreadable(path, kind)
    if suffix == ".wtb":
        return wthor.entries(path)

    first, second = [*(line.text for line in itertools.islice(file.content_lines(), 2)), "", ""][:2]
    if not first:
        warnings.warn(f"{path} is empty.", stacklevel=4)
    if ggf.START.match(first) or first == "(":
        if suffix == ".sgf" or first == "(" or _SGF.match(first):
            raise _unreadable(path, "SGF")
        return ggf.entries(file)
    if ggf.START.match(second) and ggf.GAME_START.search(second):  # The first game is damaged.
        return ggf.entries(file)
    if suffix == ".pgn" or _PGN_TAG.match(first):
        return pgn.entries(file, game)
    if first.startswith("{") and '"format"' in next(file.lines()).text:
        return match_log.entries(file)
    if first.startswith(("{", "[{")) or first == "[":
        raise _unreadable(path, "JSON other than a match log")
    if header := find_header(file):
        return csv_games.entries(file, header, game, numbering)
    return move_list.entries(file, game, numbering)
