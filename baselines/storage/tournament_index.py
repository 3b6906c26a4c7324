"""`tournament.json`: the settings that all of a tournament's logs share."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from baselines.storage.migrations.tournaments import EarlierLogs
from uttt_env.errors import InputError
from uttt_env.files import check_file, check_format, write_atomically
from uttt_env.games.formats.match_log import parse_json

FORMAT, VERSION = "uttt-env tournament", 2
_INDEX = "tournament.json"
_MAX_BYTES = 500_000_000


class Index(NamedTuple):
    settings: Mapping[str, Any]  # empty for a folder with no index
    earlier: EarlierLogs


def read_index(folder: Path) -> Index:
    if not (path := folder / _INDEX).exists():
        return Index({}, EarlierLogs(folder, {}))
    fields = parse_json(check_file(path, _MAX_BYTES).read_bytes())
    check_format(path, fields, FORMAT, VERSION)
    try:
        settings = {name: value for name, value in fields["settings"].items() if name != "games"}
        return Index(settings, EarlierLogs(folder, fields))
    except (AttributeError, KeyError, TypeError, ValueError):
        raise InputError(f"{path} is damaged. Restore it, or choose another folder.") from None


def write_index(folder: Path, index: Index) -> None:
    fields = {"format": FORMAT, "version": VERSION, "settings": index.settings}
    text = json.dumps(fields | index.earlier.to_json(), indent=1, sort_keys=True)
    write_atomically(folder / _INDEX, text + "\n")
