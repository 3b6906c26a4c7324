"""A tournament's folder: a log for each pair of players that has ever met in it."""

import itertools
import json
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from baselines.contests.entries import file_stem
from baselines.evaluation.ledger import Ledger
from baselines.evaluation.match_result import MatchResult
from baselines.evaluation.series import Series
from baselines.evaluation.tournament.players import Entrant
from baselines.models.python_files import digest_of_text
from baselines.storage.identity import SPEC
from baselines.storage.log import MatchLog
from baselines.storage.migrations.tournaments import seed_by_places
from baselines.storage.reading import SET_ASIDE
from baselines.storage.store import OtherPlayerError, Store
from baselines.storage.tournament_index import read_index, write_index
from uttt_env.files import check_same_settings
from uttt_env.kernels.random import sub_seed


class Fixture:
    """How the match between two players is played and logged.

    That depends only on their keys, and not on their order or on who else plays.
    """

    def __init__(self, pair: tuple[Entrant, Entrant], seed: int) -> None:
        self.pair, self._tournament_seed = pair, seed
        self.start_afresh()

    def start_afresh(self) -> None:
        self.sides = sorted(self.pair, key=lambda player: player.key)
        self.names = [side.key for side in self.sides]  # in its log
        stream = int(digest_of_text(json.dumps(self.names))[:15], 16)
        self.seed = sub_seed(self._tournament_seed, stream) % 2**32
        self.file = "-v-".join(map(file_stem, self.names)) + ".jsonl"
        self.ledger: Ledger | None = None

    def take_earlier_log(self, path: Path, keys: Sequence[str]) -> None:
        """A match that an earlier release named by places keeps that log, its seed and seats."""
        seed = seed_by_places(path.name, self._tournament_seed)
        if seed is not None and not path.with_name(self.file).exists():
            self.file, self.seed = path.name, seed
            self.sides.sort(key=lambda player: keys.index(player.key))
            if header := MatchLog(path).header:
                self.names = [header.settings["first"], header.settings["second"]]

    def begin(self, store: Store | None, options: dict[str, Any]) -> Series:
        """Only its ledger is kept here, since a large field has very many matches."""
        series = Series(
            [side.agent for side in self.sides],
            seed=self.seed,
            store=store / self.file if store else None,
            names=self.names,
            table_names=[side.key for side in self.sides],
            **options,
        )
        self.ledger = series.ledger
        return series

    def finish(self) -> MatchResult:
        """The match under its players' names, from the side of the one who is listed first."""
        assert self.ledger is not None
        if self.sides[0] is not self.pair[0]:
            self.ledger.reverse()
        self.ledger.sides = self.pair[0].name, self.pair[1].name
        return MatchResult.of(self.ledger, self.seed)


def resume(
    store: Store,
    settings: dict[str, Any],
    players: Sequence[Entrant],
    fixtures: Sequence[Fixture],
    begin: Callable[[Fixture], Series],
) -> list[str]:
    """Read these matches' logs, set aside those of changed players, and return the news of that.

    A refusal moves nothing.
    """
    index = read_index(store.path)
    if index.settings and any(store.path.glob("*.jsonl")):
        check_same_settings(store.path, index.settings, settings)
    for player in players:
        store.player(player.agent, **player.entry.traces({SPEC: player.description}, player.files))
    index.earlier.find_by_places({each.place: (each.key, each.agent) for each in players})
    earlier_files = {frozenset(keys): file for file, keys in index.earlier.keys.items()}

    # What one log shows of a version of a player holds for all the logs of that version.
    logs: defaultdict[tuple[Entrant, str], list[Fixture]] = defaultdict(list)
    refusals: dict[tuple[Entrant, str], str] = {}
    for fixture in fixtures:
        if file := earlier_files.get(frozenset(fixture.names)):
            fixture.take_earlier_log(store.path / file, index.earlier.keys[file])
        if not (store.path / fixture.file).exists() or not (series := begin(fixture)).header:
            continue
        header = index.earlier.completed(fixture.file, series.header)
        for side, player in enumerate(fixture.sides):
            version = player, json.dumps(header.identities[side], sort_keys=True)
            logs[version].append(fixture)
            try:
                if version not in refusals:
                    series.check_player(side, header)
            except OtherPlayerError as error:
                refusals[version] = f"{player.name} {error.reason}."

    news = list(dict.fromkeys(refusals.values()))
    if outdated := {fixture for version in refusals for fixture in logs[version]}:
        news.append(_set_aside(store, [fixture.file for fixture in outdated]))
    for fixture in outdated:
        fixture.start_afresh()
    write_index(store.path, index._replace(settings=settings))
    return news


def _set_aside(store: Store, files: list[str]) -> str:
    folders = (store.path / SET_ASIDE / str(number) for number in itertools.count(1))
    folder = next(folder for folder in folders if not folder.exists())
    folder.mkdir(parents=True)
    for file in files:
        (store.path / file).rename(folder / file)
    return f"Logs that no longer count were moved to {folder}: {len(files):,} in all."
