"""Tournament folders of earlier releases, which named each log by two places in the list."""

import collections
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from baselines.evaluation.log import logged_settings
from baselines.evaluation.tournament.players import Player
from uttt_env.kernels.random import sub_seed

_FILE = re.compile(r"([1-9]\d{0,2})-v-([1-9]\d{0,2})\.jsonl")
_PLACES = 200


class Matched(NamedTuple):
    logs: dict[str, list[str]]  # the keys of each file's first and second side
    strays: list[str]  # the files with a side that is no current player
    guessed: set[str]  # the keys that only their play can confirm


def _places(file: str) -> tuple[int, int] | None:
    found = _FILE.fullmatch(file)
    return (int(found[1]) - 1, int(found[2]) - 1) if found else None


def seed_of(file: str, seed: int) -> int | None:
    """The seed of the match in such a log; None for any other file."""
    places = _places(file)
    return None if places is None else sub_seed(seed, places[0] * _PLACES + places[1]) % 2**32


def match_logs(folder: Path, players: Sequence[Player]) -> Matched:
    """Find each logged player by its agent's name and fingerprint; among namesakes, by place."""
    files: dict[str, tuple[int, int]] = {}
    logged: dict[int, tuple[str, str]] = {}
    for path in sorted(folder.iterdir()):
        if (places := _places(path.name)) and (header := logged_settings(path)):
            files[path.name] = places
            names = header["first"], header["second"]
            for place, name, fingerprint in zip(
                places, names, header.get("fingerprints") or ("", ""), strict=False
            ):
                logged[place] = str(name), str(fingerprint)

    current = {
        player.place: (str(player.agent), str(player.agent.fingerprint())) for player in players
    }
    logged_counts, keys, guessed = collections.Counter(logged.values()), {}, set()
    for place, identity in logged.items():
        alike = [player for player in players if current[player.place] == identity]
        if len(alike) > 1 or logged_counts[identity] > 1:
            alike = [player for player in alike if player.place == place]
            if logged != current:
                guessed |= {player.key for player in alike}
        if alike:
            keys[place] = alike[0].key
    logs = {
        file: [keys[place] for place in places]
        for file, places in files.items()
        if set(places) <= keys.keys()
    }
    return Matched(logs, [file for file in files if file not in logs], guessed)
