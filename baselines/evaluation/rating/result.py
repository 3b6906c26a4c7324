"""A rating, with the curve of scores behind it."""

import dataclasses
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from baselines.evaluation.ledger import Ledger
from baselines.evaluation.rating.estimate import RatingEstimate, expected_scores
from baselines.evaluation.rating.ladder import Ladder, shipped_ladder
from baselines.evaluation.rating.schedule import bound_of
from baselines.evaluation.statistics import moments, score_estimate
from baselines.reports import tables
from baselines.reports.chart import Estimate, Line, LineChart
from baselines.reports.report import Report
from baselines.reports.result import Result, one_row
from baselines.reports.wording import elo_range
from uttt_env.render.plain_text import printable, shortened

_NOTABLE_GAP = 0.05  # between a score's interval and what the rating's interval expects
_MANY_REPEATS = 0.1
WARNING = "WARNING: "  # starts a note that casts doubt on the rating


class RungScore(NamedTuple):
    """An agent's result against one rung. Most ladders leave out pairs of two drawn games."""

    rung: str
    rung_elo: float
    games: int
    score: float
    score_interval: tuple[float, float]
    expected: float  # what the agent's rating predicts


@dataclass(frozen=True, repr=False)
class Rating(Result):
    """An agent's strength on the ladder, where `mcts:1000` is 1000 Elo."""

    agent: str
    game: str
    elo: float  # if `bound` is set, only a lower or an upper bound
    elo_interval: tuple[float, float]  # 95%
    mcts_equivalent: int  # the simulations that give MCTS this rating, within the sizes measured
    bound: Literal["lower", "upper"] | None  # "lower": above the top rung; "upper": below `random`
    games: int
    forfeits: int
    scores: dict[str, tuple[float, int]]  # the score and the number of games against each rung
    ladder_version: int = 1
    curve: list[RungScore] = dataclasses.field(default_factory=list)  # from the weakest rung up
    notes: list[str] = dataclasses.field(default_factory=list)  # surprising scores, and warnings
    retries: int = 0  # how often it was asked again for a move, as a `TextAgent` may be

    def __repr__(self) -> str:
        """Its first line is the rating alone."""
        table, notes = tables.text_table(self._table()), "\n".join(self._notes())
        return printable("\n\n".join([self._sentence(), table, notes]))

    def _report(self) -> Report:
        return Report(
            title=f"Rating of {self.agent}: {self.game}, {self.games:,} games",
            verdict=[
                f"On the ladder where mcts:1000 is 1000, {self.agent} has {self._sentence()}."
            ],
            chart=self._chart(),
            tables=[self._table()],
            notes=self._notes(),
        )

    def _sentence(self) -> str:
        if self.bound:
            stated = f"{'at least' if self.bound == 'lower' else 'at most'} {self.elo:,.0f} Elo"
        else:
            stated = f"{self.elo:,.0f} Elo ({elo_range(*self.elo_interval)})"
        sentence, ladder = f"{stated}: {self._peer()}", shipped_ladder(self.game)
        if ladder.ends_at_perfect_play:
            sentence += f"; perfect play, the top rung, has {ladder.elos[-1]:,.0f}"
        if self.forfeits:
            sentence += f" (WARNING: {self.forfeits:,} of {self.games:,} games were FORFEITED)"
        return sentence

    def _peer(self) -> str:
        largest, its_rating = max(shipped_ladder(self.game).mcts_ratings.items())
        if self.bound == "upper":
            return "weaker than random play"
        if self.elo > its_rating:
            degree = (
                "stronger than" if self.elo_interval[0] > its_rating else "at least as strong as"
            )
            return f"{degree} MCTS with {largest:,} simulations"
        size = float(f"{self.mcts_equivalent:.2g}")
        return "as strong as " + (
            f"MCTS with about {size:,.0f} simulations" if size > 1 else "random play"
        )

    def _table(self) -> tables.Table:
        rungs = f"rung of ladder {self.ladder_version}"
        header = rungs, "rung's Elo", "games", "agent's score", "95% interval", "expected"
        rows = []
        for rung, elo, games, score, (low, high), expected in self.curve:
            scores = f"{score:.2f}", f"{low:.2f} to {high:.2f}", f"{expected:.2f}"
            rows.append([rung, f"{elo:,.0f}", f"{games:,}", *scores])
        return [header, *rows]

    def _notes(self) -> list[str]:
        key = (
            f"The agent is {self.agent}. Elo is on the ladder, where mcts:1000 is 1000, and "
            'intervals are 95%. "Expected" is the score that its rating predicts.'
        )
        retries = [f"It was asked again for a move {self.retries:,} times."] if self.retries else []
        return [key, *retries, *self.notes]

    def _chart(self) -> LineChart:
        elos = [point.rung_elo for point in self.curve] or [self.elo]
        across = np.linspace(elos[0] - 100, elos[-1] + 100, 41)
        formula = list(map(Estimate.exact, expected_scores(self.elo, across)))
        scores = [Estimate(point.score, *point.score_interval) for point in self.curve]
        return LineChart(
            title=f"Score of {shortened(self.agent, 30)} against each rung, with its 95% interval",
            x_label="the rung's Elo (mcts:1000 is 1000)",
            y_label="score",
            lines=[
                Line(self.agent, elos[: len(scores)], scores),
                Line(f"expected at {self.elo:,.0f} Elo", across.tolist(), formula),
            ],
            is_score=True,
        )

    def _csv_rows(self) -> tables.Rows:
        names = "agent", "game", "elo", "mcts_equivalent", "bound", "games", "forfeits"
        return one_row(
            {name: getattr(self, name) for name in (*names, "elo_interval", "ladder_version")}
        )


def describe_rating(
    agent: str,
    ladder: Ladder,
    estimate: RatingEstimate,
    ledgers: Mapping[int, Ledger],
    precision: float,
) -> Rating:
    """`ledgers` has the games against each rung that was played, from the weakest up."""
    names, elos, bound = list(ladder.rungs), ladder.elos, bound_of(estimate, ladder.elos)
    elo, interval = {
        None: (estimate.elo, (estimate.low, estimate.high)),
        "lower": (estimate.low, (estimate.low, math.inf)),
        "upper": (estimate.high, (-math.inf, estimate.high)),
    }[bound]
    curve, scores = [], {}
    for rung, ledger in ledgers.items():
        score, low, high = score_estimate(ladder.evidence(ledger)[0])
        rung_elo, expected = float(elos[rung]), float(expected_scores(elo, elos)[rung])
        curve.append(RungScore(names[rung], rung_elo, len(ledger), score, (low, high), expected))
        scores[names[rung]] = moments(ledger.pairs)[1], len(ledger)
    played = ledgers.values()
    games = sum(map(len, played))

    doubts = []
    if not bound and estimate.margin > precision:
        doubts.append(
            f"The limit of {games:,} games came before ±{precision:g} Elo: raise max_games."
        )
    if any(not ledger[0].opening_plies for ledger in played):
        doubts.append(
            f"{agent} played from the empty board, while the rungs met in random openings."
        )
    if 2 * sum(ledger.evidence().sum() for ledger in played) < (1 - _MANY_REPEATS) * games:
        doubts.append("Many games repeated move for move. The interval counts repeats once.")
    return Rating(
        agent=agent,
        game=ladder.game,
        elo=elo,
        elo_interval=interval,
        mcts_equivalent=ladder.mcts_equivalent(estimate.elo),
        bound=bound,
        games=games,
        retries=sum(ledger.retries(0) for ledger in played),
        forfeits=sum(len(ledger.forfeited_by(0)) for ledger in played),
        scores=scores,
        ladder_version=ladder.ladder_version,
        curve=curve,
        notes=_departures(curve, interval) + [f"{WARNING}{doubt}" for doubt in doubts],
    )


def _departures(curve: list[RungScore], elo_interval: tuple[float, float]) -> list[str]:
    """Sentences on the rungs against which the score is far from what the rating predicts."""
    found: dict[str, list[str]] = {"better": [], "worse": []}
    for point in curve:
        least, most = expected_scores(np.array(elo_interval), np.array([point.rung_elo]))[:, 0]
        words = f"{point.rung} ({point.score:.2f}, not {point.expected:.2f})"
        if point.score_interval[0] > most + _NOTABLE_GAP:
            found["better"].append(words)
        elif point.score_interval[1] < least - _NOTABLE_GAP:
            found["worse"].append(words)
    return [
        f"It scores much {how} than its rating predicts against {' and '.join(rungs)}."
        for how, rungs in found.items()
        if rungs
    ]
