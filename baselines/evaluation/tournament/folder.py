"""A tournament's folder: a log for each pair of players that has ever met in it."""

import itertools
import json
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from baselines.contests.entries import file_stem
from baselines.evaluation.ledger import Ledger
from baselines.evaluation.series import Series
from baselines.evaluation.tournament.players import Entrant, Field
from baselines.models.python_files import digest_of_text
from baselines.storage.identity import SPEC, Identity
from baselines.storage.log import MatchLog
from baselines.storage.migrations.tournaments import seed_by_places
from baselines.storage.reading import SET_ASIDE
from baselines.storage.store import OtherPlayerError, Store
from baselines.storage.tournament_index import Index, read_index, write_index
from uttt_env.files import check_same_settings
from uttt_env.kernels.random import sub_seed


class Fixture(NamedTuple):
    """How the match between two players is played and logged."""

    sides: tuple[Entrant, Entrant]
    names: tuple[str, str]  # in its log
    seed: int
    file: str


def fixture_of(players: Iterable[Entrant], seed: int) -> Fixture:
    """It depends only on the two players' keys, and not on their order or on who else plays."""
    first, second = sorted(players, key=lambda player: player.key)
    stream = int(digest_of_text(json.dumps([first.key, second.key]))[:15], 16)
    file = f"{file_stem(first.key)}-v-{file_stem(second.key)}.jsonl"
    return Fixture((first, second), (first.key, second.key), sub_seed(seed, stream) % 2**32, file)


class Resumed(NamedTuple):
    fixtures: list[Fixture]
    ledgers: dict[str, Ledger]  # of the logs that count, by their files
    news: list[str]  # what was set aside, and why


def resume(
    store: Store,
    settings: dict[str, Any],
    field: Field,
    fixtures: Sequence[Fixture],
    make_series: Callable[[Fixture], Series],
) -> Resumed:
    """Read these matches' logs, and set aside those of changed players. A refusal moves nothing."""
    index = read_index(store.path)
    if index.settings and any(store.path.glob("*.jsonl")):
        check_same_settings(store.path, index.settings, settings)
    for player in field.players:
        store.player(player.agent, **player.entry.traces({SPEC: player.description}, player.files))
    index.earlier.find_by_places({each.place: (each.key, each.agent) for each in field.players})
    earlier_files = {frozenset(keys): file for file, keys in index.earlier.keys.items()}
    as_logged = [
        _as_logged(fixture, earlier_files.get(frozenset(fixture.names)), store, index, settings)
        for fixture in fixtures
    ]

    ledgers: dict[str, Ledger] = {}
    identities: dict[str, list[Identity]] = {}
    versions: dict[Entrant, list[Identity]] = {player: [] for player in field.players}
    refused: dict[Entrant, list[Identity]] = {}
    news: dict[str, None] = {}
    for fixture in as_logged:
        if (store.path / fixture.file).exists() and (series := make_series(fixture)).header:
            header = index.earlier.completed(fixture.file, series.header)
            ledgers[fixture.file] = series.ledger
            identities[fixture.file] = [
                _only_copy(identity, versions[player])
                for player, identity in zip(fixture.sides, header.identities, strict=True)
            ]
            for side, player in enumerate(fixture.sides):
                try:
                    if header.identities[side] not in refused.get(player, ()):
                        series.check_player(side, header)
                except OtherPlayerError as error:
                    refused.setdefault(player, []).append(header.identities[side])
                    news[f"{player.name} {error.reason}."] = None
            field.note_playing(fixture.sides)

    # What one log has shown of a version of a player holds for all the logs of that version.
    outdated = {
        fixture.file
        for fixture in as_logged
        for player, identity in zip(fixture.sides, identities.get(fixture.file, ()), strict=False)
        if identity in refused.get(player, ())
    }
    if outdated:
        news[_set_aside(store, outdated)] = None
    write_index(store.path, index._replace(settings=settings))
    return Resumed(
        [
            new if old.file in outdated else old
            for new, old in zip(fixtures, as_logged, strict=True)
        ],
        {file: ledger for file, ledger in ledgers.items() if file not in outdated},
        list(news),
    )


def _only_copy(identity: Identity, known: list[Identity]) -> Identity:
    """A player's identity stands in each of its logs, and a large field has very many."""
    if identity not in known:
        known.append(identity)
    return known[known.index(identity)]


def _as_logged(
    fixture: Fixture, file: str | None, store: Store, index: Index, settings: dict[str, Any]
) -> Fixture:
    """A match that an earlier release named by places keeps that log, its seed and its seats."""
    seed = seed_by_places(file, settings["seed"]) if file else None
    if file is None or seed is None or (store.path / fixture.file).exists():
        return fixture
    sides = fixture.sides if index.earlier.keys[file] == fixture.names else fixture.sides[::-1]
    header = MatchLog(store.path / file).header
    names = (header.settings["first"], header.settings["second"]) if header else fixture.names
    return Fixture(sides, names, seed, file)


def _set_aside(store: Store, files: set[str]) -> str:
    folders = (store.path / SET_ASIDE / str(number) for number in itertools.count(1))
    folder = next(folder for folder in folders if not folder.exists())
    folder.mkdir(parents=True)
    for file in files:
        (store.path / file).rename(folder / file)
    return f"Logs that no longer count were moved to {folder}: {len(files):,} in all."
