"""The optimiser of `train_zero` and `train_imitate`: AdamW, SOAP or the user's own."""

import contextlib
import copy
import math
import warnings
from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch import Tensor, nn

from baselines.learn.networks.symmetric import row_lengths
from baselines.learn.zero.settings import LearnerSettings
from baselines.learn.zero.soap import Soap
from uttt_env.errors import InputError, shown

_WARM_UP_STEPS = 100
_STEPS_AHEAD = 2**13
_LAST_SHARE = 0.02  # of the learning rate


class Optimiser:
    """`make(parameters)` gives a torch optimiser, or that and a scheduler."""

    def __init__(
        self, network: nn.Module, settings: LearnerSettings, make: Callable[..., Any] | None
    ) -> None:
        self._parameters = dict(network.named_parameters())
        self._peak_rate = settings.learning_rate if make is None else None
        self._rate_share = 0.0
        parameters = list(self._parameters.values())
        if make is not None:
            made = make(parameters)
        elif settings.soap:
            made = Soap(parameters, settings.weight_decay, row_lengths(network))
        else:
            options: dict[str, Any] = {"betas": (0.9, 0.98), "weight_decay": settings.weight_decay}
            made = torch.optim.AdamW(parameters, **options, fused=can_fuse(network))
        is_pair = isinstance(made, tuple | list) and len(made) == 2
        self._scheduler: Any
        self._optimiser, self._scheduler = made if is_pair else (made, None)
        if not isinstance(self._optimiser, torch.optim.Optimizer):
            raise InputError(
                "optimizer must return a torch optimiser, or a pair of one and its scheduler, "
                f"not {shown(made)}."
            )
        held = {id(each) for group in self._optimiser.param_groups for each in group["params"]}
        if held.isdisjoint(map(id, parameters)):
            raise InputError("The optimiser holds none of the parameters that it was given.")
        self.identity = {} if make is None else {"optimizer": self._description()}

    def _description(self) -> str:
        groups = [
            _numbers_in(group) | {"tensors": len(group["params"])}
            for group in self._optimiser.param_groups
        ]
        text = f"{type(self._optimiser).__name__} {groups}"
        if self._scheduler:
            numbers = _numbers_in(self._scheduler.state_dict())
            text += f"; {type(self._scheduler).__name__} {numbers}, rates {self._future_rates()}"
        return text

    def _future_rates(self) -> str:
        """Of a copy of the scheduler, since its state does not show a function or inner ones."""
        shared = {id(each): each for each in self._parameters.values()}
        optimiser, scheduler = copy.deepcopy((self._optimiser, self._scheduler), shared)
        rates = []
        # It may refuse to pass its last step, or to step without a loss.
        with warnings.catch_warnings(action="ignore"), contextlib.suppress(Exception):
            for step in range(1, _STEPS_AHEAD + 1):
                scheduler.step()
                if step.bit_count() == 1:
                    rates.append(f"{optimiser.param_groups[0]['lr']:.3g}")
        return " ".join(rates)

    def step(self, backward: Callable[[], Tensor], progress: float) -> None:
        """`backward` computes the gradients, and returns the loss."""
        if self._peak_rate is not None:
            # The rate rises only slowly, since large first steps switch units off for good.
            cosine = (1 + math.cos(math.pi * min(progress, 1))) / 2
            wanted = _LAST_SHARE + (1 - _LAST_SHARE) * cosine
            self._rate_share = min(wanted, self._rate_share + 1 / _WARM_UP_STEPS)
            self._optimiser.param_groups[0]["lr"] = self._peak_rate * self._rate_share
        self._optimiser.zero_grad()
        if isinstance(self._optimiser, torch.optim.LBFGS):  # It evaluates the loss many times.
            loss = self._optimiser.step(backward)
        else:
            loss = backward()
            self._optimiser.step()
        if isinstance(self._scheduler, torch.optim.lr_scheduler.ReduceLROnPlateau):
            self._scheduler.step(loss.item())
        elif self._scheduler:
            self._scheduler.step()

    def state_dict(self) -> dict[str, Any]:
        return {
            "optimiser": self._optimiser.state_dict(),
            "scheduler": self._scheduler and self._scheduler.state_dict(),
            "rate_share": self._rate_share,
        }

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        # What is stored may lack the hyperparameters, which the settings then give.
        self._optimiser.load_state_dict(self._optimiser.state_dict() | state["optimiser"])
        match_memory_formats(self._optimiser)
        if self._scheduler:
            self._scheduler.load_state_dict(state["scheduler"])
        self._rate_share = state["rate_share"]


def can_fuse(network: nn.Module) -> bool:
    return all(
        each.is_floating_point() and each.device.type in ("cpu", "cuda")
        for each in network.parameters()
    )


def match_memory_formats(optimiser: torch.optim.Optimizer) -> None:
    """A fused optimiser pairs a weight with its moments by their places in memory."""
    for parameter, state in optimiser.state.items():
        for name, each in state.items():
            is_moment = torch.is_tensor(each) and each.shape == parameter.shape
            if is_moment and each.stride() != parameter.stride():
                state[name] = torch.empty_like(parameter, dtype=each.dtype).copy_(each)


def _numbers_in(values: Mapping[str, Any]) -> dict[str, Any]:
    """Hyperparameters. Those that are off are left out, since torch keeps adding such ones."""
    return {
        name: each
        for name, each in values.items()
        if isinstance(each, int | float | tuple)
        and each
        and name not in ("fused", "foreach")
        and not name.startswith("_")
    } | {name: dict(each) for name, each in values.items() if name == "milestones"}
