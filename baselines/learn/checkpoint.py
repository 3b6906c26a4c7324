"""A learner's whole state in one safetensors file: weights, optimiser and counters."""

import json
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch

from baselines.learn.model import Learner
from uttt_env.errors import InputError
from uttt_env.files import check_format, write_atomically

FORMAT, VERSION = "uttt-env checkpoint", 1
_MOMENTS = ("step", "exp_avg", "exp_avg_sq")


def save_checkpoint(path: Path, learner: Learner, counters: dict[str, Any]) -> None:
    tensors = {}
    for name, parameter in learner.network.named_parameters():
        tensors[name] = parameter.detach().cpu()
        tensors |= {
            f"{name}/{key}": t.cpu() for key, t in learner.optimiser.state[parameter].items()
        }
    metadata = {"format": FORMAT, "version": str(VERSION), "counters": json.dumps(counters)}
    write_atomically(path, safetensors.torch.save(tensors, metadata))


def load_checkpoint(path: Path, learner: Learner) -> dict[str, Any]:
    """Restore a learner, and return the counters."""
    names = [name for name, _ in learner.network.named_parameters()]
    try:
        with safetensors.safe_open(path, "pt") as stored:
            check_format(path, stored.metadata(), FORMAT, VERSION)
            learner.network.load_state_dict({name: stored.get_tensor(name) for name in names})
            state = {
                number: {key: stored.get_tensor(f"{name}/{key}").clone() for key in _MOMENTS}
                for number, name in enumerate(names)
                if f"{name}/step" in list(stored.keys())
            }
            learner.optimiser.load_state_dict(learner.optimiser.state_dict() | {"state": state})
            return dict(json.loads(stored.metadata()["counters"]))
    except (safetensors.SafetensorError, RuntimeError, KeyError) as error:
        raise InputError(f"{path} is damaged: {error}") from None
