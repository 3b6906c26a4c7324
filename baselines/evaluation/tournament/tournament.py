"""Round robins and gauntlets, rated jointly."""

import contextlib
import functools
import itertools
import os
import sys
import warnings
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Executor
from pathlib import Path
from typing import Any

from baselines.contests.contest import MOST_LOADED, Contest
from baselines.contests.entries import read_entries
from baselines.engines.limits import Limits
from baselines.evaluation.ledger import Ledger, forfeit_note
from baselines.evaluation.match import check_games, tell_of_resuming
from baselines.evaluation.match_result import MatchResult, has_many_repeats
from baselines.evaluation.openings import OpeningSource
from baselines.evaluation.scheduler import play_series, workers_for
from baselines.evaluation.series import Series
from baselines.evaluation.tournament.crosstable import Crosstable
from baselines.evaluation.tournament.folder import Fixture, fixture_of, resume
from baselines.evaluation.tournament.players import Entrant, Field, load_field
from baselines.evaluation.tournament.result import TournamentResult
from baselines.evaluation.tournament.standings import check_anchor
from baselines.progress import announce_compiling, progress_bar
from baselines.reports.wording import listed
from baselines.storage.store import Store, open_store
from uttt_env.agents.specs import AgentLike
from uttt_env.errors import (
    IllegalMoveWarning,
    InputError,
    check_integer,
    check_seed,
)
from uttt_env.render.plain_text import printable
from uttt_env.threads import Workers

MAX_PLAYERS = 200
Ledgers = dict[str, Ledger]  # by each fixture's file


def tournament(
    players: Sequence[AgentLike] | Mapping[str, AgentLike] | str | os.PathLike[str],
    *,
    game: str = "uttt",
    games: int = 200,
    seed: int = 0,
    gauntlet: bool = False,
    workers: int | None = None,
    opening_plies: int | None = None,
    openings: OpeningSource | None = None,
    out: str | os.PathLike[str] | None = None,
    executor: Executor | None = None,
    progress: bool = True,
    anchor: Mapping[str, float] | None = None,
    shuffle_openings: bool = False,
    move_time: float | str | None = None,
    memory: int | str | None = None,
    trust_log: bool = False,
) -> TournamentResult:
    """Play a match between every two players; in a `gauntlet`, only between the first and each.

    A mapping names the players, and so does `"NAME=SPEC"`. In a folder, each `NAME.py` and each
    `NAME/agent.py` is the player NAME, and runs in a process of its own.

    anchor: fixes the Elo of some, as in `{"mcts:1000": 1000}`; without it the average is 0
    out: a folder for a log of each match. Another call plays only what is missing, such as the
        matches of a new or a changed player, or more `games`
    trust_log: keep the games of a player even if it cannot be established that it is the same

    The other options are those of `evaluate`.
    """
    entries = read_entries(players)
    check_integer("The number of players", len(entries), 2, MAX_PLAYERS)
    games, seed, limits = check_games(games), check_seed(seed), Limits.read(move_time, memory)
    path = None if out is None else Path(out).expanduser()
    contest = Contest.of(entries, game, limits, output=path and path / "output")
    if not isinstance(openings, str | os.PathLike | None):
        openings = list(openings)
    options: dict[str, Any] = {
        "game": contest.game,
        "games": games,
        "opening_plies": opening_plies,
        "openings": openings,
        "shuffle_openings": shuffle_openings,
        "conditions": limits.settings(),
    }
    announce_compiling(progress)

    with contextlib.ExitStack() as stack:
        field = stack.enter_context(load_field(contest, entries, Workers(workers).count, gauntlet))
        pool = workers_for([player.agent for player in field.players], workers, executor)
        anchor = _read_anchor(anchor, field)
        pairs = list(itertools.combinations(field.players, 2))
        pairs = pairs[: len(field.players) - 1] if gauntlet else pairs
        ledgers: Ledgers = {}
        fixtures = [fixture_of(pair, seed) for pair in pairs]
        store = stack.enter_context(open_store(path, trust_log, pool.is_local))
        make_series = functools.partial(_make_series, store=store, **options)
        if store:
            settings = {"game": contest.game, "seed": seed} | limits.settings()
            fixtures, ledgers, news = resume(store, settings, field, fixtures, make_series)
            if progress:
                for line in news:
                    print(printable(line), file=sys.stderr)
                tell_of_resuming(store, sum(ledger.games_added for ledger in ledgers.values()))
        _play(field, fixtures, ledgers, make_series, stack.enter_context(pool), games, progress)

    matches = {}
    for (first, second), fixture in zip(pairs, fixtures, strict=True):
        ledger = ledgers[fixture.file]
        if fixture.sides[0] is not first:
            ledger.reverse()
        ledger.sides = first.name, second.name
        matches[ledger.sides] = MatchResult.of(ledger, fixture.seed)
    played = [ledgers[fixture.file] for fixture in fixtures]
    if forfeits := _forfeit_notes(played):
        warnings.warn(printable("\n".join(forfeits)), IllegalMoveWarning, stacklevel=2)
    notes = forfeits + _doubts(played, field.players)
    return TournamentResult._of(
        Crosstable.of_matches(matches),
        anchor,
        game=game,
        seed=seed,
        matches=matches,
        not_loaded=field.not_loaded,
        notes=notes,
    )


def _make_series(fixture: Fixture, store: Store | None, **options: Any) -> Series:
    return Series(
        [side.agent for side in fixture.sides],
        seed=fixture.seed,
        store=store / fixture.file if store else None,
        names=fixture.names,
        table_names=[side.key for side in fixture.sides],
        **options,
    )


def _read_anchor(anchor: Mapping[str, float] | None, field: Field) -> dict[str, float] | None:
    for name in field.not_loaded:
        if isinstance(anchor, Mapping) and name in anchor:
            raise InputError(f"The anchor {name} cannot be loaded: {field.not_loaded[name]}")
    return check_anchor(anchor, [player.name for player in field.players])


def _in_playing_order(fixtures: Sequence[Fixture]) -> list[Fixture]:
    """In rounds in which nobody plays twice. A large field plays in groups, two at a time."""
    size = min(MOST_LOADED // 2, 1 + max(side.place for each in fixtures for side in each.sides))

    def turn(fixture: Fixture) -> tuple[int, int, int]:
        a, b = sorted(side.place for side in fixture.sides)
        return a // size, b // size, (a + b) % size

    return sorted(fixtures, key=turn)


def _play(
    field: Field,
    fixtures: Sequence[Fixture],
    ledgers: Ledgers,
    make_series: Callable[[Fixture], Series],
    pool: Workers,
    games: int,
    progress: bool,
) -> None:
    """Complete `ledgers`."""
    to_play = [
        fixture
        for fixture in _in_playing_order(fixtures)
        if fixture.file not in ledgers or not ledgers[fixture.file].is_complete
    ]
    under_way: dict[Series, Fixture] = {}
    done = sum(ledgers[each.file].games_added for each in to_play if each.file in ledgers)
    counted: dict[Series, int] = {}  # how many of its games are among those done

    def begin(fixture: Fixture) -> Series:
        series = make_series(fixture)
        ledgers[fixture.file], under_way[series] = series.ledger, fixture
        counted[series] = series.ledger.games_added
        return series

    def report(series: Series) -> None:
        nonlocal done
        sides = under_way[series].sides
        done += series.ledger.games_added - counted[series]
        counted[series] = series.ledger.games_added
        update(done, " v ".join(side.name for side in sides))
        field.note_playing(sides)
        if series.ledger.is_complete:
            del under_way[series], counted[series]

    with progress_bar("Tournament", max(1, games * len(to_play)), progress) as update:
        play_series(map(begin, to_play), pool, report)


def _forfeit_notes(ledgers: Sequence[Ledger]) -> list[str]:
    """One sentence for each player that forfeited."""
    sides: dict[str, list[tuple[Ledger, int]]] = {}
    for ledger in sorted(ledgers, key=lambda ledger: sorted(ledger.sides)):
        for side, name in enumerate(ledger.sides):
            sides.setdefault(name, []).append((ledger, side))
    notes = []
    for name, played in sorted(sides.items()):
        lost = [(ledger, ledger.forfeited_by(side)) for ledger, side in played]
        if count := sum(len(indices) for _, indices in lost):
            reasons = (ledger[index].reason for ledger, indices in lost for index in indices[:100])
            games = sum(len(ledger) for ledger, _ in played)
            notes.append(forfeit_note(name, count, games, sorted(reasons)))
    return notes


def _doubts(ledgers: Sequence[Ledger], players: Sequence[Entrant]) -> list[str]:
    """One sentence for each kind of doubt, however many matches it concerns."""
    notes = []
    if repetitive := sum(map(has_many_repeats, ledgers)):
        notes.append(
            f"In {repetitive:,} of the {len(ledgers):,} matches, games repeated move for move. "
            "The intervals count repeats once, and each match's notes say more."
        )
    if edited := sorted(player.name for player in players if player.was_edited()):
        notes.append(
            f"The code of {listed(edited)} changed during the tournament, so both versions may "
            "have played. Run it again."
        )
    return notes
