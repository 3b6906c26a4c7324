"""Tournament folders of earlier releases, whose logs do not say who their players were.

0.1.0 and 0.2.0 named each log by two places in the list, and had no index. Version 1 of the index
held the keys of each log's players, and each player's digests. Version 2 keeps those two tables
for such logs only.
"""

import collections
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from baselines.storage.identity import SPEC, WEIGHTS, Identity
from baselines.storage.log import Header, MatchLog
from baselines.storage.migrations.logs import current_name
from uttt_env.agents.base import BatchAgent
from uttt_env.kernels.random import sub_seed

_BY_PLACES = re.compile(r"([1-9]\d{0,2})-v-([1-9]\d{0,2})\.jsonl")
_PLACES = 200


def _places(file: str) -> tuple[int, int] | None:
    found = _BY_PLACES.fullmatch(file)
    return (int(found[1]) - 1, int(found[2]) - 1) if found else None


def seed_by_places(file: str, seed: int) -> int | None:
    """The seed of the match in a log that is named by places; None for any other."""
    places = _places(file)
    return None if places is None else sub_seed(seed, places[0] * _PLACES + places[1]) % 2**32


class EarlierLogs:
    """The tables of an index. Damaged ones raise AttributeError, TypeError or ValueError."""

    def __init__(self, folder: Path, index: Mapping[str, Any]) -> None:
        self._folder = folder
        self._versions = {key: dict(parts) for key, parts in index.get("players", {}).items()}
        self.keys = {  # of each file's first and second side
            file: (str(first), str(second))
            for file, (first, second) in index.get("logs", {}).items()
            if Path(file).name == file and (folder / file).is_file()
        }

    def to_json(self) -> dict[str, Any]:
        logs = {file: keys for file, keys in self.keys.items() if (self._folder / file).exists()}
        return {"players": self._versions, "logs": logs} if logs else {}

    def completed(self, file: str, header: Header) -> Header:
        """A log's header, with what the index says of its players."""
        if file not in self.keys or header.identities[0].states:
            return header
        identities = []
        for key, logged in zip(self.keys[file], header.identities, strict=True):
            version = self._versions.get(key, {})
            parts = {name: version[name] for name in (SPEC, WEIGHTS) if name in version}
            files = {name: text for name, text in version.items() if not name.startswith("its ")}
            identities.append(Identity({**parts, **logged.parts}, files))
        return Header(header.settings, list(self.keys[file]), identities)

    def find_by_places(self, players: Mapping[int, tuple[str, BatchAgent]]) -> None:
        """Give logs to these keys and agents by name and weights; among namesakes, by place.

        That is only a first guess: such a log has no identities, so its moves are checked.
        """
        files: dict[str, tuple[int, int]] = {}
        logged: dict[int, tuple[str, str]] = {}
        for path in sorted(self._folder.glob("[1-9]*-v-*.jsonl")):
            if (places := _places(path.name)) and (header := MatchLog(path).header):
                files[path.name] = places
                for side, place in enumerate(places):
                    name = header.settings[("first", "second")[side]]
                    logged[place] = str(name), header.identities[side].parts.get(WEIGHTS, "")
        counts, keys = collections.Counter(logged.values()), {}
        for place, (name, weights) in logged.items() if files.keys() - self.keys.keys() else ():
            alike = {
                its_place: key
                for its_place, (key, agent) in players.items()
                if current_name(name, str(agent)) == str(agent) and agent.fingerprint() == weights
            }
            if len(alike) == 1 and counts[name, weights] == 1:
                (keys[place],) = alike.values()
            elif place in alike:
                keys[place] = alike[place]
        taken = set(map(frozenset, self.keys.values()))
        for file, (first, second) in files.items():
            is_matched = file not in self.keys and {first, second} <= keys.keys()
            if is_matched and frozenset(pair := (keys[first], keys[second])) not in taken:
                self.keys[file] = pair
