"""The file from which a run resumes, and the earlier forms of it."""

import contextlib
import csv
import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import safetensors
import safetensors.torch
import torch

from uttt_env.errors import InputError
from uttt_env.files import check_format, replacing

FORMAT, VERSION = "uttt-env checkpoint", 2
FILE = "checkpoint.pt"
_FIRST_FILE = "checkpoint.safetensors"  # version 1, of `train_zero` and `train_imitate`
_LEAGUE_FORMAT = "uttt-env league checkpoint"  # It had only version 1.


class Checkpoint(NamedTuple):
    parts: dict[str, Any]  # the `state_dict` of each
    counters: dict[str, int]
    seconds: float
    curve: list[dict[str, float]]
    behaviour: Any = None


def write(folder: Path, checkpoint: Checkpoint) -> None:
    content = _plain({"format": FORMAT, "version": VERSION, **checkpoint._asdict()})
    with replacing(folder / FILE) as file:
        torch.save(content, file)
    (folder / _FIRST_FILE).unlink(missing_ok=True)


def _plain(state: Any) -> Any:
    """Without NumPy's numbers, which a safe load refuses. A scheduler may make a rate into one."""
    if type(state) is dict:
        return {key: _plain(value) for key, value in state.items()}
    if type(state) in (list, tuple):
        return type(state)(map(_plain, state))
    return state.item() if isinstance(state, np.generic) else state


@contextlib.contextmanager
def _naming_damage(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        cause = f"{type(error).__name__}: {str(error).partition('. ')[0]}"
        raise InputError(
            f"{path} is damaged, or holds more than tensors and plain values ({cause})."
        ) from error


def read(folder: Path) -> Checkpoint | None:
    if (path := folder / FILE).exists():
        with _naming_damage(path):
            # With `weights_only`, loading runs no code from the file.
            stored = torch.load(path, map_location="cpu", weights_only=True)
            if stored.get("format") == _LEAGUE_FORMAT:
                check_format(path, stored, _LEAGUE_FORMAT, 1)
                return _from_league_version_1(stored)
            check_format(path, stored, FORMAT, VERSION)
            return Checkpoint(*(stored[name] for name in Checkpoint._fields))
    if (path := folder / _FIRST_FILE).exists():
        with _naming_damage(path):
            return _from_version_1(path)
    if (path := folder / "model.zip").exists() and (folder / "curve.csv").exists():
        with _naming_damage(path):
            return _from_ppo_model(path, folder / "curve.csv")
    return None


def restore(folder: Path, checkpoint: Checkpoint, parts: Mapping[str, Any]) -> None:
    with _naming_damage(folder / FILE):
        for name, part in parts.items():
            part.load_state_dict(checkpoint.parts[name])


def _from_version_1(path: Path) -> Checkpoint:
    """Its tensors are the network's, and AdamW's as `PARAMETER/MOMENT`."""
    with safetensors.safe_open(path, "pt") as stored:
        check_format(path, stored.metadata(), FORMAT, 1)
        counters = json.loads(stored.metadata()["counters"])
    network: dict[str, Any] = {}
    moments: dict[str, dict[str, Any]] = {}
    for key, tensor in safetensors.torch.load_file(path).items():
        name, _, moment = key.partition("/")
        if moment:
            moments.setdefault(name, {})[moment] = tensor.clone()
        else:
            network[name] = tensor
    curve, seconds = counters.pop("curve"), counters.pop("seconds", 0.0)
    learner = {"network": network, "moments": moments}
    parts = {"learner": learner, "replay": {"unlearned": counters.pop("unlearned", 0)}}
    return Checkpoint(
        parts, counters or {"rounds": len(curve), "epochs": len(curve)}, seconds, curve
    )


def _from_league_version_1(stored: dict[str, Any]) -> Checkpoint:
    parts = {name: stored[name] for name in ("network", "optimiser", "ladder")}
    parts["snapshots"] = {"weights": stored["snapshot_weights"], "league": stored["snapshots"]}
    counters = {"rounds": stored["updates"], "steps": stored["steps"]}
    return Checkpoint(parts, counters, stored["seconds"], curve=[])


def _from_ppo_model(model: Path, curve_file: Path) -> Checkpoint:
    """Before `train_ppo` had checkpoints, it saved its model with each row of its curve."""
    from stable_baselines3.common.save_util import load_from_zip_file

    states = load_from_zip_file(model, load_data=False, device="cpu")[1]
    rows = csv.DictReader(curve_file.read_text("utf-8-sig").splitlines())
    curve = [{name: float(text) for name, text in row.items()} for row in rows]
    parts = {"network": states["policy"], "optimiser": states["policy.optimizer"]}
    counters = {"rounds": len(curve), "steps": int(curve[-1]["steps"])}
    return Checkpoint(parts, counters, 60 * curve[-1]["minutes"], curve)
