"""The result of a tournament."""

import dataclasses
import math
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

from baselines.evaluation.match_result import MatchResult, match_section, match_summary
from baselines.reports import tables
from baselines.reports.chart import Estimate, IntervalChart
from baselines.reports.report import Report, Section
from baselines.reports.result import Result
from baselines.reports.viewer import Replay, replay_of
from baselines.reports.wording import elo_range, likelihood, listed, signed
from uttt_env.render.plain_text import shortened

# These keep a page small however many play. The pairings of the strongest players come first.
_PAIRINGS_IN_DETAIL, _PLAYERS_IN_CHART, _GAMES_IN_VIEWER = 66, 60, 20
_NAMED_COLUMNS = 10  # With more players, the cross table knows each by its rank.


class _Line(NamedTuple):
    name: str
    elo: float  # relative to the average player, or to the anchors
    elo_interval: tuple[float, float]  # open-ended for a player who won, or lost, every game
    score: float
    games: int


class Standing(_Line):
    """One player's line in a tournament's table.

    As a tuple it is `(name, elo, elo_interval, score, games)`. `forfeits`, the number of games that
    it lost by forfeit, is an attribute only, and is not in the tuple.
    """

    forfeits: int = 0

    def __new__(
        cls,
        name: str,
        elo: float,
        elo_interval: tuple[float, float],
        score: float,
        games: int,
        forfeits: int = 0,
    ) -> Self:
        standing = super().__new__(cls, name, elo, elo_interval, score, games)
        standing.forfeits = forfeits
        return standing

    def _asdict(self) -> dict[str, Any]:  # type: ignore[misc]
        return super()._asdict() | {"forfeits": self.forfeits}

    def _replace(self, **changes: Any) -> Self:  # type: ignore[misc, override]
        return type(self)(**self._asdict() | changes)

    def __repr__(self) -> str:
        return f"{super().__repr__()[:-1]}, forfeits={self.forfeits})"


@dataclass(frozen=True, repr=False)
class TournamentResult(Result):
    """Standings from the strongest down, and each match by its two players' names."""

    game: str
    seed: int
    standings: list[Standing]
    matches: dict[tuple[str, str], MatchResult]
    anchor: dict[str, float] | None = None  # the players whose Elo was given
    not_loaded: dict[str, str] = dataclasses.field(default_factory=dict)  # the reason, by name
    notes: list[str] = dataclasses.field(default_factory=list)  # warnings about the result

    def score(self, player: str, opponent: str) -> float | None:
        """One player's score against another, or None if they did not meet."""
        if (player, opponent) in self.matches:
            return self.matches[player, opponent].score
        return (
            1 - self.matches[opponent, player].score if (opponent, player) in self.matches else None
        )

    def _report(self) -> Report:
        games = sum(match.games for match in self.matches.values())
        return Report(
            title=f"Tournament: {self.game}, {games:,} games, seed {self.seed}",
            verdict=[self._verdict()],
            chart=self._chart(),
            tables=[self._standings_table(), self._cross_table()],
            notes=self._notes(),
            details=self._details,
            games=self._replays,
        )

    def _verdict(self) -> str:
        """What its own matches show of the leader; or in a gauntlet, of the one who ran it."""
        count, leader = len(self.standings), self.standings[0].name
        is_gauntlet = len(self.matches) < count * (count - 1) // 2
        player = next(iter(self.matches))[0] if is_gauntlet else leader
        beaten: list[str] = []
        level: list[str] = []
        stronger: list[str] = []
        chances = {}
        for other in (standing.name for standing in self.standings if standing.name != player):
            if match := self.matches.get((player, other)):
                (low, high), chances[other] = match.score_interval, match.los
            else:
                match = self.matches[other, player]
                high, low = (1 - end for end in match.score_interval)
                chances[other] = 1 - match.los
            (beaten if low > 0.5 else stronger if high < 0.5 else level).append(other)

        if len(beaten) == count - 1:
            closest = min(chances, key=chances.__getitem__)
            verdict = (
                f"{player} is the strongest of the {count} players. It beat each of the others, "
                f"and is {likelihood(chances[closest])} sure to be stronger than {closest}, the "
                "closest."
            )
        else:
            findings = [
                f"{words} {listed(names)}"
                for words, names in [
                    ("stronger than", beaten),
                    ("weaker than", stronger),
                    ("too close to call against", level),
                ]
                if names
            ]
            verdict = (
                f"{leader} has the highest Elo of the {count} players. By its own matches, at 95% "
                f"confidence, {player} is {'; '.join(findings)}."
            )
        if forfeits := sum(match.forfeits for match in self.matches.values()):
            verdict += f" Forfeits decided {forfeits:,} of the games."
        if self.not_loaded:
            verdict += f" {listed(list(self.not_loaded))} could not be loaded, and did not play."
        return verdict

    def _scale(self) -> str:
        if not self.anchor:
            return "Elo over the average player"
        anchors = [f"{shortened(name, 30)} at {elo:,.0f}" for name, elo in self.anchor.items()]
        return f"Elo with {listed(anchors)}"

    def _standings_table(self) -> tables.Table:
        write = "{:,.0f}".format if self.anchor else signed
        rows: tables.Table = [
            ("player", self._scale(), "95% interval", "score", "games", "forfeits")
        ]
        for standing in self.standings:
            name, elo, interval, score, games = standing
            stated = "anchor" if name in (self.anchor or ()) else elo_range(*interval, write)
            rows.append(
                (name, write(elo), stated, f"{score:.3f}", f"{games:,}", f"{standing.forfeits:,}")
            )
        return rows

    def _cross_table(self) -> tables.Table:
        names = [standing.name for standing in self.standings]
        headers = [shortened(name, 24) for name in names]
        if len(set(headers)) < len(names):
            headers = names
        labels = names
        if len(names) > _NAMED_COLUMNS:
            headers = [str(rank) for rank in range(1, len(names) + 1)]
            labels = [f"{rank}. {name}" for rank, name in enumerate(names, 1)]
        rows: tables.Table = [("score of", *(f"v {header}" for header in headers))]
        for name, label in zip(names, labels, strict=True):
            scores = (self.score(name, other) for other in names)
            rows.append((label, *("-" if each is None else f"{each:.2f}" for each in scores)))
        return rows

    def _notes(self) -> list[str]:
        notes = ["A score is points a game: 1 for a win, and 0.5 for a draw."]
        if any(math.isinf(end) for each in self.standings for end in each.elo_interval):
            notes.append(
                "A clean sweep sets no limit on a gap in Elo. The Elo that is stated counts half "
                "a drawn game more in each match."
            )
        notes += [f"NOT LOADED: {name}: {reason}" for name, reason in self.not_loaded.items()]
        return notes + [f"WARNING: {note}" for note in self.notes]

    def _chart(self) -> IntervalChart:
        shown = self.standings[:_PLAYERS_IN_CHART]
        whose = "" if shown == self.standings else f" of the first {len(shown)}"
        rows = {each.name: Estimate(each.elo, *each.elo_interval) for each in shown}
        return IntervalChart(f"Ratings{whose}, with 95% intervals", self._scale(), rows)

    def _top_matches(self, count: int) -> list[MatchResult]:
        """The matches among the strongest."""
        ranks = {standing.name: rank for rank, standing in enumerate(self.standings)}
        pairings = sorted(self.matches, key=lambda pair: sorted(map(ranks.__getitem__, pair))[::-1])
        return [self.matches[pairing] for pairing in pairings[:count]]

    def _details(self) -> list[Section]:
        sections = [
            match_section(
                match,
                f"{match.first} v {match.second}: {match.wins:,} won, {match.draws:,} drawn, "
                f"{match.losses:,} lost",
            )
            for match in self._top_matches(_PAIRINGS_IN_DETAIL)
        ]
        if others := len(self.matches) - len(sections):
            where = "Their scores are in the table above, and their details in the JSON export."
            sections.append(Section(f"{others:,} more pairings", [where]))
        return sections

    def _replays(self) -> list[Replay]:
        matches, replays = self._top_matches(_GAMES_IN_VIEWER // 2), []
        for match in matches:
            pairing = " v ".join(shortened(name, 30) for name in (match.first, match.second))
            for record in match._sample(min(6, _GAMES_IN_VIEWER // len(matches))):
                replay = replay_of(record)
                replays.append(replay._replace(label=f"{pairing}. {replay.label}"))
        return replays

    def _fields(self) -> dict[str, Any]:
        return super()._fields() | {"matches": list(map(match_summary, self.matches.values()))}

    def _csv_rows(self) -> tables.Rows:
        names = [standing.name for standing in self.standings]
        yield "player", "elo", "elo_low", "elo_high", "score", "games", *names, "forfeits"
        for standing in self.standings:
            name, elo, interval, score, games = standing
            scores = (self.score(name, other) for other in names)
            yield name, elo, *interval, score, games, *scores, standing.forfeits
