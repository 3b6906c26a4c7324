"""Every setting of `train_zero` and `train_imitate`, and the defaults that depend on the call."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from baselines.games import endings_of, profile_of
from baselines.learn.data.self_play import MCTS_SIMULATIONS, TRACE_DECAY
from baselines.learn.runs.settings import RunSettings, TimedSettings
from baselines.network.inputs import check_network
from baselines.network.kernel import BLOCK
from baselines.network.weights import MAX_HIDDEN
from uttt_env.errors import InputError, check_integer
from uttt_env.games.description import find_game
from uttt_env.settings import setting

GUMBEL, PUCT = "gumbel", "puct"
# The conditions under which a setting has another default. A later one overrules an earlier one.
MODULE, WITH_PUCT, FROM_INIT = "with a module", "with puct", "in self-play from init"
GPU = "with a module on a GPU"
_QUICK_SIMULATIONS = 100  # With more than this, fewer games are played at once by default.
_FEWEST_CELLS_FOR_MARGINS = 8


@dataclass(frozen=True, kw_only=True)
class LearnerSettings(RunSettings):
    """What `train_zero` and `train_imitate` share."""

    hidden: int = setting(
        128,
        "Units in the built-in network's first layer: a multiple of 128. A wider init sets it.",
        (BLOCK, MAX_HIDDEN),
    )
    rich: bool = setting(
        False,
        "Whether the built-in network has the further inputs and the pattern tables of expert-v2. "
        "It is stronger, but cannot be exported. A rich init makes the network rich.",
    )
    init: Any = setting(None, "A file of weights to start from.")
    batch_size: int = setting(
        512, "Positions in one step of the optimiser.", (2, 1_000_000), {GPU: 4096}
    )
    learning_rate: float = setting(
        0.003,
        "The rate at the start. It falls along a cosine to a fiftieth of this.",
        (1e-7, 1),
        {FROM_INIT: 0.0002},  # The usual rate would undo what good weights have learned last.
    )
    soap: bool = setting(
        False,
        "Whether to step with SOAP in place of AdamW. A step costs more, and learns more. It "
        "changes only the steps of weight matrices, and not those of biases or convolutions.",
    )
    weight_decay: float = setting(0.03, "The optimiser's weight decay.", (0, 10))
    value_weight: float = setting(
        3.0, "How much the value's loss counts beside the policy's.", (0, 1000)
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.hidden % BLOCK:
            raise InputError(f"hidden must be a multiple of {BLOCK}, not {self.hidden}.")

    def check_fits(self, stated: Mapping[str, Any], model: Any, optimizer: Any) -> None:
        """Refuse settings that the network or the optimiser would ignore."""
        changed = {name for name in stated if stated[name] != getattr(type(self), name)}
        if model is None:
            check_network(find_game(self.game))
            if self.compile or self.precision == "bfloat16":
                raise InputError("precision and compile are for a module, so they need model=.")
        elif names := changed & {"hidden", "rich"}:
            raise InputError(
                f"{min(names)} is for the built-in network. It cannot go with a model."
            )
        if optimizer and changed & {"learning_rate", "weight_decay"}:
            raise InputError("With optimizer=, give the learning rate and weight decay to that.")
        if optimizer and "soap" in changed:
            raise InputError("soap chooses the optimiser. It cannot go with optimizer=.")


@dataclass(frozen=True, kw_only=True)
class ImitationSettings(LearnerSettings):
    command, axis = "train imitate", "epochs"

    epochs: int = setting(20, "Passes over the data.", (1, 100_000))


@dataclass(frozen=True, kw_only=True)
class ZeroSettings(LearnerSettings, TimedSettings):
    """Every setting of `train_zero`, which takes each as a keyword.

    A game may have better defaults for its built-in and ready-made networks, when they start from
    nothing. A run's `run.json` shows those that it took.
    """

    command, axis = "train zero", "games"

    games: int | None = setting(
        None, "Train on this many games, in place of minutes. It then repeats exactly.", (1, 10**12)
    )
    search: Literal["gumbel", "puct"] = setting(
        GUMBEL,
        "What the policy learns from: gumbel for the search's values of the moves, or puct for "
        "its visit counts, as in AlphaZero.",
    )
    simulations: int = setting(
        40,
        "Simulations for each move of self-play.",
        (2, 100_000),
        # A module's time goes further in more games. Few visits make too coarse a target.
        {MODULE: 10, WITH_PUCT: 50},
    )
    games_at_once: int = setting(
        512,
        "Games of self-play under way. Each call of a module holds a fixed share of them. With "
        "over 100 simulations, the default on a CPU shrinks in proportion.",
        (1, 1_000_000),
        {GPU: 8192},
    )
    games_per_round: int = setting(
        None,
        "Games between updates of the network that plays: by default, games_at_once. If it is "
        "fewer, the default of games_at_once follows it.",
        (1, 1_000_000),
    )
    fewest_rounds: int = setting(
        20,
        "A small budget of games is split into so many rounds, of 32 games or more. It is 1 if "
        "the size of a round is given.",
        (1, 1_000_000),
    )
    random_plies: int = setting(
        8, "Each game opens with a random number of random moves, up to this many.", (0, 50)
    )
    sampled_plies: int = setting(
        24, "Until this ply, moves are drawn from the policy target, and not the best.", (0, 120)
    )
    mcts_opening_share: float = setting(
        0.15,
        "In this share of the games, plain MCTS plays those plies for one side. Self-play alone "
        "never meets such greedy play, and in Othello learns to keep dangerously few discs.",
        (0, 1),
    )
    mcts_opening_simulations: int = setting(
        MCTS_SIMULATIONS, "The simulations of that MCTS.", (1, 100_000)
    )
    value_sharpness: float = setting(
        20.0,
        "The policy target is `softmax(log(prior) + value_sharpness * value)`, for each move's "
        "value in the search, from 0 to 1.",
        (0, 1000),
    )
    target_exponent: float = setting(
        1.0,
        "The policy target is raised to this power. Below 1 that flattens it, which keeps the "
        "policy from collapsing onto one move, round by round.",
        (0.01, 10),
        {MODULE: 0.7, WITH_PUCT: 1.0},
    )
    policy_smoothing: float = setting(
        0.0,
        "This share of the policy target is spread evenly over the legal moves. A search then also "
        "tries a rare winning move that the policy has not learned, such as a wipe-out.",
        (0, 1),
    )
    trace_decay: float = setting(
        TRACE_DECAY,
        "The lambda of the TD(lambda) value target: 1 is the game's result, 0 the search's value.",
        (0, 1),
        {MODULE: 0.9},
    )
    margin_weight: float = setting(
        0.0,
        "In Othello, the share of the value that goes to the final lead in discs, in place of the "
        "result. A decided game then still teaches something. It needs solved_cells of 8 or more.",
        (0, 1),
    )
    solved_cells: int = setting(
        0,
        "Self-play solves endings of up to so many open cells exactly, in place of searching them. "
        "The limit is 14 in Othello and 22 in UTTT.",
        (0, 81),
    )
    replay_capacity: int = setting(
        1_500_000,
        "The most positions that are kept to train on, on the training device. Each takes 150 to "
        "400 bytes.",
        (1000, 100_000_000),
        {GPU: 5_000_000},
    )
    replay_share: float = setting(
        1 / 3, "The replay buffer is this fraction of all positions so far: the newest.", (0.001, 1)
    )
    reuse: float = setting(
        1.5,
        "How often each position is trained on, on average. A module sees a random symmetry of it.",
        (0.1, 100),
        {MODULE: 2.5},
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        vars(self)["games_per_round"] = self.games_per_round or self.games_at_once
        game = find_game(self.game)
        if self.solved_cells:
            check_integer("solved_cells", self.solved_cells, 0, endings_of(game).quick_cells)
        if self.margin_weight and not endings_of(game).has_margins:
            raise InputError(f"margin_weight is for games won by a margin, not {game.name}.")

    def check_fits(self, stated: Mapping[str, Any], model: Any, optimizer: Any) -> None:
        super().check_fits(stated, model, optimizer)
        if self.margin_weight and self.solved_cells < _FEWEST_CELLS_FOR_MARGINS:
            raise InputError(
                f"margin_weight needs solved_cells of {_FEWEST_CELLS_FOR_MARGINS} or more, such as "
                "11. A search that sees the end of the game plays only for the result. With fewer, "
                "also set margin_weight=0."
            )
        if self.games_at_once > self.games_per_round:
            raise InputError(
                f"games_at_once is {self.games_at_once:,}, but a round has only "
                f"{self.games_per_round:,} games. Raise games_per_round."
            )


def zero_settings(
    out: str | os.PathLike[str], stated: Mapping[str, Any], model: Any, optimizer: Any, gpu: bool
) -> ZeroSettings:
    """The settings of a call of `train_zero`. `gpu` is whether it trains on one."""
    given, when = ZeroSettings(**stated), ZeroSettings.defaults_when
    profile, on_gpu = profile_of(find_game(given.game)), gpu and model is not None
    defaults = {} if model is None else when(MODULE)
    if given.init is None and model is None:
        defaults |= profile.recipe
    elif given.init is None and _is_ready_made(model):
        defaults |= profile.ready_made_recipe
    defaults |= when(WITH_PUCT) if given.search == PUCT else {}
    defaults |= when(FROM_INIT) if given.init is not None else {}
    defaults |= when(GPU) if on_gpu else {}
    if optimizer is not None:  # It has its own.
        defaults |= {"soap": False, "learning_rate": ZeroSettings.learning_rate}

    at_once = defaults.get("games_at_once", ZeroSettings.games_at_once)
    if not on_gpu:  # Rounds stay short.
        at_once = max(4, min(at_once, at_once * _QUICK_SIMULATIONS // given.simulations))
    if "games_per_round" in stated:
        at_once = min(at_once, given.games_per_round)
    defaults["games_at_once"] = at_once
    if stated.keys() & {"games_at_once", "games_per_round"}:
        defaults["fewest_rounds"] = 1

    settings = ZeroSettings.of_run(out, stated, defaults)
    settings.check_fits(stated, model, optimizer)
    return settings


def _is_ready_made(model: Any) -> bool:
    """A recipe was measured only on those, and margins would change what a user's value means."""
    if isinstance(model, str):
        return not model.lower().startswith("py:")
    return type(model).__module__.startswith("baselines.learn.networks.")
