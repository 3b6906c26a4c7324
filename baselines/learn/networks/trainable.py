"""What the trainers need of a network, and how it gets to the device and back."""

import abc
import contextlib
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from baselines.learn.data.arrays import Columns
from baselines.models.torch_modes import keeping_modes
from uttt_env.agents.base import BatchAgent
from uttt_env.agents.contract import Contract
from uttt_env.errors import InputError, shown
from uttt_env.games.description import Game

Batch = dict[str, Tensor]


class TrainableNetwork(abc.ABC):
    game: Game
    module: nn.Module
    contract: Contract  # of the module's outputs
    identity: dict[str, Any]  # what a run's folder records of it
    weights_file: str  # the name of what `save` writes
    is_symmetric = False  # whether it treats a position's mirror images and rotations alike

    @abc.abstractmethod
    def inputs(self, states: np.ndarray) -> Columns:
        """The arrays that `forward` needs in a batch, besides the masks."""

    @abc.abstractmethod
    def forward(self, batch: Batch) -> Any:
        """The module's outputs. It may rearrange the batch's observations, as a loss gets them."""

    @abc.abstractmethod
    def policy_agent(self) -> BatchAgent:
        """The policy alone, as it is now."""

    @abc.abstractmethod
    def write_weights(self, path: Path) -> None: ...

    def after_step(self) -> None:  # noqa: B027
        """Called after each step of the optimiser."""

    def save(self, folder: Path) -> None:
        self.write_weights(folder / self.weights_file)

    def keep(self, stem: Path) -> None:
        self.write_weights(stem.with_suffix(".safetensors"))

    def finish(self, folder: Path, kept: Path) -> Path:
        return folder / self.weights_file

    @property
    def device(self) -> torch.device:
        return next(self.module.parameters()).device

    @contextlib.contextmanager
    def training_on(self, device: torch.device) -> Iterator[None]:
        """Afterwards the module is back on its device, in its mode and in its precision."""
        if not any(parameter.requires_grad for parameter in self.module.parameters()):
            raise InputError(f"{type(self.module).__name__} has no parameters to train.")
        home = self.device
        with keeping_modes(self.module), _in_full_precision(self.module):
            if not self.module.training:  # Otherwise, parts that the user has frozen stay so.
                self.module.train()
            try:
                self.module.to(device)
                yield
            finally:
                self.module.zero_grad()
                self.module.to(home)


def choose_device(name: str | None, model: Any) -> torch.device:
    """The one that is named; or else a GPU that the module is on; or else any GPU; or the CPU."""
    if name is None:
        parameters = model.parameters() if isinstance(model, nn.Module) else ()
        gpus = [str(each.device) for each in parameters if each.device.type != "cpu"]
        name = gpus[0] if gpus else "cuda" if torch.cuda.is_available() else "cpu"
    try:
        (trial := torch.zeros(1, device=name)).item()
    except (AssertionError, ImportError, RuntimeError, TypeError) as error:
        cause = re.split(r"\. |\n", str(error))[0]  # torch goes on with advice for its developers.
        raise InputError(f"Cannot train on the device {shown(name)}: {cause}.") from None
    return trial.device


@contextlib.contextmanager
def _in_full_precision(module: nn.Module) -> Iterator[None]:
    """In 16 bits, small updates are rounded away and an optimiser's moments underflow."""

    def tensors() -> dict[str, Tensor]:
        return dict([*module.named_parameters(), *module.named_buffers()])

    halves = (torch.float16, torch.bfloat16)
    types = {name: each.dtype for name, each in tensors().items() if each.dtype in halves}

    def cast(to_full: bool) -> None:
        for name, each in tensors().items():
            if name in types:
                each.data = each.data.to(torch.float32 if to_full else types[name])

    cast(to_full=True)
    try:
        yield
    finally:
        cast(to_full=False)
