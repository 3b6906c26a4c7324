"""Are ratings honest and quick, for agents of any style?"""

import itertools
import os
import time
from collections.abc import Iterator
from typing import Any

import numpy as np

import baselines
import uttt_env
from baselines.evaluation.rating.ladder import shipped_ladder
from benchmarks.common import RUNS, Row, at_least, at_most, judged

ALL_GAMES = ("uttt", "uttt-codingame", "othello")
SEEDS = 40
PRECISION = float(os.environ.get("UTTT_COVERAGE_PRECISION", "50"))  # Halving it costs 4 times.
_CORNER_FIRST = np.array([[30, -12, 0, -1], [-12, -15, -3, -3], [0, -3, 0, -1], [-1, -3, -1, -1]])


def square_table(observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
    """A fixed score for each square: corners first in Othello, and centres in UTTT."""
    if masks.shape[1] == 81:
        cell = np.array([[2, 1, 2], [1, 3, 1], [2, 1, 2]])
        table = (np.tile(cell, (3, 3)) + np.kron(cell, np.ones((3, 3))) / 2 - 4).ravel()
    else:
        table = np.append(np.pad(_CORNER_FIRST, (0, 4), "symmetric"), 0)
    return np.tile(table, (len(masks), 1))


def _styles(game: str) -> dict[str, Any]:
    ppo = RUNS / f"{game}-ppo/model.zip"
    if not ppo.exists():
        baselines.train_ppo(game, ppo.parent, minutes=1, progress=False)
    specs = "minimax:1", "minimax:2", "hybrid:0.5,depth=1,playouts=4", "mc:2", "zero:0"
    return {f"`{spec}`": spec for spec in specs} | {
        "a square table": square_table,
        "the same, sampled": uttt_env.make_agent(square_table, sample=True, temperature=2),
        "a minute of PPO": uttt_env.make_agent(f"sb3:{ppo}"),
    }


def _rate(agent: Any, game: str, seed: int = 0, precision: float = 50) -> baselines.Rating:
    return baselines.rate(agent, game=game, seed=seed, precision=precision, progress=False)


def _coverage(game: str) -> Iterator[Row]:
    """The truth for each interval is the mean rating of the other seeds."""
    shares = []
    for name, agent in _styles(game).items():
        ratings = [_rate(agent, game, seed, PRECISION) for seed in range(SEEDS)]
        elos = np.array([rating.elo for rating in ratings])
        lows, highs = np.array([rating.elo_interval for rating in ratings]).T
        truths = (elos.sum() - elos) / (SEEDS - 1)
        shares.append(share := float(np.mean((lows <= truths) & (truths <= highs))))
        games = np.mean([rating.games for rating in ratings])
        margin = np.median(highs - lows) / 2
        result = f"{share:.1%}; {elos.mean():,.0f} Elo, ±{margin:.0f} in {games:,.0f} games"
        yield Row(f"{game}: coverage for {name}", result, "85%", share >= 0.85)
    yield Row(f"{game}: coverage in all", f"{np.mean(shares):.1%}", "93%", np.mean(shares) >= 0.93)


def uttt() -> Iterator[Row]:
    yield from _coverage("uttt")


def codingame() -> Iterator[Row]:
    yield from _coverage("uttt-codingame")


def othello() -> Iterator[Row]:
    yield from _coverage("othello")


def _timed(agent: Any, game: str) -> tuple[baselines.Rating, float]:
    baselines.evaluate(agent, "mcts:2", game=game, games=2, progress=False)  # Compile first.
    baselines.evaluate("zero:1", "random", game=game, games=2, progress=False)
    began = time.perf_counter()
    return _rate(agent, game), time.perf_counter() - began


def _text(rating: baselines.Rating) -> str:
    return "{:,.0f} Elo ({:,.0f} to {:,.0f})".format(rating.elo, *rating.elo_interval)


def speed() -> Iterator[Row]:
    for game in ALL_GAMES:
        for name, agent, limit in [
            ("a square table", square_table, 10),
            ("`zero:0`", "zero:0", 10),
            ("`zero:30`", "zero:30", 15),
        ]:
            rating, seconds = _timed(agent, game)
            is_precise = max(abs(np.subtract(rating.elo_interval, rating.elo))) <= 50
            result = f"{_text(rating)} in {seconds:.1f} s"
            yield Row(
                f"{game}: rating {name}",
                result,
                f"±50 in {limit} s",
                is_precise and seconds < limit,
            )


def top() -> Iterator[Row]:
    for game in ALL_GAMES:
        weaker, stronger = _rate("zero:30", game), _rate("zero:500", game)
        are_apart = weaker.elo_interval[1] < stronger.elo_interval[0] and not stronger.bound
        yield Row(
            f"{game}: `zero:30` and `zero:500`",
            f"{_text(weaker)} and {_text(stronger)}",
            "apart",
            are_apart,
        )


def between_rungs() -> Iterator[Row]:
    """Four sizes, five seeds. Honest 95% intervals miss 4 or more of 20 in under 2% of runs."""
    for game in ALL_GAMES:
        covered, (sizes, elos) = 0, zip(*shipped_ladder(game).mcts_ratings.items(), strict=True)
        for size, seed in itertools.product((18, 56, 180, 560), range(5)):
            low, high = _rate(f"mcts:{size}", game, seed).elo_interval
            covered += low <= np.interp(np.log(size), np.log(sizes), elos) <= high
        label = f"{game}: MCTS sizes between rungs, rated within their intervals"
        yield Row(label, f"{covered} of 20", "17 or more", covered >= 17)


def few_games() -> Iterator[Row]:
    """The root mean square error of 40 games. The truth is a rating to ±15 Elo."""
    agents = {
        "othello": ("mcts:10", "mcts:200", "mc:2", "zero:0"),
        "uttt": ("mcts:32", "minimax:2", "zero:0"),
    }
    options: dict[str, Any] = {"max_games": 40, "progress": False}
    covered = []
    for game, specs in agents.items():
        for spec in specs:
            truth = baselines.rate(
                spec, game=game, precision=15, max_games=6000, progress=False
            ).elo
            ratings = [baselines.rate(spec, game=game, seed=n, **options) for n in range(1, 61)]
            error = float(np.sqrt(np.mean([(each.elo - truth) ** 2 for each in ratings])))
            covered += [each.elo_interval[0] <= truth <= each.elo_interval[1] for each in ratings]
            target = at_most(75, " Elo") if spec == "mcts:10" else None
            yield judged(
                f"{game}: error of `{spec}` in 40 games", f"{error:.0f} Elo", error, target
            )
    share = 100 * float(np.mean(covered))
    yield judged("coverage in 40 games", f"{share:.1f}%", share, at_least(93, "%"))


def _simulated_games(elos: np.ndarray, games: int) -> list[uttt_env.GameRecord]:
    """Some players play far more than others, and the first move is worth 40 Elo."""
    rng, names = np.random.default_rng(0), [f"player {number}" for number in range(len(elos))]
    first = rng.choice(len(elos), games, p=rng.dirichlet(np.ones(len(elos))))
    second = (first + rng.integers(1, len(elos), games)) % len(elos)
    winners = rng.random(games) > 1 / (1 + 10 ** ((elos[second] - elos[first] - 40) / 400))
    played = baselines.evaluate("random", "random", game="othello", games=20_000, progress=False)
    won_by = [[each.moves for each in played.records if each.winner == side] for side in (0, 1)]
    picks = rng.integers(min(map(len, won_by)), size=games)
    return [
        uttt_env.GameRecord("othello", won_by[winner][pick], winner, players=(names[a], names[b]))
        for a, b, winner, pick in zip(
            first, second, winners.astype(int).tolist(), picks, strict=True
        )
    ]


def many_games() -> Iterator[Row]:
    elos = np.random.default_rng(1).normal(0, 250, 1000)
    records = _simulated_games(elos, 1_000_000)
    began = time.perf_counter()
    result = baselines.standings(records)
    seconds = time.perf_counter() - began
    label = "`standings` of a million games among 1,000 players"
    yield judged(label, f"{seconds:.1f} s", seconds, at_most(60, " s"))
    truths = [elos[int(each.name.split()[1])] - elos.mean() for each in result.standings]
    lows, highs = np.array([each.elo_interval for each in result.standings]).T
    share = 100 * float(np.mean((lows <= truths) & (truths <= highs)))
    yield judged("the coverage of their intervals", f"{share:.1f}%", share, at_least(93, "%"))


MEASURES = [speed, top, between_rungs, few_games, many_games, uttt, codingame, othello]
