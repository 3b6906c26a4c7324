"""The result of a tournament, or of rating saved games."""

import itertools
import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Self

from baselines.evaluation.match_result import MatchResult, Tally, match_summary
from baselines.evaluation.tournament.crosstable import Crosstable, score_of_tally
from baselines.evaluation.tournament.losses import Losses
from baselines.evaluation.tournament.standings import Ranking, Standing
from baselines.evaluation.tournament.verdict import verdict_of
from baselines.reports import tables
from baselines.reports.chart import Estimate, IntervalChart
from baselines.reports.report import Report, Section
from baselines.reports.result import Result
from baselines.reports.viewer import Replay, replay_of
from baselines.reports.wording import elo_range, listed, signed
from uttt_env.errors import unknown
from uttt_env.games.description import find_game
from uttt_env.render.plain_text import shortened

# These keep every form usable, however many play.
_PLAYERS_IN_FULL = 200  # With more, the exports have no pairings, and only the first are shown.
_FIRST_PLAYERS, _PLAYERS_IN_CHART, _PLAYERS_IN_CROSS_TABLE = 50, 40, 30
_NAMED_COLUMNS = 10  # With more players, the cross table knows each by its place.
_PAIRINGS_ON_A_PAGE, _GAMES_IN_VIEWER = 10_000, 20


@dataclass(frozen=True, repr=False, kw_only=True)
class TournamentResult(Result):
    """Standings from the first down, and a tournament's matches by their two players' names."""

    game: str
    standings: list[Standing]
    first_move_elo: float  # what moving first is worth
    first_move_interval: tuple[float, float]
    seed: int | None = None  # None for saved games
    matches: dict[tuple[str, str], MatchResult] = field(default_factory=dict)  # none for those
    anchor: dict[str, float] | None = None  # the players whose Elo was given
    not_loaded: dict[str, str] = field(default_factory=dict)  # the reason, by name
    notes: list[str] = field(default_factory=list)  # warnings about the result
    _ranking: Ranking = field(compare=False)
    _losses: Mapping[str, Losses] = field(default_factory=dict, compare=False)  # in saved games

    @classmethod
    def _of(cls, ranking: Ranking, **fields: Any) -> Self:
        elo, *interval = ranking.first_move
        fields |= {"first_move_elo": elo, "first_move_interval": tuple(interval)}
        return cls(standings=ranking.standings, anchor=ranking.anchor, _ranking=ranking, **fields)

    def score(self, player: str, opponent: str) -> float | None:
        """One player's score against another, or None if they did not meet."""
        if match := self.matches.get((player, opponent)):
            return match.score
        if match := self.matches.get((opponent, player)):
            return 1 - match.score
        for name in (player, opponent):
            if name not in self._table.numbers and name not in self.not_loaded:
                raise unknown("player", name, self._table.names)
        return None if player in self.not_loaded else self._table.scores_of(player).get(opponent)

    @property
    def retries(self) -> dict[str, int]:
        """How often each player was asked again for a move, if it ever was."""
        counts: Counter[str] = Counter()
        for names, match in self.matches.items():
            counts.update(dict(zip(names, match.retries_by_side, strict=True)))
        return dict(+counts)

    @property
    def _table(self) -> Crosstable:
        return self._ranking.table

    @property
    def _is_in_full(self) -> bool:
        return len(self.standings) <= _PLAYERS_IN_FULL

    @property
    def _shown(self) -> list[Standing]:
        return self.standings if self._is_in_full else self.standings[:_FIRST_PLAYERS]

    @property
    def _groups(self) -> int:
        return self.standings[-1].group

    def _report(self) -> Report:
        about = f"{self.game}, {sum(each.games for each in self.standings) // 2:,} games"
        title = f"Tournament: {about}, seed {self.seed}" if self.matches else f"Standings: {about}"
        all_tables = [self._standings_table(self._shown)]
        if len(self.standings) <= _PLAYERS_IN_CROSS_TABLE:
            all_tables.append(self._cross_table())
        return Report(
            title=title,
            verdict=[verdict_of(self._ranking, self.matches, list(self.not_loaded))],
            chart=self._chart(),
            tables=all_tables,
            notes=self._notes(),
            details=self._details,
            games=self._replays,
        )

    def _scale(self) -> str:
        if not self.anchor:
            return "Elo over the average player"
        anchors = [f"{shortened(name, 30)} at {elo:,.0f}" for name, elo in self.anchor.items()]
        return f"Elo with {listed(anchors)}"

    def _elo_and_interval(self, standing: Standing) -> tuple[str, str]:
        write = "{:,.0f}".format if self.anchor and standing.group == 1 else signed
        if standing.name in (self.anchor or ()):
            return write(standing.elo), "anchor"
        return write(standing.elo), elo_range(*standing.elo_interval, write)

    def _label(self, standing: Standing) -> str:
        group = f"group {standing.group}: " if standing.group > 1 else ""
        return f"{group}{standing.rank}. {shortened(standing.name, 100)}"

    def _standings_table(self, standings: list[Standing]) -> tables.Table:
        """The games come last, since a phone may not have room for them."""
        rows: tables.Table = [("player", "Elo", "95% interval", "score", "forfeits", "games")]
        for each in standings:
            totals = f"{each.score:.3f}", f"{each.forfeits:,}", f"{each.games:,}"
            rows.append((self._label(each), *self._elo_and_interval(each), *totals))
        return rows

    def _cross_table(self) -> tables.Table:
        names = labels = [standing.name for standing in self.standings]
        headers = [shortened(name, 24) for name in names]
        if len(names) > _NAMED_COLUMNS or len(set(headers)) < len(names):
            headers = [f"#{place}" for place in range(1, len(names) + 1)]
            labels = [f"#{place} {name}" for place, name in enumerate(names, 1)]
        rows: tables.Table = [("score of", *(f"v {header}" for header in headers))]
        for name, label in zip(names, labels, strict=True):
            scores = map(self._table.scores_of(name).get, names)
            rows.append((label, *("-" if each is None else f"{each:.2f}" for each in scores)))
        return rows

    def _notes(self) -> list[str]:
        notes = [
            f"A score is points a game: 1 for a win, and 0.5 for a draw. Ratings are in "
            f"{self._scale()}. Moving first, as {find_game(self.game).player_names[0]}, is worth "
            f"{signed(self.first_move_elo)} Elo ({elo_range(*self.first_move_interval, signed)})."
        ]
        if not self._is_in_full:
            notes.append(
                f"These are the first {len(self._shown)} of {len(self.standings):,} players. The "
                ".html, .csv and .json exports have them all."
            )
        if any(math.isinf(end) for each in self.standings for end in each.elo_interval):
            notes.append(
                "A clean sweep sets no limit on a gap in Elo. The Elo that is stated adds about "
                "half a drawn game for each player."
            )
        pairs = itertools.pairwise(self.standings)
        if any(a.group == b.group and b.elo > a.elo + 0.5 for a, b in pairs):
            notes.append(
                "A full round robin is ranked by points. The ratings are in another order, since "
                "they also allow for any anchors and for who moved first."
            )
        if self._groups > 1:
            others = "other than the first " if self.anchor else ""
            notes.append(
                f"WARNING: No games link the {self._groups:,} groups. Each group {others}is rated "
                "over its own average player. To put them on one scale, anchor a player of each."
            )
        notes += [
            f"{name} was asked again for a move {count:,} times."
            for name, count in self.retries.items()
        ]
        notes += [f"NOT LOADED: {name}: {reason}" for name, reason in self.not_loaded.items()]
        return notes + [f"WARNING: {note}" for note in self.notes]

    def _chart(self) -> IntervalChart:
        """It has one scale, and so one group."""
        group = [standing for standing in self.standings if standing.group == 1]
        shown = group[:_PLAYERS_IN_CHART]
        whose = "" if shown == group else f" of the first {len(shown)}"
        whose += " in group 1" if self._groups > 1 else ""
        rows = {each.name: Estimate(each.elo, *each.elo_interval) for each in shown}
        return IntervalChart(f"Ratings{whose}, with 95% intervals", self._scale(), rows)

    def _matches_from_the_top(self) -> list[MatchResult]:
        places = {standing.name: place for place, standing in enumerate(self.standings)}
        pairs = sorted(self.matches, key=lambda pair: sorted(map(places.__getitem__, pair))[::-1])
        return [self.matches[pair] for pair in pairs]

    def _losses_by_player(self) -> Mapping[str, Losses]:
        """In a tournament, a player's lost game is to the lowest player that beat it."""
        losses = defaultdict(Losses, self._losses)
        for match in reversed(self._matches_from_the_top()):
            lost = {match.first: match.losses, match.second: match.wins}
            if match.forfeits or any(lost[name] and not losses[name].game for name in lost):
                for record in match.records:
                    if record.winner is not None:
                        losses[record.players[1 - record.winner]].add(record)
        return losses

    def _details(self) -> list[Section]:
        losses, sections = self._losses_by_player(), []
        if not self._is_in_full:
            everyone = self._standings_table(self.standings)
            sections.append(Section(f"All {len(self.standings):,} players", [everyone]))
        sections += [self._section_of(each, losses[each.name]) for each in self._shown]
        return sections + [
            Section(f"{shortened(name, 100)}: not loaded", [f"It did not play: {reason}"])
            for name, reason in self.not_loaded.items()
        ]

    def _section_of(self, player: Standing, losses: Losses) -> Section:
        """Its forfeits, its results against each opponent, and games to learn from."""
        title = f"{player.wins:,} won, {player.draws:,} drawn, {player.losses:,} lost"
        if player.forfeits:
            title += f", {player.forfeits:,} of them forfeited"
        against, most = self._table.against(player.name), _PAIRINGS_ON_A_PAGE // len(self._shown)
        most_met = set(sorted(against, key=lambda name: -sum(against[name]))[:most])
        rows: tables.Table = [("against", "won", "drawn", "lost", "score")]
        for each in self.standings:
            if each.name in most_met:
                label, tally = f"{each.rank}. {shortened(each.name, 40)}", against[each.name]
                rows.append((label, *map("{:,}".format, tally), f"{score_of_tally(*tally):.2f}"))
        parts, games = [*losses.parts(), rows], losses.replays()
        if len(against) > most:
            parts.append(f"These are {most:,} of its {len(against):,} opponents.")
        parts.append("Games that it lost, to step through:" if games else "It lost no game.")
        return Section(f"{self._label(player)}: {title}", parts, games)

    def _replays(self) -> list[Replay]:
        matches, replays = self._matches_from_the_top()[: _GAMES_IN_VIEWER // 2], []
        for match in matches:
            pairing = " v ".join(shortened(name, 30) for name in (match.first, match.second))
            for record in match._sample(min(6, _GAMES_IN_VIEWER // len(matches))):
                replay = replay_of(record)
                replays.append(replay._replace(label=f"{pairing}. {replay.label}"))
        return replays

    def _pairings(self) -> Iterator[dict[str, Any]]:
        for first in self._table.names:
            for second, tally in self._table.against(first).items():
                if first < second:
                    yield {"players": [first, second], **Tally(*tally)._asdict()}

    def _fields(self) -> dict[str, Any]:
        fields = {name: value for name, value in super()._fields().items() if name[0] != "_"}
        return fields | {
            "matches": list(map(match_summary, self.matches.values())),
            "retries": self.retries,
            "pairings": self._pairings() if self._is_in_full else None,
        }

    def _csv_rows(self) -> tables.Rows:
        names = [standing.name for standing in self.standings] if self._is_in_full else []
        last = "forfeits", "wins", "draws", "losses", "rank", "group"
        yield "player", "elo", "elo_low", "elo_high", "score", "games", *names, *last
        for each in self.standings:
            scores = map(self._table.scores_of(each.name).get, names) if names else ()
            others = (getattr(each, name) for name in last)
            yield each.name, each.elo, *each.elo_interval, each.score, each.games, *scores, *others
