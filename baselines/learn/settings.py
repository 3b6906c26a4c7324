"""The settings of a training run, checked before torch is imported."""

import dataclasses
import os
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from baselines.network.kernel import BLOCK
from baselines.network.weights import MAX_HIDDEN
from uttt_env.errors import (
    InputError,
    check_choice,
    check_flag,
    check_integer,
    check_number,
    check_seed,
    shown,
)
from uttt_env.games.description import find_game

GUMBEL, PUCT = SEARCHES = "gumbel", "puct"
# With `model=`. A module's time goes further in more games than in longer searches.
MODULE_DEFAULTS: dict[str, Any] = {
    "simulations": 10,
    "reuse": 2.5,
    "trace_decay": 0.9,
    "target_exponent": 0.7,
}
PUCT_SIMULATIONS = 50  # Fewer visits make too coarse a target.
RATE_AFTER_INIT = 0.0002  # The usual rate would undo what good weights have learned last.
MAX_KEPT = 1000
_RANGES: dict[str, tuple[float, float]] = {
    "simulations": (2, 100_000),
    "reuse": (0.1, 100.0),
    "learning_rate": (1e-7, 1.0),
    "weight_decay": (0.0, 10.0),
    "value_weight": (0.0, 1000.0),
    "batch_size": (2, 1_000_000),
    "games_per_round": (2, 1_000_000),
    "random_plies": (0, 50),
    "sampled_plies": (0, 120),
    "mcts_opening_share": (0.0, 1.0),
    "value_sharpness": (0.0, 1000.0),
    "target_exponent": (0.01, 10.0),
    "trace_decay": (0.0, 1.0),
    "margin_weight": (0.0, 1.0),
    "solved_cells": (0, 81),
    "replay_capacity": (1000, 100_000_000),
    "replay_share": (0.001, 1.0),
    "ratings": (0, 1000),
    "checkpoint_seconds": (0.0, 86_400.0),
}


def check_minutes(minutes: float) -> float:
    return check_number("minutes", minutes, 0.001, 1_000_000)


def check_hidden(hidden: int) -> int:
    if check_integer("hidden", hidden, BLOCK, MAX_HIDDEN) % BLOCK:
        raise InputError(f"hidden must be a multiple of {BLOCK}, not {hidden}.")
    return int(hidden)


def check_function(name: str, function: Any) -> None:
    if function is not None and not callable(function):
        raise InputError(f"{name} must be a function, not {shown(function)}.")


@dataclass(frozen=True)
class Watching:
    """How a user follows a run. None of this changes what it learns, so a resumption may differ."""

    progress: bool
    keep: int
    callback: Callable[[dict[str, float]], object] | None

    def __post_init__(self) -> None:
        vars(self)["keep"] = max(
            1, check_integer("keep", self.keep, 0, MAX_KEPT)
        )  # The last one is.
        check_function("callback", self.callback)


@dataclass(frozen=True, kw_only=True)
class ZeroSettings:
    """Every setting of `train_zero`, which takes each as a keyword.

    The defaults here are for the built-in network. In Othello, with no `init`, it has others:
    `margin_weight` is 0.6, `solved_cells` 10, `trace_decay` 0.7, `value_weight` 6, `batch_size`
    1024, `soap` true and `learning_rate` 0.004. With `model=`, `simulations` is 10, `reuse` is 2.5
    and `trace_decay` is 0.9; and with the search "gumbel", `target_exponent` is 0.7.
    """

    game: str = "uttt"
    """The game to learn."""
    minutes: float = 10.0
    """Wall-clock time, over all resumptions. Two short rounds of warming up are not counted."""
    games: int | None = None
    """Train on this many games, in place of for `minutes`. The run then repeats exactly."""
    seed: int = 0
    """Fixes the games of each round, and the first weights of a network that is made here."""
    hidden: int = 128
    """Units in the built-in network's first layer: a multiple of 128. If `init` is wider, its
    width is used."""
    rich: bool = False
    """Whether the built-in network has the further inputs and the pattern tables of `expert-v2`.
    It is stronger, but cannot be exported. A rich `init` makes the network rich."""
    init: str | os.PathLike[str] | None = None
    """Weights to start from, such as those that `train_imitate` leaves."""

    search: str = GUMBEL
    """What the policy learns from: "gumbel" for the search's values of the moves, or "puct" for
    its visit counts, as in AlphaZero. With "puct", `simulations` is 50 by default."""
    simulations: int = 40
    """Simulations for each move of self-play."""
    games_per_round: int = 512
    """Games between updates of the network that plays. This default grows to give each worker 64,
    and shrinks with over 100 simulations, or to a twentieth of a small budget of `games`."""
    random_plies: int = 8
    """Each game opens with a random number of random moves, up to this many."""
    sampled_plies: int = 24
    """Until this ply, moves are drawn from the policy target, and are not always the best."""
    mcts_opening_share: float = 0.15
    """In this share of the games, one side plays those plies as `mcts:100` does. Self-play alone
    never meets such greedy play, and in Othello learns to keep so few discs that it loses all."""
    value_sharpness: float = 20.0
    """The policy target is `softmax(log(prior) + value_sharpness * value)`, for each move's value
    in the search, from 0 to 1."""
    target_exponent: float = 1.0
    """The policy target is raised to this power. Below 1 that flattens it, which keeps the policy
    from collapsing onto one move, round by round."""
    trace_decay: float = 0.8
    """The lambda of the TD(lambda) value target: 1 is the game's result, 0 the search's value."""
    margin_weight: float = 0.0
    """In Othello, the share of the built-in network's value that goes to the final lead in discs,
    in place of the result. A game that is already decided then still teaches it something.
    It needs `solved_cells` of 8 or more."""
    solved_cells: int = 0
    """The built-in network's self-play solves endings of up to so many open cells exactly, in place
    of searching them. The limit is 14 in Othello and 22 in UTTT."""

    replay_capacity: int = 1_500_000
    """The most positions that are kept to train on, at about 280 bytes each."""
    replay_share: float = 1 / 3
    """The replay buffer is this fraction of all positions so far: the newest ones."""
    reuse: float = 1.5
    """How often each position is trained on, on average. A module sees a random symmetry of it."""
    batch_size: int = 512
    """Positions in one step of the optimiser."""
    learning_rate: float = 0.003
    """At the start. It falls along a cosine to a fiftieth of this. With `init`, `train_zero`
    starts at 0.0002 by default."""
    soap: bool = False
    """Whether to step with SOAP in place of AdamW. A step costs more, and learns more. It changes
    only the steps of weight matrices, and not those of biases or convolutions."""
    weight_decay: float = 0.03
    """The optimiser's weight decay."""
    value_weight: float = 3.0
    """How much the value's loss counts beside the policy's."""

    ratings: int = 8
    """How many times the policy alone is rated, evenly through the run."""
    checkpoint_seconds: float = 15.0
    """How often a checkpoint is written."""

    def __post_init__(self) -> None:
        find_game(self.game)
        checked = {
            "minutes": check_minutes(self.minutes),
            "seed": check_seed(self.seed),
            "hidden": check_hidden(self.hidden),
            "rich": check_flag("rich", self.rich),
            "soap": check_flag("soap", self.soap),
        }
        check_choice("search", self.search, SEARCHES)
        if self.games is not None:
            checked["games"] = check_integer("games", self.games, 1, 10**12)
        for name, (low, high) in _RANGES.items():
            check: Any = check_integer if isinstance(low, int) else check_number
            checked[name] = check(name, getattr(self, name), low, high)
        vars(self).update(checked)  # as plain Python numbers

    def _changed(self) -> dict[str, Any]:
        """The settings, other than the game, that are not at their defaults."""
        fields = (field for field in dataclasses.fields(self) if field.name != "game")
        return {f.name: getattr(self, f.name) for f in fields if getattr(self, f.name) != f.default}
