"""The trainers' public faces. They check their arguments, and only then import torch."""

import os
from concurrent.futures import Executor
from dataclasses import dataclass
from pathlib import Path

from baselines.agents.zero import ZeroAgent
from baselines.arena.ratings.rating import rate
from baselines.arena.ratings.rating_result import Rating
from baselines.learn.settings import ZeroSettings, check_hidden, check_minutes
from baselines.network.weights import load_weights
from uttt_env.agents.specs import AgentLike, make_player
from uttt_env.errors import check_integer, check_seed, require
from uttt_env.games.description import find_game


def train_zero(
    game: str,
    out: str | os.PathLike[str],
    *,
    minutes: float = ZeroSettings.minutes,
    seed: int = 0,
    hidden: int = ZeroSettings.hidden,
    simulations: int = ZeroSettings.simulations,
    reuse: float = ZeroSettings.reuse,
    learning_rate: float = ZeroSettings.learning_rate,
    init: str | os.PathLike[str] | None = None,
    workers: int | None = None,
    executor: Executor | None = None,
    progress: bool = True,
) -> Path:
    """Learn by self-play, and return the weights file for `zero:1000,weights=PATH`.

    The same call resumes from the last checkpoint in `out`.

    hidden: units in the first layer, a multiple of 128; a narrower `init` is widened to it
    simulations: for each move of self-play
    reuse: how often each position is trained on
    init: weights to start from, such as those of `train_imitate`
    """
    settings = ZeroSettings(game, minutes, seed, hidden, simulations, reuse, learning_rate, init)
    require("torch", "train")
    from baselines.learn import zero

    return zero.train(settings, out, workers, executor, progress)


@dataclass(frozen=True, repr=False)
class Imitation:
    """The outcome of `train_imitate`."""

    weights: Path
    agreement: float  # with the teacher's first choice, in held-out positions that offer a choice
    agreement_interval: tuple[float, float]
    rating: Rating  # of the policy alone

    def __repr__(self) -> str:
        low, high = self.agreement_interval
        return (
            f"Agreement on held-out games: {self.agreement:.1%} ({low:.1%} to {high:.1%})\n"
            f"The policy alone: {str(self.rating).splitlines()[0]}\nWeights: {self.weights}"
        )


def train_imitate(
    data: str | os.PathLike[str],
    out: str | os.PathLike[str],
    *,
    epochs: int = 20,
    hidden: int = ZeroSettings.hidden,
    seed: int = 0,
    progress: bool = True,
) -> Imitation:
    """Fit the network to a data set from `make_dataset`, holding out every tenth game."""
    checked = check_integer("epochs", epochs, 1, 100_000), check_hidden(hidden), check_seed(seed)
    require("torch", "train")
    from baselines.learn import imitate

    path, last = imitate.fit(data, out, *checked, progress)
    game = load_weights(path).game.name
    rating = rate(ZeroAgent(0, weights=path), game=game, seed=seed, progress=progress)
    return Imitation(
        path, last["agreement"], (last["agreement_low"], last["agreement_high"]), rating
    )


def train_ppo(
    game: str,
    out: str | os.PathLike[str],
    *,
    opponent: AgentLike = "random",
    minutes: float = 10.0,
    seed: int = 0,
    progress: bool = True,
) -> Path:
    """Train MaskablePPO against an opponent, and return the model file for `sb3:PATH`."""
    checked = find_game(game).name, make_player(opponent, game), check_minutes(minutes)
    seed = check_integer("seed", seed, 0, 2**32 - 1)
    require("sb3_contrib", "sb3")
    from baselines.learn import ppo

    return ppo.train(*checked, seed, out, progress)
