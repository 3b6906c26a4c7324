"""A match log that survives any interruption, and says who played its games."""

import codecs
import collections
import functools
import itertools
import json
import os
import platform
import re
import shutil
from collections.abc import Iterator, Sequence
from importlib import metadata
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import uttt_env
from baselines.storage.identity import Identity
from baselines.storage.migrations.logs import take_identities
from uttt_env.errors import InputError
from uttt_env.files import check_file, check_replaceable, replacing
from uttt_env.games.formats import match_log
from uttt_env.games.formats.match_log import MAX_LINE
from uttt_env.games.record import GameRecord, record_to_json

_HEADER_START = b'{"format":"%s"' % match_log.FORMAT.encode()
_ENCODER = json.JSONEncoder(separators=(",", ":"), check_circular=False)
_FOLDERS = re.compile(
    r"""(?<=['"])(?:[A-Za-z]:\\|/)[^'"\n]*[/\\]"""  # In quotes, a path may have spaces.
    r"""|(?<![^\s(=])(?:[A-Za-z]:\\|/)[^\s'"]*[/\\]"""
)


def without_folders(text: str) -> str:
    """An error's text with each absolute path cut to its file's name, so that it can be shared."""
    return _FOLDERS.sub("", text)


class Header(NamedTuple):
    settings: dict[str, Any]
    names: list[str]  # of the two sides, as a table shows them
    identities: list[Identity]


@functools.cache
def _versions() -> dict[str, str]:
    versions = {"uttt-env": uttt_env.__version__, "python": platform.python_version()}
    return versions | {name: metadata.version(name) for name in ("numba", "numpy")}


def _encode(value: Any) -> bytes:
    return _ENCODER.encode(value).encode() + b"\n"


def _encode_header(header: Header) -> bytes:
    sides = zip(header.names, header.identities, strict=True)
    return _encode(
        {
            "format": match_log.FORMAT,
            "version": match_log.VERSION,
            "settings": header.settings,
            "versions": _versions(),
            "players": [{"name": name, **identity._asdict()} for name, identity in sides],
        }
    )


def _parse_header(path: Path, line: bytes) -> Header:
    settings = match_log.parse_settings(path, line)
    try:
        if players := json.loads(line).get("players"):
            first, second = players
            identities = [Identity.from_json(first), Identity.from_json(second)]
            return Header(settings, [str(first["name"]), str(second["name"])], identities)
        names = [str(settings["first"]), str(settings["second"])]
        return Header(settings, names, take_identities(settings))
    except (KeyError, TypeError, ValueError):
        raise InputError(f"{path}, line 1: what it says of its players is damaged.") from None


class MatchLog:
    """Nothing is written before the first `append`, for which `games` must have been read.

    It holds no file open, so a tournament may have any number of them.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self.header: Header | None = None  # None if there is no log yet
        if not os.path.exists(path):
            check_replaceable(path)
            return
        with check_file(path).open("rb") as file:
            _, text, is_torn = next(_lines(file), (0, b"", True))
        if not (is_torn and _HEADER_START.startswith(text[: len(_HEADER_START)])):
            self.header = _parse_header(path, text)

    def games(self) -> Iterator[GameRecord]:
        if self.header is None:
            return
        with self.path.open("rb") as file:
            for number, text, is_torn in itertools.islice(_lines(file), 1, None):
                try:
                    if not is_torn:
                        yield match_log.parse_game(match_log.parse_json(text), self.header.settings)
                except InputError as error:
                    raise InputError(f"{self.path}, line {number}: {error}") from None

    def append(self, header: Header, records: Sequence[GameRecord]) -> None:
        """The header comes first, so that no game is ever logged under one that misstates it."""
        try:
            if self.header is None:
                self.path.parent.mkdir(parents=True, exist_ok=True)
                self.path.write_bytes(_encode_header(header))
            elif header != self.header:
                with replacing(self.path) as new, self.path.open("rb") as old:
                    next(_lines(old))
                    new.write(_encode_header(header))
                    shutil.copyfileobj(old, new)
            self.header = header
            with self.path.open("a+b") as file:
                _mend(file)
                file.write(b"".join(_encode(record_to_json(record)) for record in records))
        except OSError as error:
            raise OSError(
                error.errno,
                f"Cannot write {self.path}: {error.strerror}. The games logged so far are safe: "
                "make room and run the same command to resume.",
            ) from None


def _lines(file: BinaryIO) -> Iterator[tuple[int, bytes, bool]]:
    """Each line that is not blank: its number, its text, and whether it is a torn last one."""
    for number, line in enumerate(iter(lambda: file.readline(MAX_LINE), b""), 1):
        if text := line.removeprefix(codecs.BOM_UTF8).strip():
            is_cut_short = not line.endswith(b"\n") and len(line) < MAX_LINE
            yield number, text, is_cut_short and match_log.parse_json(text) is None


def _mend(file: BinaryIO) -> None:
    """Drop a torn last line, or end a whole one."""
    size = file.seek(-1, os.SEEK_END) + 1
    if file.read(1) != b"\n":
        file.seek(0)
        (last,) = collections.deque(file, maxlen=1)
        if match_log.parse_json(last) is None:
            file.truncate(size - len(last))
        else:
            file.write(b"\n")
