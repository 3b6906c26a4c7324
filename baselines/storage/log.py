"""A match log that survives any interruption, and says who played its games."""

import codecs
import functools
import json
import os
import platform
import re
import shutil
from collections.abc import Iterator, Sequence
from importlib import metadata
from pathlib import Path
from typing import Any, NamedTuple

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
        self._body_start = self._sound_end = 0  # Past the sound part lies a torn line, if anything.
        self._is_mended = False
        if not os.path.exists(path):
            check_replaceable(path)
            return
        check_file(path)
        for _, text, end, is_cut_short in self._lines():
            is_torn = is_cut_short and match_log.parse_json(text) is None
            if not (is_torn and _HEADER_START.startswith(text[: len(_HEADER_START)])):
                self.header = _parse_header(path, text)
                self._body_start = self._sound_end = end
            break

    def _lines(self) -> Iterator[tuple[int, bytes, int, bool]]:
        """Each line that is not blank: its number, text and end, and whether it lacks its break."""
        with self.path.open("rb") as file:
            end = 0
            for number, line in enumerate(iter(lambda: file.readline(MAX_LINE), b""), 1):
                end += len(line)
                if text := line.removeprefix(codecs.BOM_UTF8).strip():
                    yield number, text, end, not line.endswith(b"\n") and len(line) < MAX_LINE

    def games(self) -> Iterator[GameRecord]:
        if self.header is None:
            return
        for number, text, end, is_cut_short in self._lines():
            if end > self._body_start:
                fields = match_log.parse_json(text)
                if fields is None and is_cut_short:
                    return
                try:
                    yield match_log.parse_game(fields, self.header.settings)
                except InputError as error:
                    raise InputError(f"{self.path}, line {number}: {error}") from None
                self._sound_end = end

    def append(self, header: Header, records: Sequence[GameRecord]) -> None:
        """The header comes first, so that no game is ever logged under one that misstates it."""
        lines = b"".join(_encode(record_to_json(record)) for record in records)
        try:
            if self.header is None:
                self.path.parent.mkdir(parents=True, exist_ok=True)
                self.path.write_bytes(first_line := _encode_header(header))
                self._body_start = len(first_line)
            else:
                if not self._is_mended:
                    self._mend()
                if header != self.header:
                    self._replace_header(_encode_header(header))
            self.header, self._is_mended = header, True
            with self.path.open("ab") as file:
                file.write(lines)
        except OSError as error:
            raise OSError(
                error.errno,
                f"Cannot write {self.path}: {error.strerror}. The games logged so far are safe: "
                "make room and run the same command to resume.",
            ) from None

    def _mend(self) -> None:
        """Drop a torn last line, or end a whole one."""
        with self.path.open("r+b") as file:
            file.truncate(self._sound_end)
            file.seek(self._sound_end - 1)
            if file.read(1) != b"\n":
                file.write(b"\n")
                self._body_start += self._body_start == self._sound_end

    def _replace_header(self, line: bytes) -> None:
        with replacing(self.path) as new, self.path.open("rb") as old:
            new.write(line)
            old.seek(self._body_start)
            shutil.copyfileobj(old, new)
        self._body_start = len(line)
