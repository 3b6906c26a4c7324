"""The result of a match."""

import dataclasses
import math
import typing
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from baselines.evaluation import statistics
from baselines.evaluation.ledger import Ledger, count_different, points_of
from baselines.evaluation.statistics import Sprt, elo_of
from baselines.reports import tables
from baselines.reports.chart import Estimate, Line, LineChart
from baselines.reports.report import Report
from baselines.reports.result import Result
from baselines.reports.viewer import replay_of
from baselines.reports.wording import elo_range, likelihood, signed
from uttt_env.games.description import find_game
from uttt_env.games.record import GameRecord, record_to_json
from uttt_env.render.plain_text import shortened

_GAMES_IN_VIEWER = 12
_VARY_THE_OPPONENT = (
    "One side can only start from the empty board, so give it an opponent that varies."
)


class Tally(NamedTuple):
    wins: int
    draws: int
    losses: int


def _tally(points: np.ndarray) -> Tally:
    return Tally(*np.bincount(points, minlength=3)[::-1].tolist())


def _duration(seconds: float) -> str:
    if seconds >= 0.9995:
        return f"{seconds:.3g} s"
    return f"{seconds * 1000:.3g} ms" if seconds >= 1e-4 else f"{seconds * 1e6:.1f} us"


def has_many_repeats(ledger: Ledger) -> bool:
    """Whether many pairs of games were the same as others, and not for the sake of forfeits."""
    return not ledger.counted["forfeit"].any() and ledger.share_of_different_pairs() < 0.9


def undecided_note(sprt: Sprt, games: int) -> str:
    return (
        f"The SPRT between {sprt.elo0:g} and {sprt.elo1:g} logistic Elo is UNDECIDED: it reached "
        f"the limit of {games:,} games first. Raise `games`; the command's default is 100,000."
    )


@dataclass(frozen=True, repr=False)
class MatchResult(Result):
    """A match, from the first side's point of view. Intervals are 95%."""

    game: str
    first: str
    second: str
    seed: int
    games: int
    wins: int
    draws: int
    losses: int
    by_seat: tuple[Tally, Tally]  # the first side's tally as player 0, and as player 1
    pairs: tuple[int, ...]  # how many pairs of games averaged 0, 1/4, 1/2, 3/4 and 1
    score: float
    score_interval: tuple[float, float]
    elo: float  # infinite after a clean sweep
    elo_interval: tuple[float, float]
    los: float  # the likelihood of superiority: how sure it is that this side is stronger
    forfeits: int  # by either side; they are counted among the wins and losses
    forfeits_by_side: tuple[int, int]
    distinct_games: int
    seconds_per_move: tuple[float, float] = dataclasses.field(compare=False)
    sprt: Sprt | None
    notes: list[str]  # warnings about the result
    records: Sequence[GameRecord]  # in order; the first side is player 0 in even games
    retries_by_side: tuple[int, int] = (0, 0)  # how often each was asked again for a move

    @property
    def retries(self) -> int:
        """How often a `TextAgent` on either side was asked again for a move."""
        return sum(self.retries_by_side)

    @classmethod
    def of(cls, ledger: Ledger, seed: int) -> Self:
        rows, points = ledger.counted, ledger.counted["points"]
        forfeits = len(ledger.forfeited_by(0)), len(ledger.forfeited_by(1))
        score, evidence = statistics.moments(ledger.pairs)[1], ledger.evidence()
        interval = statistics.score_interval(evidence)
        moves = np.maximum(1, rows["moves"].sum(axis=0))
        seconds = rows["seconds"].sum(axis=0, dtype=float) / moves
        distinct, notes = count_different(rows["hash"]), ledger.forfeit_notes()
        if has_many_repeats(ledger):
            advice = "Vary the openings more." if ledger.takes_openings else _VARY_THE_OPPONENT
            notes.append(
                f"Only {distinct:,} of the {len(rows):,} games differ, and the interval counts "
                f"repeats once. {advice}"
            )
        if ledger.sprt and not ledger.sprt.decision:
            notes.append(undecided_note(ledger.sprt, len(rows)))
        return cls(
            ledger.game,
            *ledger.sides,
            seed,
            len(rows),
            *_tally(points),
            by_seat=(_tally(points[::2]), _tally(points[1::2])),
            pairs=tuple(ledger.pairs),
            score=score,
            score_interval=interval,
            elo=elo_of(score),
            elo_interval=(elo_of(interval[0]), elo_of(interval[1])),
            los=statistics.likelihood_of_superiority(evidence),
            forfeits=sum(forfeits),
            forfeits_by_side=forfeits,
            distinct_games=distinct,
            seconds_per_move=tuple(seconds.tolist()),
            sprt=ledger.sprt,
            notes=notes,
            records=ledger,
            retries_by_side=(ledger.retries(0), ledger.retries(1)),
        )

    def _report(self) -> Report:
        about = f"{self.game}, {self.games:,} games, seed {self.seed}"
        return Report(
            title=f"{self.first} v {self.second}: {about}",
            verdict=[self._verdict()],
            chart=self._chart(),
            tables=[self._tallies(), self._figures()],
            notes=self._notes(),
            games=lambda: list(map(replay_of, self._sample(_GAMES_IN_VIEWER))),
        )

    def _names(self) -> tuple[str, str]:
        """The sides' names, which differ even if an agent played itself."""
        if self.first == self.second:
            return f"the first {self.first}", f"the second {self.second}"
        return self.first, self.second

    def _verdict(self) -> str:
        first, second = self._names()
        sentences = [self._who_is_stronger()]
        if test := self.sprt:
            gaps = {"H0": (test.elo0, test.elo1), "H1": (test.elo1, test.elo0)}
            if test.decision:
                accepted, rejected = gaps[test.decision]
                sentences.append(
                    f"The SPRT accepted a lead for {first} of {accepted:g} Elo, not {rejected:g}, "
                    "and stopped the match. The other figures do not allow for that stop."
                )
            else:
                sentences.append("The SPRT is undecided.")
        sentences += [
            f"{count:,} of the {self.games:,} games were forfeited by {name}."
            for name, count in zip((first, second), self.forfeits_by_side, strict=True)
            if count
        ]
        return " ".join(sentences)

    def _who_is_stronger(self) -> str:
        (leader, other), (low, high) = self._names(), self.elo_interval
        won, lost, chance, elo = self.wins, self.losses, self.los, self.elo
        if self.score < 0.5:
            leader, other, won, lost = other, leader, lost, won
            chance, elo, low, high = 1 - chance, -elo, -high, -low
        games = f"won {won:,}, drew {self.draws:,} and lost {lost:,}"
        if low <= 0:
            return (
                f"These games do not show whether {leader} or {other} is stronger: {leader} "
                f"{games}, and is {likelihood(chance)} likely to be the stronger."
            )
        lead = f"at least {low:,.0f} Elo (with 95% confidence)"
        if math.isfinite(elo):
            lead = f"{elo:,.0f} Elo (95% interval: {elo_range(low, high)})"
        return (
            f"{leader} is stronger than {other}, and that is {likelihood(chance)} sure. "
            f"It {games}: a lead of {lead}."
        )

    def _tallies(self) -> tables.Table:
        seats = zip(find_game(self.game).player_names, self.by_seat, strict=True)
        rows = [
            ("in all", self.wins, self.draws, self.losses),
            *((f"as {name}", *tally) for name, tally in seats),
        ]
        return [(f"games of {self._names()[0]}", "wins", "draws", "losses"), *rows]

    def _figures(self) -> tables.Table:
        """A column for each side, so that no number is in doubt about whose it is."""
        low, high = self.score_interval
        first = self._column(0, Estimate(self.score, low, high), self.los)
        second = self._column(1, Estimate(1 - self.score, 1 - high, 1 - low), 1 - self.los)
        return [(measure, first[measure], second[measure]) for measure in first]

    def _column(self, side: int, score: Estimate, chance: float) -> dict[str, str]:
        elo, low, high = map(elo_of, score)
        return {
            "measure": self._names()[side],
            "score a game": f"{score.value:.3f}",
            "score, 95% interval": f"{score.low:.3f} to {score.high:.3f}",
            "Elo over the other": signed(elo) if math.isfinite(elo) else "off the scale",
            "Elo, 95% interval": elo_range(low, high, signed),
            "likely the stronger": likelihood(chance),
            "forfeits": f"{self.forfeits_by_side[side]:,}",
            **({"retries": f"{self.retries_by_side[side]:,}"} if self.retries else {}),
            "time a move": _duration(self.seconds_per_move[side]),
        }

    def _notes(self) -> list[str]:
        notes = [f"A win scores 1 and a draw 0.5. Distinct games: {self.distinct_games:,}."]
        if test := self.sprt:
            state = f"{test.decision} accepted" if test.decision else "undecided"
            notes.append(
                f"SPRT of H0 ({test.elo0:g} logistic Elo) against H1 ({test.elo1:g}): {state}; "
                f"LLR {test.llr:.2f}, bounds {test.bounds[0]:.2f} and {test.bounds[1]:.2f}."
            )
        return notes + [f"WARNING: {note}" for note in self.notes]

    def _points(self) -> np.ndarray:
        """The first side's points in each game: 0, 1 or 2."""
        if isinstance(self.records, Ledger):
            return self.records.counted["points"]
        return np.array([points_of(record, i % 2) for i, record in enumerate(self.records)])

    def _chart(self) -> LineChart:
        ends = np.unique(np.linspace(0, self.games // 2, 21).round().astype(int))
        ends, pair_points = ends[ends > 0], self._points().reshape(-1, 2).sum(axis=1)
        counts = [np.bincount(pair_points[:end], minlength=5) for end in ends]
        scores = list(map(statistics.score_estimate, counts))
        scores[-1] = Estimate(self.score, *self.score_interval)  # This one discounts repeats.
        first, second = (shortened(name, 30) for name in self._names())
        return LineChart(
            f"Score of {first} against {second} so far, with its 95% interval",
            "games played",
            "score",
            [Line("", (2 * ends).tolist(), scores)],
            is_score=True,
        )

    def _sample(self, count: int) -> list[GameRecord]:
        """Up to `count` games: the first win, loss and draw, and others evenly spread."""
        points = self._points()
        firsts = np.unique(points, return_index=True)[1]
        pairs = np.linspace(0, self.games // 2 - 1, max(1, count // 2)).round().astype(int)
        spread = [game for pair in pairs.tolist() for game in (2 * pair, 2 * pair + 1)]
        chosen = list(dict.fromkeys([*firsts.tolist(), *spread]))[:count]
        return [self.records[index] for index in sorted(chosen)]

    def _fields(self) -> dict[str, Any]:
        fields = super()._fields() | {"retries": self.retries}
        fields["records"] = map(record_to_json, self.records)
        if test := self.sprt:
            fields["sprt"] = vars(test) | {"bounds": test.bounds, "decision": test.decision}
        return fields

    def _csv_rows(self) -> tables.Rows:
        names = find_game(self.game).action_names
        fields = "winner", "ending", "reason", "board", "opening_plies"
        yield "index", "player_0", "player_1", *fields, "moves"
        for record in self.records:
            moves = " ".join(names[action] for action in record.moves)
            yield record.index, *record.players, *(getattr(record, name) for name in fields), moves


def match_summary(match: MatchResult) -> dict[str, Any]:
    """A match's fields without its games."""
    return {name: value for name, value in match._fields().items() if name != "records"}


def ledger_of(match: MatchResult) -> Ledger:
    """For a match that was just played."""
    return typing.cast(Ledger, match.records)
