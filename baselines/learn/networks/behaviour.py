"""Telling modules and losses apart by what they compute, so that none takes over another's run.

Shapes do not show an edited `forward`, and source code shows too much. So the module is given fixed
trial weights, and a few numbers that it then computes are stored with the run.
"""

import contextlib
import math
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_leaves

import uttt_env
from baselines.learn.networks.seeding import seeded
from baselines.models.torch_modes import evaluating, keeping_modes
from uttt_env.errors import InputError
from uttt_env.threads import torch_threads

Behaviour = dict[str, Any]  # "platform", and lists of numbers by what they are of
# A GPU rounds convolutions to TF32's 11 bits, by an algorithm that may change from run to run.
_TOLERANCE, _TOLERANCE_ON_A_GPU = 1e-4, 0.01
# Another machine rounds otherwise, and draws other numbers for dropout.
_TOLERANCE_ELSEWHERE, _NOT_CHECKED_ELSEWHERE = 0.03, "gradients in training"
_SUMMARY_SIZE = 32


def own_tensors(module: nn.Module) -> dict[str, Tensor]:
    """The parameters and buffers that a checkpoint holds."""
    state = module.state_dict(keep_vars=True)
    return {name: each for name, each in state.items() if torch.is_tensor(each)}


def _copies(tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    return {name: each.detach().clone() for name, each in tensors.items()}


@contextlib.contextmanager
def trial_weights(module: nn.Module, seed: int) -> Iterator[None]:
    """Weights that depend only on the seed and the shapes. Afterwards it has its own again."""
    own, rng = own_tensors(module), np.random.RandomState(seed)
    saved = _copies(own)
    try:
        for each in filter(torch.is_floating_point, own.values()):
            if isinstance(each, nn.Parameter):
                scale = math.prod(each.shape[1:]) ** -0.5 if each.ndim > 1 else 0.3
                drawn = rng.normal(0, scale, tuple(each.shape))
            else:  # It may be a variance.
                drawn = rng.uniform(0.5, 1, tuple(each.shape))
            each.detach().copy_(torch.tensor(drawn))
        yield
    finally:
        module.load_state_dict(saved, strict=False)


def behaviour_of(
    module: nn.Module, forward: Callable[[], Any], loss: Callable[[Any], Mapping[str, Tensor]]
) -> Behaviour:
    """`forward` calls the module on a fixed batch, and `loss` takes its outputs."""
    trained = [each for each in module.parameters() if each.requires_grad]
    with trial_weights(module, 0), seeded(0, trained[0].device), torch_threads(1):
        buffers = _copies(dict(module.named_buffers()))
        with evaluating(module):
            outputs = forward()
            with torch.enable_grad():  # A loss may take gradients of its own.
                terms = loss(forward())
        found = {
            "outputs": [number for each in _tensors(outputs) for number in _summary(each)],
            "loss": [terms[name].item() for name in sorted(terms)],
        }
        with keeping_modes(module):
            module.train()
            total: Any = sum(loss(forward()).values())
        gradients = torch.autograd.grad(total, trained, allow_unused=True)
        constants = [
            name
            for name, each in module.named_buffers()
            if name in buffers and torch.equal(each, buffers[name])
        ]
    # Trial weights hide those, and a checkpoint would replace them.
    found["constant buffers"] = [_checksum(module.get_buffer(name)) for name in constants]
    found[_NOT_CHECKED_ELSEWHERE] = [0.0 if g is None else g.norm().item() for g in gradients]
    return {"platform": _platform(trained[0].device), **found}


def _platform(device: torch.device) -> str:
    """What the rounding depends on, and the numbers that dropout draws."""
    software = uttt_env.__version__, torch.__version__, torch.backends.cpu.get_cpu_capability()
    hardware = torch.cuda.get_device_name(device) if device.type == "cuda" else device.type
    return f"{software} {hardware}"


def _tensors(outputs: Any) -> list[Tensor]:
    parts = vars(outputs) if hasattr(outputs, "__dataclass_fields__") else outputs
    return list(filter(torch.is_tensor, tree_leaves(parts)))


def _summary(output: Tensor) -> list[float]:
    """Some entries from all through it. A mask's huge numbers would hide the others."""
    entries = output.flatten().float()
    entries = entries[entries.abs() < 1e3]
    return entries[:: len(entries) // _SUMMARY_SIZE + 1].tolist()


def _checksum(buffer: Tensor) -> float:
    """It also depends on the entries' order, and large entries do not swamp it."""
    entries = buffer.flatten().cpu().double()
    return (entries.atan() * torch.arange(1, len(entries) + 1).sin()).sum().item()


def check_same_behaviour(folder: Path, stored: Behaviour | None, now: Behaviour | None) -> None:
    if stored is None or now is None:
        return
    is_elsewhere = stored["platform"] != now["platform"]
    tolerance_here = _TOLERANCE if now["platform"].endswith(" cpu") else _TOLERANCE_ON_A_GPU
    tolerance = _TOLERANCE_ELSEWHERE if is_elsewhere else tolerance_here
    for name in now:
        if name == "platform" or (is_elsewhere and name == _NOT_CHECKED_ELSEWHERE):
            continue
        before, after = (np.nan_to_num(each[name], posinf=0, neginf=0) for each in (stored, now))
        if len(before) != len(after) or (
            np.linalg.norm(after - before) > tolerance * np.linalg.norm(before)
        ):
            raise InputError(
                f"{folder} was trained with another module or loss: with the same weights, the "
                f"numbers of its {name} differ. It is untouched: use the same code to resume, or "
                "choose another folder."
            )
