"""The result of a match."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from baselines.arena import statistics
from baselines.arena.ledger import Ledger, points_of
from baselines.arena.reports import report
from baselines.arena.reports.report import signed
from baselines.arena.statistics import Sprt, elo_of
from uttt_env.games.description import find_game
from uttt_env.games.record import GameRecord, record_to_json
from uttt_env.render.chart import Estimate, line_chart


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

    def _tallies(self) -> list[Sequence[object]]:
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
                "H0": f"H0 accepted ({test.elo0:g} Elo)",
                "H1": f"H1 accepted ({test.elo1:g} Elo)",
            }
            bounds = f"LLR {test.llr:.2f}, bounds {test.bounds[0]:.2f} and {test.bounds[1]:.2f}"
            figures.append(("SPRT", f"{verdicts.get(test.decision or '', 'undecided')}; {bounds}"))
        return figures + [("WARNING", note) for note in self.notes]

    def __repr__(self) -> str:
        figures = "\n".join(f"{name:<16}{value}" for name, value in self._figures())
        return "\n\n".join([self._title(), report.text_table(self._tallies()), figures])

    def _score_chart(self) -> str:
        ends = np.unique(np.linspace(0, self.games // 2, 21).round().astype(int))[1:]
        if isinstance(self.records, Ledger):
            points = self.records.rows["points"][: self.games]
        else:
            points = np.array([points_of(record, i % 2) for i, record in enumerate(self.records)])
        counts = [np.bincount((points[::2] + points[1::2])[:end], minlength=5) for end in ends]
        scores = [Estimate(statistics.moments(c)[1], *statistics.score_interval(c)) for c in counts]
        scores[-1] = Estimate(self.score, *self.score_interval)  # This one discounts repeats.
        return line_chart(
            "Score so far, with its 95% interval", "games", (2 * ends).tolist(), scores, (0, 1)
        ).svg()

    def _repr_html_(self) -> str:
        tables = report.html_table(self._tallies()), report.html_table(self._figures())
        return report.html_card(self._title(), *tables, self._score_chart())

    def _fields(self) -> dict[str, Any]:
        fields = {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}
        fields["by_seat"] = [tally._asdict() for tally in self.by_seat]
        if test := self.sprt:
            fields["sprt"] = dataclasses.asdict(test) | {
                "bounds": test.bounds,
                "decision": test.decision,
            }
        return {"version": 1, **fields, "records": map(record_to_json, self.records)}

    def _csv_rows(self) -> report.Rows:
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
