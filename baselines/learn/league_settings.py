"""The settings of `uttt train league`, checked before torch is imported."""

from dataclasses import dataclass
from typing import Any

from baselines.learn.settings import check_minutes
from uttt_env.agents.specs import make_player
from uttt_env.errors import (
    InputError,
    check_integer,
    check_number,
    check_seed,
    shown,
)
from uttt_env.games.description import SYMMETRY_COUNT, find_game

_MAX_SAMPLES = 2**22  # in one rollout


@dataclass(frozen=True)
class LeagueSettings:
    game: str = "uttt"
    minutes: float = 10.0  # of wall-clock time, over all resumptions
    steps: int | None = None  # if given, train on this many moves, however long they take
    seed: int = 0
    hidden: int = 128  # units in the network's last hidden layer: a multiple of 8

    # The league
    ladder: tuple[str, ...] = ("random", "mcts:10", "mcts:30", "mcts:100")  # weakest first
    ladder_games: int = 32  # games at once against the ladder
    snapshot_games: int = 64  # games at once against earlier copies of the network
    mirror_games: int = 416  # games at once in which the live network plays both sides
    snapshots: int = 4  # how many copies are kept
    snapshot_every: int = 50  # updates between copies
    opening_plies: int = 4  # random plies first, so that it meets more than its own lines

    # PPO
    rollout_steps: int = 16  # steps of every game between updates
    epochs: int = 1  # passes over a rollout; on a CPU a new game costs little more than a pass
    minibatch: int = 1024
    learning_rate: float = 0.004  # at the start; it falls to zero
    gae_lambda: float = 0.85  # There is no discount: a win is worth the same whenever it comes.
    clip: float = 0.2  # how far a move's probability may change in one update, as a share
    entropy_weight: float = 0.03  # at the start; it falls to zero
    value_weight: float = 2.0
    max_gradient_norm: float = 0.5

    ratings: int = 8  # how many times the policy is rated, evenly through the run

    def __post_init__(self) -> None:
        find_game(self.game)
        checked: dict[str, Any] = {
            "minutes": check_minutes(self.minutes),
            "seed": check_seed(self.seed),
            "ladder": _check_ladder(self.ladder, self.game),
        }
        if self.steps is not None:
            checked["steps"] = check_integer("steps", self.steps, 1, 10**15)
        for name, (low, high) in _WHOLE_NUMBERS.items():
            checked[name] = check_integer(name, getattr(self, name), low, high)
        for name, (least, most) in _NUMBERS.items():
            checked[name] = check_number(name, getattr(self, name), least, most)
        vars(self).update(checked)  # as plain Python values
        if self.hidden % SYMMETRY_COUNT:
            raise InputError(f"hidden must be a multiple of {SYMMETRY_COUNT}, not {self.hidden}.")
        games = self.ladder_games + self.snapshot_games + self.mirror_games
        check_integer("All games times rollout_steps", games * self.rollout_steps, 1, _MAX_SAMPLES)


_WHOLE_NUMBERS = {
    "hidden": (8, 2048),
    "ladder_games": (1, 2**16),
    "snapshot_games": (1, 2**16),
    "mirror_games": (1, 2**16),
    "snapshots": (1, 100),
    "snapshot_every": (1, 10**9),
    "opening_plies": (0, 50),
    "rollout_steps": (1, 1024),
    "epochs": (1, 100),
    "ratings": (0, 1000),
    "minibatch": (1, _MAX_SAMPLES),
}
_NUMBERS = {
    "learning_rate": (1e-7, 1),
    "gae_lambda": (0, 1),
    "clip": (1e-3, 1),
    "entropy_weight": (0, 10),
    "value_weight": (0, 100),
    "max_gradient_norm": (1e-3, 1e6),
}


def _check_ladder(ladder: Any, game: str) -> tuple[str, ...]:
    is_list = isinstance(ladder, list | tuple)
    if not is_list or not ladder or not all(isinstance(spec, str) for spec in ladder):
        raise InputError(f"ladder must be a list of agent specs, not {shown(ladder)}.")
    for spec in ladder:
        make_player(spec, game).close()
    return tuple(ladder)
