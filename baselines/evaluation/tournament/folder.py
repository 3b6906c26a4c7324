"""A tournament's folder: a log for each match, and an index of whose games each log holds."""

import contextlib
import itertools
import json
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Self

from baselines.contests.entries import file_stem
from baselines.evaluation import same_play
from baselines.evaluation.ledger import Ledger
from baselines.evaluation.log import logged_settings
from baselines.evaluation.series import Series
from baselines.evaluation.tournament import by_places
from baselines.evaluation.tournament.players import Field, Player, Version
from baselines.models.python_files import digest_of_text
from uttt_env.errors import InputError
from uttt_env.files import (
    check_file,
    check_format,
    check_same_settings,
    open_exclusively,
    write_atomically,
)
from uttt_env.games.formats.match_log import parse_json
from uttt_env.kernels.random import sub_seed

FORMAT, VERSION = "uttt-env tournament", 1
_INDEX, _LOCK, _SET_ASIDE = "tournament.json", ".lock", "set-aside"
_MAX_INDEX_BYTES = 500_000_000


class Fixture(NamedTuple):
    """How the match between two players is played and logged."""

    sides: tuple[Player, Player]
    names: tuple[str, str]  # in its log
    seed: int
    out: Path | None = None

    @property
    def pair(self) -> frozenset[str]:
        return frozenset(side.key for side in self.sides)


def fixture_of(players: Iterable[Player], seed: int, folder: Path | None = None) -> Fixture:
    """It depends only on the two players' keys, and not on their order or on who else plays."""
    first, second = sorted(players, key=lambda player: player.key)
    stream = int(digest_of_text(json.dumps([first.key, second.key]))[:15], 16)
    out = folder and folder / f"{file_stem(first.key)}-v-{file_stem(second.key)}.jsonl"
    return Fixture((first, second), (first.key, second.key), sub_seed(seed, stream) % 2**32, out)


class TournamentFolder:
    """A context that locks the folder. Call `resume` and then `plan`, before any game."""

    def __init__(self, path: Path, settings: dict[str, Any], field: Field) -> None:
        self._path, self._settings, self._field = path, settings, field
        self._players = {player.key: player for player in field.players}
        self._versions: dict[str, Version] = {}
        self._logs: dict[str, list[str]] = {}  # the keys of each file's first and second side
        self._outdated: dict[str, str] = {}  # why a player's games no longer count
        self._strays: list[str] = []  # logs that are not known to be any current player's
        self.unchecked: list[str] = []  # players whose logged play could not be confirmed
        self.news: list[str] = []

    def __enter__(self) -> Self:
        try:
            self._path.mkdir(parents=True, exist_ok=True)
            self._lock = open_exclusively(self._path / _LOCK)
        except OSError as error:
            raise InputError(f"Cannot write {self._path}: {error.strerror}.") from None
        return self

    def __exit__(self, *error: object) -> None:
        self._lock.close()
        with contextlib.suppress(OSError):
            (self._path / _LOCK).unlink()

    def resume(self, make_series: Callable[[Fixture], Series]) -> dict[frozenset[str], Ledger]:
        """The games that still count, by their players' keys. A refusal moves nothing."""
        to_confirm = self._read()
        for key, version in self._versions.items():
            if key in self._players:
                if part := self._players[key].change_since(version):
                    self._outdated[key] = f"has changed ({part})"
            elif key not in self._field.not_loaded:
                self._outdated[key] = "is no longer listed"

        ledgers, checked = {}, set[str]()
        for file, keys in self._logs.items():
            if all(key in self._players and key not in self._outdated for key in keys):
                with make_series(fixture := self._logged_fixture(file)) as series:
                    for side, key in enumerate(keys):
                        turns = series.ledger.rows["moves"][:, side].sum()
                        if key not in checked and turns:
                            self._check_play(series, side, key, key in to_confirm)
                            checked |= {key} if turns >= same_play.FEWEST_MOVES else set()
                ledgers[fixture.pair] = series.ledger
        return {pair: games for pair, games in ledgers.items() if pair.isdisjoint(self._outdated)}

    def _check_play(self, series: Series, side: int, key: str, must_confirm: bool) -> None:
        try:
            doubts = series.check_play(side)
        except same_play.ChangedAgentError:
            self._outdated[key] = "now plays otherwise"
            return
        if doubts and must_confirm:
            self._outdated[key] = "cannot be told from its namesakes in the logs"
        elif doubts and self._players[key].name not in self.unchecked:
            self.unchecked.append(self._players[key].name)

    def _read(self) -> set[str]:
        """Read the index. Return the keys that logs are matched to only by a guess."""
        index = self._path / _INDEX
        if not index.exists():
            found = by_places.match_logs(self._path, self._field.players)
            self._logs, self._strays = found.logs, found.strays
            return found.guessed
        fields = parse_json(check_file(index, _MAX_INDEX_BYTES).read_bytes())
        check_format(index, fields, FORMAT, VERSION)
        try:
            self._versions = {key: dict(version) for key, version in fields["players"].items()}
            self._logs = {
                file: [str(first), str(second)]
                for file, (first, second) in fields["logs"].items()
                if Path(file).name == file and (self._path / file).is_file()
            }
            stored = dict(fields["settings"])
        except (AttributeError, KeyError, TypeError, ValueError):
            raise InputError(f"{index} is damaged. Restore it, or choose another folder.") from None
        if self._logs:
            check_same_settings(self._path, stored, self._settings)
        return set()

    def _logged_fixture(self, file: str) -> Fixture:
        first, second = (self._players[key] for key in self._logs[file])
        seed, out = self._settings["seed"], self._path / file
        if (seed_by_places := by_places.seed_of(file, seed)) is None:
            return fixture_of((first, second), seed)._replace(out=out)
        header = logged_settings(out)
        names = header.get("first", first.key), header.get("second", second.key)
        return Fixture((first, second), names, seed_by_places, out)

    def plan(self, pairs: Sequence[tuple[Player, Player]]) -> list[Fixture]:
        """Set aside the logs that no longer count, and give each of these matches its log."""
        kept = {
            file: keys
            for file, keys in self._logs.items()
            if self._outdated.keys().isdisjoint(keys)
        }
        files = {frozenset(keys): file for file, keys in kept.items()}
        fixtures, new = [], {}
        for pair in pairs:
            fixture = fixture_of(pair, self._settings["seed"], self._path)
            if fixture.pair in files:
                fixture = self._logged_fixture(files[fixture.pair])
            elif fixture.out:
                new[fixture.out.name] = list(fixture.names)
            fixtures.append(fixture)
        self._set_aside({*self._strays, *self._logs, *new} - kept.keys())

        versions = {player.key: player.version for player in self._field.players}
        versions |= {key: was for key, was in self._versions.items() if key not in self._outdated}
        fields = {"settings": self._settings, "players": versions, "logs": kept | new}
        text = json.dumps({"format": FORMAT, "version": VERSION} | fields, indent=1, sort_keys=True)
        write_atomically(self._path / _INDEX, text + "\n")
        return fixtures

    def _set_aside(self, files: set[str]) -> None:
        if not (paths := [self._path / file for file in files if (self._path / file).exists()]):
            return
        folders = (self._path / _SET_ASIDE / str(number) for number in itertools.count(1))
        folder = next(folder for folder in folders if not folder.exists())
        folder.mkdir(parents=True)
        for path in paths:
            path.rename(folder / path.name)
        self.news += [f"{key} {reason}." for key, reason in self._outdated.items()]
        self.news.append(
            f"Logs that no longer count were moved to {folder}: {len(paths):,} in all."
        )
