"""`tournament.json`: the settings that all of a tournament's logs share."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from baselines.storage.json_files import stored_json
from baselines.storage.migrations.tournaments import EarlierLogs
from uttt_env.files import write_atomically

FORMAT, VERSION = "uttt-env tournament", 2
_INDEX = "tournament.json"
_MAX_BYTES = 500_000_000


class Index(NamedTuple):
    settings: Mapping[str, Any]  # empty for a folder with no index
    earlier: EarlierLogs


def read_index(folder: Path) -> Index:
    if not (path := folder / _INDEX).exists():
        return Index({}, EarlierLogs(folder, {}))
    with stored_json(path, FORMAT, VERSION, _MAX_BYTES) as fields:
        settings = {name: value for name, value in fields["settings"].items() if name != "games"}
        return Index(settings, EarlierLogs(folder, fields))


def write_index(folder: Path, index: Index) -> None:
    fields = {"format": FORMAT, "version": VERSION, "settings": index.settings}
    text = json.dumps(fields | index.earlier.to_json(), indent=1, sort_keys=True)
    write_atomically(folder / _INDEX, text + "\n")
