"""The weights that a run has kept, as agents."""

import os
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from baselines.evaluation.comparison.runs import Checkpoints
from baselines.learn.ppo.settings import LeagueSettings, PpoSettings
from baselines.learn.runs import checkpoint
from baselines.learn.runs.settings import take_model_options
from baselines.learn.zero.settings import ImitationSettings, ZeroSettings
from baselines.storage.folder import read_manifest
from uttt_env.agents.base import Agent
from uttt_env.agents.specs import AgentLike, make_agent
from uttt_env.errors import InputError, check_integer, require
from uttt_env.files import check_folder

_TRAINERS = ZeroSettings, ImitationSettings, LeagueSettings, PpoSettings
_AXES = {each.command: each.axis for each in _TRAINERS}


def checkpoints(
    out: str | os.PathLike[str], *, model: Any = None, simulations: int = 0
) -> dict[int, AgentLike]:
    """The players that a run has kept, as `{games: agent}`, which `compare` takes as one run.

    For the other trainers the keys are steps, or epochs. `keep=` says how many a run keeps.

    model: the run's module, or its name as the trainer took it. Each agent gets a copy, with that
        checkpoint's weights. Without this, a module plays through its ONNX exports
    simulations: how many each agent searches for a move; 0 plays the policy alone
    """
    folder = check_folder(out)
    simulations = check_integer("simulations", simulations, 0, 10**7)
    settings, _, is_finished, _ = read_manifest(folder)
    if (axis := _AXES.get(str(settings.get("command")))) is None:
        raise InputError(f"{folder} is not the folder of a training run.")
    is_under_way = is_finished is False
    kept = checkpoint.kept_files(folder) or _latest_weights(folder, axis, is_under_way)
    if is_under_way:
        warnings.warn(
            f"{folder} is unfinished: its last weights are after {max(kept):,} {axis}.",
            stacklevel=2,
        )
    is_built_in = (folder / "weights.safetensors").exists()
    if model is not None and (is_built_in or settings["command"] == "train ppo"):
        raise InputError(f"{folder} did not train a module of yours, so leave out model=.")

    def agent_of(files: dict[str, Path]) -> Agent:
        if is_built_in:
            return make_agent(f"zero:{simulations}", weights=files[".safetensors"])
        if model is not None and ".safetensors" in files:
            policy = _module_policy(model, settings, files)
        elif ".zip" in files:
            require("sb3_contrib", "sb3")
            from baselines.learn.ppo.maskable import kept_policy

            policy = kept_policy(files[".zip"], settings["game"])
        elif ".onnx" in files:
            policy = make_agent("onnx", model=str(files[".onnx"]))
        else:
            raise InputError(f"{folder} has no ONNX export of its module, so pass it as model=.")
        return make_agent(f"puct:{simulations}", model=policy) if simulations else policy

    by_ending = {count: {each.suffix: each for each in files} for count, files in kept.items()}
    return Checkpoints({count: agent_of(files) for count, files in by_ending.items()}, axis)


def _latest_weights(folder: Path, axis: str, is_under_way: bool) -> dict[int, list[Path]]:
    """For a run that has kept none: one that is under way, or an early release's."""
    files, stored = [*folder.glob("weights.*"), *folder.glob("model.*")], checkpoint.read(folder)
    if is_under_way:  # Any export is from before it was extended.
        files = [file for file in files if file.suffix != ".onnx"]
    if not files or stored is None:
        raise InputError(f"{folder} has no weights yet.")
    return {stored.counters.get(axis, 0): files}


def _module_policy(model: Any, settings: Mapping[str, Any], files: dict[str, Path]) -> Agent:
    require("torch", "train")
    from baselines.learn.networks.module import ModuleNetwork, ready_made
    from baselines.models.torch import copy_of_values

    game, weights = settings["game"], files[".safetensors"]
    if model == "symmetric" and settings["command"] == "train league":
        model = ready_made(model, game, 0, {"hidden": settings["hidden"]})
    options = take_model_options(dict(settings))
    network = ModuleNetwork(copy_of_values(model), game, 0, options, weights)
    if ".onnx" in files and network.differs_from(files[".onnx"]):
        raise InputError(f"{weights} was trained with another module: this one plays otherwise.")
    return network.policy_agent()
