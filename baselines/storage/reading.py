"""The games of match logs, and of the folders of tournaments, ratings and comparisons."""

import functools
import os
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from baselines.storage.identity import Identity
from baselines.storage.log import Header, MatchLog
from baselines.storage.tournament_index import read_index
from uttt_env.errors import InputError
from uttt_env.games.record import GameRecord

SET_ASIDE = "set-aside"  # a tournament's folder for the logs of players that have changed


class StoredMatch(NamedTuple):
    path: Path
    game: str
    seed: int
    names: tuple[str, str]  # The first is player 0 in the games with an even index.
    games: Iterator[GameRecord]  # read on demand, in the order that they finished


def is_log(path: str | os.PathLike[str]) -> bool:
    if not os.path.isfile(file := Path(path).expanduser()):
        return False
    with file.open("rb") as opened:
        return b'"uttt-env match log"' in opened.read(4096)


def stored_matches(paths: Iterable[str | os.PathLike[str]]) -> Iterator[StoredMatch]:
    """Each log among these logs and folders, once. A folder's other files are passed over.

    Different players of one name, such as two versions of an entry, become `NAME` and `NAME #2`.
    """
    versions: dict[str, list[Identity]] = {}
    seen = set[Path]()
    for path in paths:
        for log, header in _logs_at(Path(path).expanduser()):
            if (real := log.path.resolve()) not in seen:
                seen.add(real)
                first, second = (
                    _name_of_version(name, identity, versions.setdefault(name, []))
                    for name, identity in zip(header.names, header.identities, strict=True)
                )
                game, seed = header.settings["game"], header.settings.get("seed", 0)
                names = first, second
                games = map(functools.partial(with_players, sides=names), log.games())
                yield StoredMatch(log.path, game, seed, names, games)


def _logs_at(path: Path) -> Iterator[tuple[MatchLog, Header]]:
    if not path.is_dir():
        if not (log := MatchLog(path)).header:
            raise InputError(f"{path} is no match log.")
        yield log, log.header
        return
    earlier = read_index(path).earlier
    for inner in sorted(path.iterdir()):
        if inner.is_dir():
            if inner.name != SET_ASIDE and not (inner.is_symlink() or inner.name.startswith(".")):
                yield from _logs_at(inner)
        elif inner.suffix.lower() == ".jsonl" and is_log(inner):
            log = MatchLog(inner)
            if header := log.header:
                yield log, earlier.completed(inner.name, header)


def _name_of_version(name: str, identity: Identity, versions: list[Identity]) -> str:
    for number, known in enumerate(versions):
        if not known.change_in(identity) and not known.has_other_state_than(identity):
            if identity != known:
                versions[number] = known.joined(identity)._replace(
                    parts={**known.parts, **identity.parts}
                )
            break
    else:
        number = len(versions)
        versions.append(identity)
    return f"{name} #{number + 1}" if number else name


def with_players(record: GameRecord, sides: tuple[str, str]) -> GameRecord:
    """A game of a match between these sides, with their names in their seats."""
    players = sides[::-1] if (record.index or 0) % 2 else sides
    return record if record.players == players else replace(record, players=players)
