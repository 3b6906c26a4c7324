"""Match logs in JSON Lines: a header with the settings, then a line for each game."""

import functools
import json
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from uttt_env.errors import InputError, check_integer, check_number
from uttt_env.files import check_format
from uttt_env.games.formats.source import Entry, TextFile, bad_entry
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


def entries(file: TextFile) -> Iterator[Entry]:
    lines = file.lines(MAX_LINE)
    settings = parse_settings(file.path, next(lines).text)
    following = next(lines, None)
    while following:
        line, following = following, next(lines, None)
        fields = parse_json(line.text)
        if line.is_too_long:
            yield bad_entry(line.place, f"The line is longer than {MAX_LINE:,} characters.")
        elif fields is None and following is None:
            warnings.warn(f"{file.path}, {line.place}: left out a torn last line.", stacklevel=2)
        else:
            yield Entry(line.place, functools.partial(parse_game, fields, settings))
