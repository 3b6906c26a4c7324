"""Earlier checkpoints of the trainers, as the content of today's `checkpoint.pt`."""

import csv
import io
import json
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch
import torch

from uttt_env.files import check_format

FIRST_FILE = "checkpoint.safetensors"  # version 1, of `train_zero` and `train_imitate`
_FORMAT, _LEAGUE_FORMAT = "uttt-env checkpoint", "uttt-env league checkpoint"


def migrate_checkpoint(stored: dict[str, Any], path: Path) -> dict[str, Any]:
    """For what was read from a `checkpoint.pt`."""
    if stored.get("format") == _LEAGUE_FORMAT:
        check_format(path, stored, _LEAGUE_FORMAT, 1)
        parts = {name: stored[name] for name in ("network", "optimiser", "ladder")}
        parts["snapshots"] = {"weights": stored["snapshot_weights"], "league": stored["snapshots"]}
        counters = {"rounds": stored["updates"], "steps": stored["steps"]}
        return _content(parts, counters, stored["seconds"], curve=[])
    if stored.get("version") == 2 and "replay" in stored["parts"]:
        # It did not say which rounds the replay buffer held. The last was always one of them.
        last_round = max(0, stored["counters"].get("rounds", 0) - 1)
        stored["parts"]["replay"]["first_round"] = _first_round(path.parent, last_round)
    return stored


def checkpoint_in_other_files(folder: Path, parameters: Sequence[str]) -> dict[str, Any] | None:
    """For a folder with no `checkpoint.pt`. `parameters` are the network's names, in order."""
    if (folder / FIRST_FILE).exists():
        return _from_version_1(folder / FIRST_FILE, parameters)
    if (folder / "model.zip").exists() and (folder / "curve.csv").exists():
        return _from_ppo_model(folder / "model.zip", folder / "curve.csv")
    return None


def _content(
    parts: dict[str, Any], counters: dict[str, int], seconds: float, curve: list[Any]
) -> dict[str, Any]:
    content = {"parts": parts, "counters": counters, "seconds": seconds, "curve": curve}
    return {"format": _FORMAT, "version": 3, "behaviour": None, **content}


def _first_round(folder: Path, at_most: int) -> int:
    stems = (path.stem for path in folder.glob("replay/*.npz"))
    return min([at_most, *(int(stem) for stem in stems if stem.isdecimal())])


def _from_version_1(path: Path, parameters: Sequence[str]) -> dict[str, Any]:
    """Its tensors are the network's, and AdamW's as `PARAMETER/MOMENT`."""
    with safetensors.safe_open(path, "pt") as stored:
        check_format(path, stored.metadata(), _FORMAT, 1)
        counters = json.loads(stored.metadata()["counters"])
    network: dict[str, Any] = {}
    moments: dict[int, dict[str, Any]] = {}
    for key, tensor in safetensors.torch.load_file(path).items():
        name, _, moment = key.partition("/")
        if not moment:
            network[name] = tensor
        elif name in parameters:
            moments.setdefault(parameters.index(name), {})[moment] = tensor.clone()
    curve, seconds = counters.pop("curve"), counters.pop("seconds", 0.0)
    learner = {"network": network, "optimiser": {"state": moments}, "rate_share": bool(moments)}
    # Those releases deleted a finished run's replay buffer, so it goes on with an empty one.
    first_round = _first_round(path.parent, counters.get("rounds", 0))
    replay = {"unlearned": counters.pop("unlearned", 0), "first_round": first_round}
    counters = counters or {"rounds": len(curve), "epochs": len(curve)}
    return _content({"learner": learner, "replay": replay}, counters, seconds, curve)


def state_in_zip(model: Path, part: str) -> Any:
    """A `state_dict` from a Stable-Baselines3 file, without running any of its pickles."""
    with zipfile.ZipFile(model) as archive:
        content = io.BytesIO(archive.read(f"{part}.pth"))
    return torch.load(content, map_location="cpu", weights_only=True)


def _from_ppo_model(model: Path, curve_file: Path) -> dict[str, Any]:
    """Before `train_ppo` had checkpoints, it saved its model with each row of its curve."""
    rows = csv.DictReader(curve_file.read_text("utf-8-sig").splitlines())
    curve = [{name: float(text) for name, text in row.items()} for row in rows]
    parts = {"network": state_in_zip(model, "policy")}
    parts["optimiser"] = state_in_zip(model, "policy.optimizer")
    counters = {"rounds": len(curve), "steps": int(curve[-1]["steps"])}
    return _content(parts, counters, 60 * curve[-1]["minutes"], curve)
