"""The result of a match."""

import dataclasses
import typing
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from baselines.arena import statistics
from baselines.arena.ledger import Ledger, points_of
from baselines.arena.reports import report, tables
from baselines.arena.reports.report import signed
from baselines.arena.statistics import Sprt, elo_of
from uttt_env.games.description import find_game
from uttt_env.games.record import GameRecord, record_to_json
from uttt_env.render.chart import Estimate, Line, LineChart, shortened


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


def undecided_note(sprt: Sprt, games: int) -> str:
    return (
        f"The SPRT between {sprt.elo0:g} and {sprt.elo1:g} logistic Elo is UNDECIDED: it reached "
        f"the limit of {games:,} games first. Raise `games`; the command's default is 100,000."
    )


@dataclass(frozen=True, repr=False)
class MatchResult(report.Report):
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
    pairs: tuple[int, ...]  # how many openings it scored 0, 1/4, 1/2, 3/4 and 1 in
    score: float
    score_interval: tuple[float, float]
    elo: float  # infinite after a clean sweep
    elo_interval: tuple[float, float]
    los: float  # the likelihood of superiority, from 0 to 1
    forfeits: int  # by either side; they are counted among the wins and losses
    forfeits_by_side: tuple[int, int]
    distinct_games: int
    seconds_per_move: tuple[float, float] = dataclasses.field(compare=False)
    sprt: Sprt | None
    notes: list[str]  # warnings about the result
    records: Sequence[GameRecord]  # in order; the first side is player 0 in even games

    @classmethod
    def of(cls, ledger: Ledger, seed: int) -> Self:
        rows = ledger.rows[: len(ledger)]
        points, forfeited = rows["points"], rows["points"][rows["forfeit"]]
        score, evidence = statistics.moments(ledger.pairs)[1], ledger.evidence()
        interval = statistics.score_interval(evidence)
        moves = np.maximum(1, rows["moves"].sum(axis=0))
        seconds = rows["seconds"].sum(axis=0, dtype=float) / moves
        distinct, notes = len(np.unique(rows["hash"])), ledger.forfeit_notes()
        if evidence.sum() < 0.9 * sum(ledger.pairs) and not notes:
            notes.append(
                f"Only {distinct:,} of the {len(rows):,} games differ, and the interval counts "
                "repeats once. Vary the openings more."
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
            forfeits=len(forfeited),
            forfeits_by_side=(int(np.sum(forfeited == 0)), int(np.sum(forfeited == 2))),
            distinct_games=distinct,
            seconds_per_move=tuple(seconds.tolist()),
            sprt=ledger.sprt,
            notes=notes + ledger.notes,
            records=ledger,
        )

    def _title(self) -> str:
        return f"{self.first} v {self.second}: {self.game}, {self.games:,} games, seed {self.seed}"

    def _tallies(self) -> tables.Table:
        seats = zip(find_game(self.game).player_names, self.by_seat, strict=True)
        rows = [
            ("in all", self.wins, self.draws, self.losses),
            *((f"as {name}", *tally) for name, tally in seats),
        ]
        return [(self.first, "wins", "draws", "losses"), *rows]

    def _figures(self) -> list[tuple[str, str]]:
        (low, high), (elo_low, elo_high) = self.score_interval, self.elo_interval
        figures = [
            ("score", f"{self.score:.3f} (95%: {low:.3f} to {high:.3f})"),
            ("Elo", f"{signed(self.elo)} (95%: {signed(elo_low)} to {signed(elo_high)})"),
            ("superiority", f"{self.los:.1%} likely"),
            ("distinct games", f"{self.distinct_games:,}"),
            ("forfeits", f"{self.forfeits:,}"),
            ("time a move", " v ".join(map(_duration, self.seconds_per_move))),
        ]
        if test := self.sprt:
            verdicts = {
                "H0": f"H0 accepted ({test.elo0:g} logistic Elo)",
                "H1": f"H1 accepted ({test.elo1:g} logistic Elo)",
            }
            bounds = f"LLR {test.llr:.2f}, bounds {test.bounds[0]:.2f} and {test.bounds[1]:.2f}"
            figures.append(("SPRT", f"{verdicts.get(test.decision or '', 'undecided')}; {bounds}"))
        return figures

    def _tables(self) -> list[tables.Table]:
        return [self._tallies(), [("measure", f"for {self.first}"), *self._figures()]]

    def _notes(self) -> list[str]:
        return [f"WARNING: {note}" for note in self.notes]

    def _text(self) -> str:
        figures = "\n".join(
            f"{name:<16}{value}"
            for name, value in self._figures() + [("WARNING", note) for note in self.notes]
        )
        return "\n\n".join([self._title(), tables.text_table(self._tallies()), figures])

    def _chart(self) -> LineChart:
        ends = np.unique(np.linspace(0, self.games // 2, 21).round().astype(int))[1:]
        if isinstance(self.records, Ledger):
            points = self.records.rows["points"][: self.games]
        else:
            points = np.array([points_of(record, i % 2) for i, record in enumerate(self.records)])
        counts = [np.bincount((points[::2] + points[1::2])[:end], minlength=5) for end in ends]
        scores = [Estimate(statistics.moments(c)[1], *statistics.score_interval(c)) for c in counts]
        scores[-1] = Estimate(self.score, *self.score_interval)  # This one discounts repeats.
        line = Line("", (2 * ends).tolist(), scores)
        return LineChart(
            f"Score of {shortened(self.first, 30)} so far, with its 95% interval",
            "games",
            [line],
            y_includes=(0, 1),
        )

    def _fields(self) -> dict[str, Any]:
        fields = {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}
        fields["by_seat"] = [tally._asdict() for tally in self.by_seat]
        if test := self.sprt:
            fields["sprt"] = dataclasses.asdict(test) | {
                "bounds": test.bounds,
                "decision": test.decision,
            }
        return {"version": 1, **fields, "records": map(record_to_json, self.records)}

    def _csv_rows(self) -> tables.Rows:
        names = find_game(self.game).action_names
        yield (
            "index",
            "player_0",
            "player_1",
            "winner",
            "ending",
            "reason",
            "board",
            "opening_plies",
            "moves",
        )
        for r in self.records:
            moves = " ".join(names[action] for action in r.moves)
            yield r.index, *r.players, r.winner, r.ending, r.reason, r.board, r.opening_plies, moves


def match_summary(match: MatchResult) -> dict[str, Any]:
    """A match's fields without its games."""
    return {name: value for name, value in match._fields().items() if name != "records"}


def match_evidence(match: MatchResult) -> np.ndarray:
    """The pairs of a match that was just played, with repeats counted once."""
    return typing.cast(Ledger, match.records).evidence()
