"""Round robins and gauntlets, rated jointly."""

import itertools
import math
import os
from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from baselines.arena.match import evaluate
from baselines.arena.openings import OpeningSource
from baselines.arena.ratings.bradley_terry import Pairing, fit_ratings
from baselines.arena.reports import report
from baselines.arena.reports.report import signed
from baselines.arena.result import MatchResult
from baselines.arena.statistics import Z95
from uttt_env.agents.specs import AgentLike, make_player
from uttt_env.errors import InputError, check_integer, check_seed
from uttt_env.kernels.random import sub_seed
from uttt_env.render.chart import Estimate, interval_chart

MAX_PLAYERS = 200


class Standing(NamedTuple):
    """One player's line in a tournament's table."""

    name: str
    elo: float  # relative to the average player
    elo_interval: tuple[float, float]  # open-ended for a player who won, or lost, every game
    score: float
    games: int


@dataclass(frozen=True, repr=False)
class TournamentResult(report.Report):
    """Standings from the strongest down, and each match by its two players' names."""

    game: str
    seed: int
    standings: list[Standing]
    matches: dict[tuple[str, str], MatchResult]

    def score(self, player: str, opponent: str) -> float | None:
        """One player's score against another, or None if they did not meet."""
        if (player, opponent) in self.matches:
            return self.matches[player, opponent].score
        return (
            1 - self.matches[opponent, player].score if (opponent, player) in self.matches else None
        )

    def _title(self) -> str:
        games = sum(match.games for match in self.matches.values())
        return f"Tournament: {self.game}, {games:,} games, seed {self.seed}"

    def _cross_table(self) -> list[Sequence[object]]:
        rows: list[Sequence[object]] = [
            ("player", "Elo", "95% interval", "score", *range(1, len(self.standings) + 1))
        ]
        for rank, (name, elo, (low, high), score, _) in enumerate(self.standings, 1):
            scores = (self.score(name, other.name) for other in self.standings)
            cross = ("-" if each is None else f"{each:.2f}" for each in scores)
            rows.append(
                (
                    f"{rank} {name}",
                    signed(elo),
                    f"{signed(low)} to {signed(high)}",
                    f"{score:.3f}",
                    *cross,
                )
            )
        return rows

    def _warnings(self) -> list[str]:
        return [f"WARNING: {note}" for match in self.matches.values() for note in match.notes]

    def __repr__(self) -> str:
        return "\n".join(
            [self._title(), "", report.text_table(self._cross_table()), *self._warnings()]
        )

    def _repr_html_(self) -> str:
        estimates = [Estimate(s.elo, *s.elo_interval) for s in self.standings]
        chart = interval_chart(
            "Elo, with 95% intervals", [s.name for s in self.standings], estimates
        )
        notes = report.html_table([line] for line in self._warnings())
        return report.html_card(
            self._title(), report.html_table(self._cross_table()), notes, chart.svg()
        )

    def _page_body(self) -> str:
        return "<br>".join(part._repr_html_() for part in (self, *self.matches.values()))

    def _fields(self) -> dict[str, Any]:
        matches = [
            {k: v for k, v in m._fields().items() if k != "records"} for m in self.matches.values()
        ]
        standings = [standing._asdict() for standing in self.standings]
        return {
            "version": 1,
            "game": self.game,
            "seed": self.seed,
            "standings": standings,
            "matches": matches,
        }

    def _csv_rows(self) -> report.Rows:
        names = [standing.name for standing in self.standings]
        yield "player", "elo", "elo_low", "elo_high", "score", "games", *names
        for name, elo, interval, score, games in self.standings:
            yield name, elo, *interval, score, games, *(self.score(name, other) for other in names)


def tournament(
    players: Sequence[AgentLike] | Mapping[str, AgentLike],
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
) -> TournamentResult:
    """Play a match between every two players; in a `gauntlet`, only between the first and each.

    A mapping names the players. `out` is a folder for a resumable log of each match. The other
    options are those of `evaluate`.
    """
    if isinstance(players, str):
        raise InputError("players must be a list of agents, not one spec.")
    check_integer("The number of players", len(players), 2, MAX_PLAYERS)
    agents = [
        make_player(player, game)
        for player in (players.values() if isinstance(players, Mapping) else players)
    ]
    names = [str(name) for name in (players if isinstance(players, Mapping) else agents)]
    names = [f"{name} #{i + 1}" if names.count(name) > 1 else name for i, name in enumerate(names)]
    if not isinstance(openings, str | os.PathLike | None):
        openings = list(openings)

    matches, pairings = {}, []
    for a, b in itertools.combinations(range(len(agents)), 2):
        if a == 0 or not gauntlet:
            matches[names[a], names[b]] = result = evaluate(
                agents[a],
                agents[b],
                game=game,
                games=games,
                seed=sub_seed(check_seed(seed), a * MAX_PLAYERS + b) % 2**32,
                workers=workers,
                opening_plies=opening_plies,
                openings=openings,
                out=None if out is None else Path(out, f"{a + 1}-v-{b + 1}.jsonl"),
                executor=executor,
                progress=progress,
            )
            pairings.append(Pairing(a, b, result.pairs))
    return TournamentResult(game, seed, _standings(names, pairings), matches)


def _standings(names: list[str], pairings: list[Pairing]) -> list[Standing]:
    fit = fit_ratings(len(names), pairings, {0: 0.0})
    centring = np.eye(len(names)) - 1 / len(names)
    elos, errors = centring @ fit.elo, np.sqrt(np.diag(centring @ fit.covariance @ centring))
    pairs = np.zeros((len(names), 5), np.int64)
    for pairing in pairings:
        pairs[pairing.first] += pairing.pairs
        pairs[pairing.second] += pairing.pairs[::-1]
    standings = []
    for name, elo, error, counts in zip(names, elos.tolist(), errors.tolist(), pairs, strict=True):
        score = float(counts @ range(5) / (4 * counts.sum()))
        interval = (
            -math.inf if score == 0 else elo - Z95 * error,
            math.inf if score == 1 else elo + Z95 * error,
        )
        standings.append(Standing(name, elo, interval, score, 2 * int(counts.sum())))
    return sorted(standings, key=lambda standing: -standing.elo)
