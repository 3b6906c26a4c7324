"""Writing a match log that survives any interruption."""

import codecs
import json
import os
import platform
from collections.abc import Iterator, Sequence
from importlib import metadata
from pathlib import Path
from typing import Any, Self

import uttt_env
from uttt_env.errors import InputError
from uttt_env.files import check_same_settings, open_exclusively
from uttt_env.games.formats import match_log
from uttt_env.games.formats.source import MAX_LINE
from uttt_env.games.record import GameRecord, record_to_json


def encode_line(value: Any) -> bytes:
    return json.dumps(value, separators=(",", ":")).encode() + b"\n"


class MatchLog:
    """A locked log. Exhaust `resume` before the first `append`."""

    def __init__(self, path: str | os.PathLike[str], settings: dict[str, Any]) -> None:
        self._path, self._settings = Path(path).expanduser(), json.loads(json.dumps(settings))
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            self._file = open_exclusively(self._path)
        except OSError as error:
            raise InputError(f"Cannot write {self._path}: {error.strerror}.") from None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._file.close()

    def _header(self) -> bytes:
        versions = {"uttt-env": uttt_env.__version__, "python": platform.python_version()}
        versions |= {name: metadata.version(name) for name in ("numba", "numpy")}
        header = {"format": match_log.FORMAT, "version": match_log.VERSION}
        return encode_line(header | {"settings": self._settings, "versions": versions})

    def resume(self) -> Iterator[GameRecord]:
        """Yield the games already logged. Only if all is well, then mend a torn last line."""
        header, sound, last, has_header = self._header(), 0, b"\n", False
        with open(self._file.fileno(), "rb", closefd=False) as reader:
            reader.seek(0)
            for number, line in enumerate(iter(lambda: reader.readline(MAX_LINE), b""), 1):
                text = line.removeprefix(codecs.BOM_UTF8).strip()
                cut_short = not line.endswith(b"\n") and len(line) < MAX_LINE
                if text and not has_header:
                    if cut_short and header[:-2].startswith(text):
                        break
                    stored = match_log.parse_settings(self._path, text)
                    check_same_settings(self._path, stored, self._settings)
                    has_header = True
                elif text:
                    fields = match_log.parse_json(text)
                    if fields is None and cut_short:
                        break
                    try:
                        yield match_log.parse_game(fields, self._settings)
                    except InputError as error:
                        raise InputError(f"{self._path}, line {number}: {error}") from None
                sound, last = sound + len(line), line
        if os.fstat(self._file.fileno()).st_size > sound:
            self._file.truncate(sound)
        self._write((b"" if last.endswith(b"\n") else b"\n") + (b"" if has_header else header))

    def append(self, records: Sequence[GameRecord]) -> None:
        self._write(b"".join(encode_line(record_to_json(record)) for record in records))

    def _write(self, data: bytes) -> None:
        try:
            while data:
                data = data[self._file.write(data) :]
        except OSError as error:
            raise OSError(
                error.errno,
                f"Cannot write {self._path}: {error.strerror}. The games logged so far are safe: "
                "make room and run the same command to resume.",
            ) from None
