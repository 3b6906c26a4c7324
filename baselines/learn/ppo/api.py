"""The public calls. They check their arguments, and only then import torch."""

import os
from pathlib import Path
from typing import Any

from baselines.learn.ppo.settings import LeagueSettings, PpoSettings
from baselines.learn.runs.settings import Callback, Monitoring, take_model_options
from uttt_env.agents.specs import AgentLike, make_player
from uttt_env.errors import InputError, check_integer, require

_PPO_DEFAULTS = {"ratings": 10}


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
    monitoring = Monitoring(progress=progress, keep=keep, callback=callback)
    options, stated = take_model_options(settings), LeagueSettings.stated(settings | {"game": game})
    chosen, is_users_module = LeagueSettings.of_run(out, stated), model not in (None, "symmetric")
    if is_users_module and chosen.hidden != LeagueSettings.hidden:
        raise InputError("hidden sizes the symmetric network. It cannot go with another model.")
    require("torch", "train")
    from baselines.learn.networks.module import ModuleNetwork
    from baselines.learn.networks.ready_made import ready_made
    from baselines.learn.networks.trainable import choose_device
    from baselines.learn.ppo import league

    if not is_users_module:
        model = ready_made("symmetric", game, chosen.seed, {"hidden": chosen.hidden})
    network = ModuleNetwork(model, game, chosen.seed, options)
    manifest = chosen.manifest(stated, network.identity if is_users_module else {})
    with network.training_on(choose_device(device, model)):
        return league.train(chosen, network, out, manifest, monitoring)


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
    monitoring = Monitoring(progress=progress, keep=keep, callback=callback)
    stated = PpoSettings.stated(settings | {"game": game})
    chosen, player = PpoSettings.of_run(out, stated, _PPO_DEFAULTS), make_player(opponent, game)
    check_integer("seed", chosen.seed, 0, 2**32 - 1)
    require("sb3_contrib", "sb3")
    from baselines.learn.ppo import maskable

    manifest = chosen.manifest(stated, {"opponent": str(player)})
    return maskable.train(chosen, player, out, manifest, monitoring)
