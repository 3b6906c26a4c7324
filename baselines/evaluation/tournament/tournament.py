"""Round robins and gauntlets, rated jointly."""

import contextlib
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
from baselines.evaluation.match_result import has_many_repeats
from baselines.evaluation.openings import OpeningSource
from baselines.evaluation.scheduler import play_series, workers_for
from baselines.evaluation.series import Series
from baselines.evaluation.tournament.crosstable import Crosstable
from baselines.evaluation.tournament.folder import Fixture, resume
from baselines.evaluation.tournament.players import Entrant, load_field
from baselines.evaluation.tournament.result import TournamentResult
from baselines.evaluation.tournament.standings import Standing, check_anchor, rank_players
from baselines.progress import announce_compiling, progress_bar
from baselines.reports.wording import listed
from baselines.storage.store import open_store
from uttt_env.agents.specs import AgentLike
from uttt_env.errors import IllegalMoveWarning, check_integer, check_seed
from uttt_env.render.plain_text import printable
from uttt_env.threads import Workers

MAX_PLAYERS = 200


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
    contest = Contest(entries, game, limits, output=path and path / "output")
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
        field, not_loaded = stack.enter_context(
            load_field(contest, Workers(workers).count, gauntlet)
        )
        pool = workers_for([player.agent for player in field], workers, executor)
        anchor = check_anchor(anchor, [player.name for player in field], not_loaded)
        pairs = list(itertools.combinations(field, 2))
        fixtures = [Fixture(pair, seed) for pair in pairs if pair[0] is field[0] or not gauntlet]
        store = stack.enter_context(open_store(path, trust_log, pool.is_local))

        def begin(fixture: Fixture) -> Series:
            contest.note_playing(player.agent for player in fixture.pair)
            return fixture.begin(store, options)

        if store:
            settings = {"game": contest.game, "seed": seed} | limits.settings()
            news = resume(store, settings, field, fixtures, begin)
            if progress:
                sys.stderr.writelines(f"{printable(line)}\n" for line in news)
                logged = [each.ledger.games_added for each in fixtures if each.ledger is not None]
                tell_of_resuming(store, sum(logged))
        _play(contest, fixtures, begin, stack.enter_context(pool), progress)

    matches = {(match.first, match.second): match for match in map(Fixture.finish, fixtures)}
    ledgers = [fixture.ledger for fixture in fixtures if fixture.ledger]
    ranking = rank_players(Crosstable.of_matches(matches), anchor)
    if forfeits := _forfeit_notes(ledgers, ranking.standings):
        warnings.warn(printable("\n".join(forfeits)), IllegalMoveWarning, stacklevel=2)
    notes = forfeits + _doubts(ledgers, field)
    return TournamentResult._of(
        ranking, game=game, seed=seed, matches=matches, not_loaded=not_loaded, notes=notes
    )


def _play(
    contest: Contest,
    fixtures: Sequence[Fixture],
    begin: Callable[[Fixture], Series],
    pool: Workers,
    progress: bool,
) -> None:
    """In rounds in which nobody plays twice. A large field plays in groups, two at a time."""
    to_play = [each for each in fixtures if each.ledger is None or not each.ledger.is_complete]
    size, under_way, ended = min(MOST_LOADED // 2, len(contest.entries)), set(), 0

    def turn(fixture: Fixture) -> tuple[int, int, int]:
        a, b = (player.place for player in fixture.pair)
        return a // size, b // size, (a + b) % size

    def report(series: Series) -> None:
        nonlocal ended
        contest.note_playing(series.sides)
        under_way.add(series)
        if series.ledger.is_complete:
            under_way.remove(series)
            ended += 1
        in_part = sum(each.ledger.games_added / len(each.ledger.rows) for each in under_way)
        update(ended + in_part, " v ".join(series.ledger.sides))

    with progress_bar("Tournament", max(1, len(to_play)), progress) as update:
        play_series(map(begin, sorted(to_play, key=turn)), pool, report)


def _forfeit_notes(ledgers: Sequence[Ledger], standings: Sequence[Standing]) -> list[str]:
    """One sentence for each player that forfeited."""
    reasons: dict[str, list[str]] = {each.name: [] for each in standings}
    for ledger, side in itertools.product(ledgers, (0, 1)):
        reasons[ledger.sides[side]] += [ledger[i].reason for i in ledger.forfeited_by(side)[:100]]
    return [
        forfeit_note(each.name, each.forfeits, each.games, sorted(reasons[each.name]))
        for each in sorted(standings)
        if each.forfeits
    ]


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
