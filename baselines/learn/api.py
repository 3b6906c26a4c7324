"""The trainers' public calls. They check their arguments, and only then import torch."""

import os
from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from baselines.evaluation.rating.rate import rate
from baselines.evaluation.rating.result import Rating
from baselines.learn.data.loading import DataSet
from baselines.learn.ppo.settings import LeagueSettings, PpoSettings
from baselines.learn.runs.settings import Callback, Monitoring, take_model_options
from baselines.learn.zero.settings import GPU, ImitationSettings, ZeroSettings, zero_settings
from uttt_env.agents.options import ModelOptions
from uttt_env.agents.specs import AgentLike, make_player
from uttt_env.errors import InputError, check_integer, check_seed, require, shown

Loss = Callable[[Any, dict[str, Any]], Any]
MakeOptimiser = Callable[[list[Any]], Any]
_PPO_DEFAULTS = {"ratings": 10}


def train_zero(
    game: str,
    out: str | os.PathLike[str],
    *,
    model: Any = None,
    device: str | None = None,
    loss: Loss | None = None,
    optimizer: MakeOptimiser | None = None,
    workers: int | None = None,
    executor: Executor | None = None,
    progress: bool = True,
    keep: int = Monitoring.keep,
    callback: Callback | None = None,
    **settings: Any,
) -> Path:
    """Learn by self-play. The same call resumes the run in `out`, and a larger budget extends it.

    It returns the file that plays without torch: the built-in network's weights, for
    `zero:1000,weights=PATH`; or a module's ONNX export, for `puct:200,model=onnx:PATH`.

    model: a torch module that gives a policy and a value, which is trained in place; or "mlp",
        "resnet", "symmetric" or "py:file.py:Net"; by default, the built-in integer network
    device: where to train, such as "cuda"; by default a GPU if there is one
    loss: `loss(outputs, batch)` gives named terms, which are summed; by default `zero_loss`
    optimizer: `optimizer(parameters)` gives a torch optimiser, or a pair of one and its scheduler
    keep: how many sets of weights to keep for `checkpoints`, evenly through the run
    callback: gets a dict of the counters and the latest losses after each round
    settings: any of `ZeroSettings`, such as `minutes`, `games` and `seed`; and the options that
        say how to read a module, such as `layout` and `value_range`, as `puct` takes them
    """
    monitoring = Monitoring(out=out, progress=progress, keep=keep, callback=callback)
    options, stated = take_model_options(settings), ZeroSettings.stated(settings | {"game": game})
    _check_arguments(model, options, loss=loss, optimizer=optimizer)
    zero_settings(out, stated, model, optimizer, gpu=False)  # Only torch can tell the device.
    require("torch", "train")
    from baselines.learn.networks.trainable import choose_device
    from baselines.learn.runs.run import Run
    from baselines.learn.zero.learner import open_learner
    from baselines.learn.zero.train import train

    where = choose_device(device, model)
    chosen = zero_settings(out, stated, model, optimizer, gpu=where.type != "cpu")
    with open_learner(chosen, model, options, where, loss, optimizer) as learner:
        return train(Run(chosen, stated, monitoring), learner, workers, executor)


@dataclass(frozen=True, repr=False)
class Imitation:
    """The outcome of `train_imitate`."""

    weights: Path  # the file that plays: the built-in network's weights, or a module's ONNX export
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
    model: Any = None,
    device: str | None = None,
    loss: Loss | None = None,
    optimizer: MakeOptimiser | None = None,
    progress: bool = True,
    keep: int = Monitoring.keep,
    callback: Callback | None = None,
    **settings: Any,
) -> Imitation:
    """Fit a network to a data set from `make_dataset`, holding out every tenth game.

    The data set may be larger than memory. The same call resumes after the last whole epoch, and
    more epochs extend the run. The arguments from `model` on are as in `train_zero`.

    settings: `epochs`, by default 20; and of `ZeroSettings`, `seed`, `hidden`, `rich`, `init`,
        `batch_size`, `learning_rate`, `soap`, `weight_decay`, `value_weight`, `precision` and
        `compile`
    """
    monitoring = Monitoring(out=out, progress=progress, keep=keep, callback=callback)
    options, stated = take_model_options(settings), ImitationSettings.stated(settings)
    _check_arguments(model, options, loss=loss, optimizer=optimizer)
    ImitationSettings(**stated)
    games = DataSet(data)
    if stated.setdefault("game", games.game.name) != games.game.name:
        raise InputError(f"{games.folder} holds games of {games.game.name}, not {stated['game']}.")
    require("torch", "train")
    from baselines.learn.networks.trainable import choose_device
    from baselines.learn.runs.run import Run
    from baselines.learn.zero.imitate import train
    from baselines.learn.zero.learner import open_learner

    where = choose_device(device, model)
    on_gpu = where.type != "cpu" and model is not None
    defaults = ImitationSettings.defaults_when(GPU) if on_gpu else {}
    chosen = ImitationSettings.of_run(out, stated, defaults)
    chosen.check_fits(stated, model, optimizer)
    with open_learner(chosen, model, options, where, loss, optimizer) as learner:
        path = train(run := Run(chosen, stated, monitoring), learner, games)
        policy = learner.network.policy_agent()
        rating = rate(policy, game=chosen.game, seed=chosen.seed, progress=progress)
    last = run.rows[-1]
    interval = last["agreement_low"], last["agreement_high"]
    return Imitation(path, last["agreement"], interval, rating)


def train_league(
    game: str,
    out: str | os.PathLike[str],
    *,
    model: Any = None,
    device: str | None = None,
    progress: bool = True,
    keep: int = Monitoring.keep,
    callback: Callback | None = None,
    **settings: Any,
) -> Path:
    """Train a network by PPO against the baselines, its own snapshots and itself.

    It returns the file for `onnx:PATH`. Beside that, `model.pt2` is the same network for
    `torch.export.load`. The same call resumes the run in `out`, and a larger budget extends it.

    model: by default "symmetric". It and the arguments after it are as in `train_zero`
    settings: any of `LeagueSettings`, such as `minutes` or `steps`, `seed`, `ladder`, `hidden`
        and `learning_rate`
    """
    monitoring = Monitoring(out=out, progress=progress, keep=keep, callback=callback)
    options, stated = take_model_options(settings), LeagueSettings.stated(settings | {"game": game})
    chosen, is_default = LeagueSettings.of_run(out, stated), model in (None, "symmetric")
    if is_default:
        model = make_network("symmetric", game, seed=chosen.seed, hidden=chosen.hidden)
    elif chosen.hidden != LeagueSettings.hidden:
        raise InputError("hidden sizes the symmetric network. It cannot go with another model.")
    require("torch", "train")
    from baselines.learn.networks.module import ModuleNetwork
    from baselines.learn.networks.trainable import choose_device
    from baselines.learn.ppo.league import train
    from baselines.learn.runs.run import Run

    network = ModuleNetwork(model, game, chosen.seed, options)
    with network.training_on(choose_device(device, model)):
        return train(Run(chosen, stated, monitoring), network, is_default)


def train_ppo(
    game: str,
    out: str | os.PathLike[str],
    *,
    opponent: AgentLike = "random",
    progress: bool = True,
    keep: int = Monitoring.keep,
    callback: Callback | None = None,
    **settings: Any,
) -> Path:
    """Train MaskablePPO against an opponent, and return the model file for `sb3:PATH`.

    The same call resumes the run in `out`, and a larger budget extends it.

    keep, callback: as in `train_zero`
    settings: `minutes`, `seed`, `precision` and `compile`, as in `train_zero`; or `steps`, to
        train on so many moves
    """
    monitoring = Monitoring(out=out, progress=progress, keep=keep, callback=callback)
    stated = PpoSettings.stated(settings | {"game": game})
    chosen, player = PpoSettings.of_run(out, stated, _PPO_DEFAULTS), make_player(opponent, game)
    check_integer("seed", chosen.seed, 0, 2**32 - 1)
    require("sb3_contrib", "sb3")
    from baselines.learn.ppo.maskable import train
    from baselines.learn.runs.run import Run

    return train(Run(chosen, stated, monitoring), player)


def make_network(name: str, game: str = "uttt", *, seed: int = 0, **sizes: int) -> Any:
    """A ready-made torch module with fresh weights, for `train_zero(model=...)`.

    name: "symmetric", which takes `hidden=128`; "mlp", which takes `width=256`; or "resnet", which
        takes `channels=32` and `blocks=2`
    """
    require("torch", "train")
    from baselines.learn.networks.module import ready_made

    return ready_made(name, game, check_seed(seed), sizes)


def _check_arguments(model: Any, options: ModelOptions, **functions: Any) -> None:
    if model is None and (names := options.given()):
        raise InputError(f"{min(names)} says how to read a module, so it needs model=.")
    for name, function in functions.items():
        if function is not None and not callable(function):
            raise InputError(f"{name} must be a function, not {shown(function)}.")
