"""Match logs in JSON Lines: a header with the settings, then a line for each game."""

import itertools
import json
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from uttt_env.errors import InputError, check_integer, check_number
from uttt_env.files import check_format
from uttt_env.games.formats.source import TOO_LONG, Contents, Line, TextFile, check_length
from uttt_env.games.record import GameRecord, check_record, record_from_json

FORMAT, VERSION = "uttt-env match log", 2  # In version 2, a game may have comments and retries.
MAX_LINE = 100_000_000  # characters, which hold the longest comment on every move


def parse_json(line: str | bytes) -> Any:
    """The value on a line, or None if the line is torn or is not JSON."""
    try:
        return json.loads(line)
    except (ValueError, RecursionError):
        return None


def parse_settings(path: Path, line: str | bytes) -> dict[str, Any]:
    header = parse_json(line)
    check_format(path, header, FORMAT, VERSION)
    settings = header.get("settings")
    if not isinstance(settings, dict) or not {"game", "games", "first", "second"} <= set(settings):
        raise InputError(f"{path}, line 1: the settings are missing.")
    if not isinstance(settings["games"], int):
        raise InputError(f"{path}, line 1: the number of games is not a whole number.")
    return settings


def parse_game(fields: Any, settings: dict[str, Any]) -> GameRecord:
    if not isinstance(fields, dict):
        raise InputError("This is not a JSON object.")
    try:
        check_integer("index", fields["index"], 0, settings["games"] - 1)
        first, second = fields["seconds"]
        for seconds in (first, second):
            check_number("seconds", seconds, 0, 1e12)
        record = record_from_json(fields, settings["game"], (settings["first"], settings["second"]))
    except InputError:
        raise
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(f"This is not a game record ({type(error).__name__}: {error}).") from None
    return check_record(record)


def _games(file: TextFile) -> Iterator[Line]:
    lines = itertools.chain(itertools.islice(file.lines(MAX_LINE), 1, None), [(0, "")])
    for (number, text), (_, following) in itertools.pairwise(lines):
        if following or text == TOO_LONG or parse_json(text) is not None:
            yield number, text
        else:
            warnings.warn(f"{file.path}, line {number}: left out a torn last line.", stacklevel=2)


def contents(file: TextFile) -> Contents:
    settings = parse_settings(file.path, next(file.lines(MAX_LINE))[1])

    def read(line: str, _: int) -> GameRecord:
        return parse_game(parse_json(check_length(line, limit=MAX_LINE)), settings)

    return Contents(_games(file), read)
