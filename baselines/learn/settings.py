"""The settings of a training run, checked before torch is imported."""

import dataclasses
import os
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from baselines.network.kernel import BLOCK
from baselines.network.weights import MAX_HIDDEN
from uttt_env.errors import InputError, check_choice, check_integer, check_number, check_seed, shown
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

    The defaults here are for the built-in network. With `model=`, `simulations` is 10, `reuse` is
    2.5 and `trace_decay` is 0.9; and with the search "gumbel", `target_exponent` is 0.7.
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
    """Units in the built-in network's first layer: a multiple of 128. A wider `init` wins."""
    init: str | os.PathLike[str] | None = None
    """Weights to start from, such as those that `train_imitate` leaves."""

    search: str = GUMBEL
    """With "gumbel", the policy's target is as `value_sharpness` says. With "puct" it is the
    shares of the search's visits, as in AlphaZero, and `simulations` is 50 by default."""
    simulations: int = 40
    """How many for each move of self-play."""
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
    """The policy target is the prior, with this times each move's score added to its logit."""
    target_exponent: float = 1.0
    """The policy target is raised to this power. A target that builds on the prior grows sharper
    with every round, until neither self-play nor a search tries other moves. Below 1 it stops."""
    trace_decay: float = 0.8
    """The value target goes this share of the way from a search's value to the next position's
    target. 1 would be the game's result, and 0 the search's value."""

    replay_capacity: int = 1_500_000
    """The most positions that are kept to train on, at about 280 bytes each."""
    replay_share: float = 1 / 3
    """Training draws on this latest share of all positions, as older ones are much weaker."""
    reuse: float = 1.5
    """How often each position is trained on, on average. A module sees a random symmetry of it."""
    batch_size: int = 512
    """Positions in one step of AdamW."""
    learning_rate: float = 0.003
    """At the start. It falls along a cosine to a fiftieth of this. With `init`, `train_zero`
    starts at 0.0002 by default."""
    weight_decay: float = 0.03
    """AdamW's."""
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
