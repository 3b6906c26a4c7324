"""One step of training, for any student, and the checkpoint that holds all its state."""

import json
import math
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import safetensors
import safetensors.torch
import torch
from torch.nn import functional

from baselines.learn.examples import Examples
from baselines.learn.replay import Replay
from baselines.learn.settings import ZeroSettings
from baselines.learn.students import Student, tensors_of
from uttt_env.errors import InputError
from uttt_env.files import check_format, write_atomically

FORMAT, VERSION = "uttt-env checkpoint", 1
CHECKPOINT = "checkpoint.safetensors"
_MOMENTS = ("step", "exp_avg", "exp_avg_sq")
_WARM_UP_STEPS = 100


class Losses(NamedTuple):
    policy_loss: float
    value_loss: float


class Learner:
    """A student with its optimiser. Make it once the network is on its device."""

    def __init__(self, student: Student, settings: ZeroSettings) -> None:
        self.student, self._settings = student, settings
        self._parameters = dict(student.network.named_parameters())
        is_fusable = all(
            p.is_floating_point() and p.device.type in ("cpu", "cuda")
            for p in self._parameters.values()
        )
        self.optimiser = torch.optim.AdamW(
            self._parameters.values(),
            betas=(0.9, 0.98),
            weight_decay=settings.weight_decay,
            fused=is_fusable,
        )
        self._steps = 0

    def step(
        self,
        examples: Examples | Replay,
        rows: np.ndarray,
        progress: float,
        rng: np.random.Generator,
    ) -> Losses:
        """Learn from some rows.

        The learning rate falls along a cosine as `progress` goes from 0 to 1. It first rises from
        nothing, since large steps at the start switch units off for good.
        """
        logits, value_logits = self.student.forward(examples.states[rows], rng)
        policies, scores = (
            torch.from_numpy(array).to(logits.device)
            for array in (examples.policies[rows], (1 + examples.values[rows]) / 2)
        )
        policy_loss = functional.cross_entropy(logits, policies.float())
        value_loss = functional.binary_cross_entropy_with_logits(value_logits, scores)
        losses = Losses(policy_loss.item(), value_loss.item())
        if not math.isfinite(sum(losses)):
            raise InputError(
                f"Training stopped at {losses}. The network gave NaN, or a value outside -1 to 1: "
                "end its value head with tanh, or lower learning_rate."
            )

        self._steps += 1
        share = 0.02 + 0.49 * (1 + math.cos(math.pi * min(progress, 1)))
        share *= min(1, self._steps / _WARM_UP_STEPS)
        self.optimiser.param_groups[0]["lr"] = self._settings.learning_rate * share
        self.optimiser.zero_grad()
        (policy_loss + self._settings.value_weight * value_loss).backward()
        self.optimiser.step()
        self.student.after_step()
        return losses

    def save_checkpoint(self, path: Path, counters: dict[str, Any]) -> None:
        tensors = tensors_of(self.student.network)
        for name, parameter in self._parameters.items():
            moments = self.optimiser.state.get(parameter, {})
            tensors |= {f"{name}/{key}": t.cpu().contiguous() for key, t in moments.items()}
        metadata = {"format": FORMAT, "version": str(VERSION), "counters": json.dumps(counters)}
        write_atomically(path, safetensors.torch.save(tensors, metadata))

    def load_checkpoint(self, path: Path) -> dict[str, Any]:
        """Restore the network and the optimiser, and return the counters."""
        network = self.student.network
        try:
            with safetensors.safe_open(path, "pt") as stored:
                check_format(path, stored.metadata(), FORMAT, VERSION)
                network.load_state_dict(
                    {name: stored.get_tensor(name) for name in network.state_dict()}
                )
                names = set(stored.keys())
                state = {
                    number: {key: stored.get_tensor(f"{name}/{key}").clone() for key in _MOMENTS}
                    for number, name in enumerate(self._parameters)
                    if f"{name}/step" in names
                }
                self.optimiser.load_state_dict(self.optimiser.state_dict() | {"state": state})
                self._steps = max((int(moments["step"]) for moments in state.values()), default=0)
                return dict(json.loads(stored.metadata()["counters"]))
        except (safetensors.SafetensorError, RuntimeError, KeyError) as error:
            raise InputError(f"{path} is damaged: {error}") from None
