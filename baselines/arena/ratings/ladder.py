"""The rating ladder: agents of fixed strength whose Elo has been measured once, for each game."""

import functools
import itertools
import json
from concurrent.futures import Executor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from baselines.arena.match import evaluate
from baselines.arena.ratings.bradley_terry import Pairing, fit_ratings
from uttt_env.errors import InputError
from uttt_env.files import check_format
from uttt_env.games.description import find_game
from uttt_env.kernels.random import sub_seed

FORMAT, VERSION = "uttt-env ladder", 1
SHIPPED = Path(__file__).with_name("ladders")
# One simulation plays a random move, which puts `random` on the same scale.
SIMULATIONS = (1, 10, 32, 100, 316, 1000, 3162, 10_000, 31_623, 100_000)
RUNGS = ("random", *(f"mcts:{count}" for count in SIMULATIONS[1:]))
ANCHOR, ANCHOR_ELO = RUNGS.index("mcts:1000"), 1000.0
# Games between each rung and the next. The error of a rung adds up from the anchor.
_GAMES = (8000, 8000, 8000, 6000, 4000, 2400, 800, 320, 128)


@dataclass(frozen=True, eq=False)
class Ladder:
    elo: np.ndarray  # of each of RUNGS
    covariance: np.ndarray

    @classmethod
    def of(cls, matches: list[dict[str, Any]]) -> "Ladder":
        pairings = [
            Pairing(RUNGS.index(m["first"]), RUNGS.index(m["second"]), m["pairs"]) for m in matches
        ]
        fit = fit_ratings(len(RUNGS), pairings, {ANCHOR: ANCHOR_ELO})
        return cls(fit.elo, fit.covariance)

    def simulations(self, elo: float) -> int:
        """The size of MCTS that has this rating, within the ladder's range."""
        return round(float(np.exp(np.interp(elo, self.elo, np.log(SIMULATIONS)))))


def read_ladder_file(game: str) -> dict[str, Any]:
    path = SHIPPED / f"{find_game(game).name}.json"
    if not path.exists():
        raise InputError(f"No ladder is calibrated for {game}.")
    stored = json.loads(path.read_text(encoding="utf-8"))
    check_format(path, stored, FORMAT, VERSION)
    return dict(stored)


@functools.cache
def shipped_ladder(game: str) -> Ladder:
    return Ladder.of(read_ladder_file(game)["matches"])


def play_rungs(
    game: str, effort: float, logs: Path, workers: int | None, executor: Executor | None
) -> list[dict[str, Any]]:
    """Play each rung against the next. `effort` scales the number of games."""
    matches = []
    for step, ((second, first), games) in enumerate(
        zip(itertools.pairwise(RUNGS), _GAMES, strict=True)
    ):
        result = evaluate(
            first,
            second,
            game=game,
            games=2 * max(1, round(effort * games / 2)),
            seed=sub_seed(0, step) % 2**32,
            workers=workers,
            executor=executor,
            out=logs / f"{game}-{step + 1}.jsonl",
        )
        matches.append({"first": first, "second": second, "pairs": result.pairs})
    return matches
