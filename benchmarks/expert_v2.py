"""The strength of `expert-v2`, and the speed that its network gives the solver."""

from collections.abc import Iterator

import numpy as np

import baselines
import uttt_env
from baselines.search.solver import Prover, children_of
from benchmarks.common import (
    RUNS,
    SEED,
    Row,
    at_least,
    balanced_openings,
    best_times,
    judged,
    match,
    score_text,
)
from benchmarks.expert import DATA, against_a_million
from uttt_env.games.position_batch import game_of, states_of
from uttt_env.threads import share

_GAMES_AGAINST_EXPERT = 200


def against_expert() -> Iterator[Row]:
    """Under CodinGame's rules most random openings decide the game, so those are balanced."""
    for game in ("uttt", "uttt-codingame"):
        pairs, is_balanced = _GAMES_AGAINST_EXPERT // 2, game == "uttt-codingame"
        result = match(
            "expert-v2:time=50ms",
            "expert:time=50ms",
            game=game,
            games=_GAMES_AGAINST_EXPERT,
            seed=SEED,
            openings=balanced_openings(game, pairs, SEED) if is_balanced else None,
            out=RUNS / f"expert-v2-{game}.jsonl",
        )
        label = f"{game}: `expert-v2` v `expert`, 50 ms a move each"
        yield judged(label, score_text(result), result.score, at_least(0.57))


def policy() -> Iterator[Row]:
    for game, target in (("uttt", 0.92), ("othello", 0.96)):
        result = match("expert-v2:0", "mcts:1000", game=game, games=2000, seed=SEED)
        label = f"{game}: `expert-v2:0` v `mcts:1000`"
        yield judged(label, score_text(result), result.score, at_least(target))


def million() -> Iterator[Row]:
    """uttt.ai's opponent has an exploration constant of 2 on values from -1 to 1: our `c=1.0`."""
    yield from against_a_million("expert-v2:1000", "mcts:1000000,c=1.0", at_least(0.88))


def _solve_unguided(position: uttt_env.Position) -> None:
    """What `solve` does in a small ending: the same questions, with no network."""
    batch = uttt_env.PositionBatch([position])
    game, state = game_of(batch), states_of(batch)

    def work(rows: slice, stop: np.ndarray) -> None:
        prover = Prover(game, float("inf"), stop)
        score = prover.score(state)
        next(child for child in children_of(game, state).values() if prover.keeps(child, score))

    share(work, 1, 1.0)


def solver() -> Iterator[Row]:
    """The scores that are checked are the file's."""
    path = DATA / "othello/fforum-40-59.obf"
    if not path.exists():
        return
    records = list(uttt_env.read_games(path))[:5]

    def solve_all() -> None:
        for record in records:
            assert baselines.solve(record.position()).score == max(map(int, record.tags.values()))

    guided, plain = best_times(
        solve_all, lambda: [_solve_unguided(record.position()) for record in records], repeats=2
    )
    result = f"{plain / guided:.3g}x ({guided:.1f} s against {plain:.1f} s)"
    label = "othello: `solve` on FFO 40-44, against the search with no network"
    yield judged(label, result, plain / guided, at_least(2.5, "x"))


MEASURES = [policy, solver, against_expert, million]
