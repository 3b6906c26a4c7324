"""The settings of a self-play run, checked before torch is imported."""

import os
from dataclasses import dataclass

from baselines.network.inputs import encoder_for
from baselines.network.kernel import BLOCK
from baselines.network.weights import MAX_HIDDEN, Weights, load_weights
from uttt_env.errors import InputError, check_integer, check_number, check_seed
from uttt_env.games.description import find_game


def check_minutes(minutes: float) -> float:
    return check_number("minutes", minutes, 0.001, 1_000_000)


def check_hidden(hidden: int) -> int:
    if check_integer("hidden", hidden, BLOCK, MAX_HIDDEN) % BLOCK:
        raise InputError(f"hidden must be a multiple of {BLOCK}, not {hidden}.")
    return int(hidden)


@dataclass(frozen=True)
class ZeroSettings:
    game: str = "uttt"
    minutes: float = 10.0  # of wall-clock time, over all resumptions; compiling is not counted
    seed: int = 0
    hidden: int = 128  # units in the first layer, or those of `init` if it has more
    simulations: int = 40  # for each move of self-play
    reuse: float = 1.5  # how often each position is trained on, on average
    learning_rate: float = 0.003  # at the start; it falls to a fiftieth of this
    init: str | os.PathLike[str] | None = None  # weights to start from

    def __post_init__(self) -> None:
        encoder_for(find_game(self.game))
        checked = {
            "minutes": check_minutes(self.minutes),
            "seed": check_seed(self.seed),
            "hidden": check_hidden(self.hidden),
            "simulations": check_integer("simulations", self.simulations, 2, 100_000),
            "reuse": check_number("reuse", self.reuse, 0.1, 100),
            "learning_rate": check_number("learning_rate", self.learning_rate, 1e-7, 1),
        }
        vars(self).update(checked)  # as plain Python numbers

    def initial_weights(self) -> Weights | None:
        """Weights from either UTTT variant can start the other."""
        weights = None if self.init is None else load_weights(self.init)
        if weights and weights.game.rules is not find_game(self.game).rules:
            raise InputError(f"{self.init} was trained for {weights.game.name}, not {self.game}.")
        return weights
