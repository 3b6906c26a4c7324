"""The weights that a run has kept, as agents."""

import os
import warnings
from pathlib import Path
from typing import Any

import safetensors

from baselines.learn.api import make_network
from baselines.learn.run_folder import kept_files, read_manifest, read_settings
from baselines.ratings.comparison import Checkpoints
from uttt_env.agents.base import Agent
from uttt_env.agents.contract import Stated
from uttt_env.agents.specs import AgentLike, make_agent
from uttt_env.errors import InputError, check_integer, require

_AXES = {
    "train zero": "games",
    "train imitate": "epochs",
    "train league": "steps",
    "train ppo": "steps",
}


def checkpoints(
    out: str | os.PathLike[str], *, model: Any = None, simulations: int = 0
) -> dict[int, AgentLike]:
    """The players that a run has kept, as `{games: agent}`, which `compare` takes as one run.

    For the other trainers the keys are steps, or epochs. `keep=` says how many a run keeps.

    model: the run's module, or its name as the trainer took it. Each agent gets a copy, with that
        checkpoint's weights. Without this, a module plays through its ONNX exports
    simulations: how many each agent searches for a move; 0 plays the policy alone
    """
    folder = Path(out).expanduser()
    simulations = check_integer("simulations", simulations, 0, 10**7)
    settings = read_settings(folder)
    if (axis := _AXES.get(str(settings.get("command")))) is None:
        raise InputError(f"{folder} is not the folder of a training run.")
    is_under_way = read_manifest(folder).get("is_finished") is False
    kept = kept_files(folder) or _latest_weights(folder, axis, is_under_way)
    if is_under_way:
        warnings.warn(
            f"{folder} is unfinished: its last weights are after {max(kept):,} {axis}.",
            stacklevel=2,
        )
    if model == "symmetric" and settings["command"] == "train league":
        model = make_network(model, settings["game"], hidden=settings["hidden"])
    is_built_in = (folder / "weights.safetensors").exists()
    if model is not None and (is_built_in or settings["command"] == "train ppo"):
        raise InputError(f"{folder} did not train a module of yours, so leave out model=.")

    def agent_of(files: dict[str, Path]) -> Agent:
        if is_built_in:
            return make_agent(f"zero:{simulations}", weights=files[".safetensors"])
        if model is not None and ".safetensors" in files:
            return _module_agent(model, folder, files, simulations)
        if ".zip" in files:
            policy = make_agent("sb3", model=str(files[".zip"]))
        elif ".onnx" in files:
            policy = make_agent("onnx", model=str(files[".onnx"]))
        else:
            raise InputError(f"{folder} has no ONNX export of its module, so pass it as model=.")
        return make_agent(f"puct:{simulations}", model=policy) if simulations else policy

    by_ending = {count: {each.suffix: each for each in files} for count, files in kept.items()}
    return Checkpoints({count: agent_of(files) for count, files in by_ending.items()}, axis)


def game_of_run(folder: Path) -> str:
    """An imitation's settings name only its data, so there its weights say."""
    if game := read_settings(folder).get("game"):
        return str(game)
    with safetensors.safe_open(next(folder.glob("[mw]*.safetensors")), "np") as stored:
        return str(stored.metadata()["game"])


def _latest_weights(folder: Path, axis: str, is_under_way: bool) -> dict[int, list[Path]]:
    """For a run that has kept none: one that is under way, or one of version 0.2."""
    require("torch", "train")
    from baselines.learn import checkpoint_file

    files, stored = (
        [*folder.glob("weights.*"), *folder.glob("model.*")],
        checkpoint_file.read(folder),
    )
    if is_under_way:  # Any export is from before it was extended.
        files = [file for file in files if file.suffix != ".onnx"]
    if not files or stored is None:
        raise InputError(f"{folder} has no weights yet.")
    return {stored.counters.get(axis, 0): files}


def _module_agent(model: Any, folder: Path, files: dict[str, Path], simulations: int) -> Agent:
    require("torch", "train")
    from baselines.learn.module_student import module_student
    from baselines.models.torch import copy_of_values

    stated = Stated(**{name: read_settings(folder).get(name) for name in Stated._fields})
    weights = files[".safetensors"]
    student = module_student(copy_of_values(model), game_of_run(folder), 0, stated, weights)
    if ".onnx" in files and student.differs_from(files[".onnx"]):
        raise InputError(f"{weights} was trained with another module: this one plays otherwise.")
    if not simulations:
        return student.policy_agent()
    return make_agent(f"puct:{simulations}", model=student.frozen_copy(), **student.options)
