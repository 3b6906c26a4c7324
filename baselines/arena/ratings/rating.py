"""Placing one agent on the ladder."""

import dataclasses
import math
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from baselines.arena.match import check_games, evaluate
from baselines.arena.ratings.bradley_terry import Pairing, fit_ratings
from baselines.arena.ratings.ladder import ANCHOR, RUNGS, Ladder, shipped_ladder
from baselines.arena.reports import report
from baselines.arena.statistics import Z95, moments
from baselines.progress import progress_bar
from uttt_env.agents.base import Agent
from uttt_env.agents.specs import AgentLike, make_agent
from uttt_env.errors import check_number, check_seed
from uttt_env.kernels.random import sub_seed
from uttt_env.render.chart import Estimate, interval_chart

_PLAYER = len(RUNGS)  # the rated agent's number in a fit
_FIRST_ROUND = 16  # games
_LEAST_GAMES_SHARE = 0.7  # of `precision`: playing on cannot shrink the ladder's part of the error


@dataclass(frozen=True, repr=False)
class Rating(report.Report):
    """An agent's strength on the ladder, where `mcts:1000` is 1000 Elo."""

    agent: str
    game: str
    elo: float  # if `bound` is set, the bound
    elo_interval: tuple[float, float]  # 95%, including the ladder's own error
    mcts_equivalent: int  # the simulations that give MCTS this rating; 1 stands for `random`
    bound: Literal["lower", "upper"] | None  # "lower": above the top rung; "upper": below `random`
    games: int
    forfeits: int
    scores: dict[str, tuple[float, int]]  # the score and the number of games against each rung

    def __repr__(self) -> str:
        warning = f" (WARNING: {self.forfeits:,} of {self.games:,} games were FORFEITED)"
        return self._sentence() + warning * bool(self.forfeits)

    def _sentence(self) -> str:
        (low, high), size = self.elo_interval, float(f"{self.mcts_equivalent:.2g}")
        if self.bound == "lower":
            return f"at least {self.elo:,.0f} Elo: stronger than MCTS with {size:,.0f} simulations"
        if self.bound == "upper":
            return f"at most {self.elo:,.0f} Elo: weaker than random play"
        peer = f"MCTS with about {size:,.0f} simulations" if size > 1 else "random play"
        return f"{self.elo:,.0f} Elo ({low:,.0f} to {high:,.0f}): as strong as {peer}"

    def _csv_rows(self) -> report.Rows:
        names = "agent", "game", "elo", "mcts_equivalent", "bound", "games", "forfeits"
        yield *names, "elo_low", "elo_high"
        yield *(getattr(self, name) for name in names), *self.elo_interval

    def _fields(self) -> dict[str, Any]:
        return {"version": 1, **dataclasses.asdict(self)}

    def _repr_html_(self) -> str:
        rows = [
            *rung_estimates(shipped_ladder(self.game)).items(),
            (f"» {self.agent}", Estimate(self.elo, *self.elo_interval)),
        ]
        labels, estimates = zip(*sorted(rows, key=lambda row: -row[1].value), strict=True)
        chart = interval_chart(f"The ladder of {self.game}, in Elo", labels, estimates)
        played = [(rung, f"{score:.3f}", games) for rung, (score, games) in self.scores.items()]
        return report.html_card(
            f"{self.agent}: {self}",
            report.html_table([("against", "score", "games"), *played]),
            chart.svg(),
        )


def rung_estimates(ladder: Ladder) -> dict[str, Estimate]:
    rungs = zip(
        RUNGS,
        ladder.elo.tolist(),
        (Z95 * np.sqrt(ladder.covariance.diagonal())).tolist(),
        strict=True,
    )
    return {rung: Estimate(elo, elo - margin, elo + margin) for rung, elo, margin in rungs}


def rate(
    agent: AgentLike,
    *,
    game: str = "uttt",
    seed: int = 0,
    precision: float = 50,
    max_games: int = 2000,
    workers: int | None = None,
    executor: Executor | None = None,
    progress: bool = True,
) -> Rating:
    """Rate a spec, an Agent, a batch policy or a model against the rungs nearest to its strength.

    It plays until the 95% interval is within ±`precision` Elo, or `max_games` are played. Near the
    top of the ladder, the rungs' own error keeps the interval wider than that.
    """
    player, ladder = make_agent(agent), shipped_ladder(game)
    limits = check_number("precision", precision, 1, 1000), check_games(max_games)
    return place(
        player,
        game,
        ladder,
        check_seed(seed),
        *limits,
        progress,
        workers=workers,
        executor=executor,
    )


def _estimate(ladder: Ladder, pairs: dict[int, np.ndarray]) -> tuple[float, float, float]:
    """The rating, and the parts of its margin that come from the games and from the ladder."""
    pairings = [Pairing(_PLAYER, rung, counts.tolist()) for rung, counts in pairs.items()]
    fit = fit_ratings(_PLAYER + 1, pairings, dict(enumerate(ladder.elo)))
    influence = fit.influence[_PLAYER, :_PLAYER]
    variances = fit.covariance[_PLAYER, _PLAYER], influence @ ladder.covariance @ influence
    return (
        float(fit.elo[_PLAYER]),
        Z95 * math.sqrt(variances[0]),
        Z95 * math.sqrt(max(0, variances[1])),
    )


def _next_rung(ladder: Ladder, elo: float) -> int:
    """The nearest rung says the most. Each costs three times the one below, so lean downwards."""
    return int(np.abs(ladder.elo - (elo - 50)).argmin())


def place(
    player: Agent,
    game: str,
    ladder: Ladder,
    seed: int,
    precision: float,
    max_games: int,
    progress: bool,
    top: int = len(RUNGS) - 1,
    **options: Any,
) -> Rating:
    """Play rungs up to number `top`. `options` go to `evaluate`."""
    pairs: dict[int, np.ndarray] = {}
    rung, size, games, forfeits = ANCHOR, _FIRST_ROUND, 0, 0
    with progress_bar(f"Rating {player}", 1, progress) as update:
        while True:
            size = min(
                max(size, getattr(player, "batch_size", None) or 0) // 2 * 2, max_games - games
            )
            round_seed = sub_seed(seed, games)
            result = evaluate(
                player,
                RUNGS[rung],
                game=game,
                games=size,
                seed=round_seed,
                progress=False,
                **options,
            )
            pairs[rung] = pairs.get(rung, 0) + np.array(result.pairs)
            games, forfeits = games + size, forfeits + result.forfeits
            elo, own, inherited = _estimate(ladder, pairs)
            margin, rung = math.hypot(own, inherited), min(top, _next_rung(ladder, elo))
            above = _PLAYER - 1 in pairs and elo - own > ladder.elo[-1]
            below = 0 in pairs and elo + own < ladder.elo[0]
            allowed = math.sqrt(
                max(precision**2 - inherited**2, (_LEAST_GAMES_SHARE * precision) ** 2)
            )
            if above or below or (own <= allowed and rung in pairs) or games == max_games:
                break
            update(min(1, (allowed / own) ** 2), f"{elo:,.0f} ± {margin:,.0f} Elo")
            # A rung gets a short trial first; then up to twice its games, or what is still needed.
            needed = (
                min(games * ((own / allowed) ** 2 - 1), 2 * pairs[rung].sum())
                if rung in pairs
                else 0
            )
            size = _FIRST_ROUND * max(1, math.ceil(needed / _FIRST_ROUND))

    low, high = -math.inf if below else elo - margin, math.inf if above else elo + margin
    scores = {RUNGS[r]: (moments(pairs[r])[1], 2 * int(pairs[r].sum())) for r in sorted(pairs)}
    bound: Any = "lower" if above else "upper" if below else None
    stated = low if above else high if below else elo
    return Rating(
        str(player),
        game,
        stated,
        (low, high),
        ladder.simulations(elo),
        bound,
        games,
        forfeits,
        scores,
    )
