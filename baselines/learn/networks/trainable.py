"""What the trainers need of a network: its files, its calls, and its outputs as logits."""

import abc
import contextlib
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from baselines.learn.data.examples import Columns
from baselines.models.torch_modes import keeping_modes
from uttt_env.agents.base import BatchAgent
from uttt_env.agents.contract import Contract, Prediction
from uttt_env.agents.scores import PROBABILITIES
from uttt_env.errors import InputError, shown
from uttt_env.games.description import Game

Batch = dict[str, Tensor]
_HALVES = (torch.float16, torch.bfloat16)


class SavedNetwork(abc.ABC):
    """What a run trains, as the files that a user gets."""

    module: nn.Module
    weights_file: str  # the name of its latest weights in the run's folder

    @abc.abstractmethod
    def write_weights(self, path: Path) -> None: ...

    def keep(self, stem: Path) -> None:
        """Write it as it is now, to files of this name with its own endings."""
        self.write_weights(stem.with_suffix(Path(self.weights_file).suffix))

    def finish(self, folder: Path, kept: Path) -> Path:
        """The file that plays, once `keep(kept)` has been called."""
        return folder / self.weights_file


class TrainableNetwork(SavedNetwork):
    game: Game
    contract: Contract  # of the module's outputs
    identity: dict[str, Any]  # what a run's folder records of it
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

    def after_step(self) -> None:
        """Called after each step of the optimiser."""

    def accelerate(self, precision: str | None, compile: bool) -> None:
        """From here on `forward` runs in that precision, if the module can, and compiled."""

    @property
    def device(self) -> torch.device:
        return next(self.module.parameters()).device

    @contextlib.contextmanager
    def training_on(self, device: torch.device) -> Iterator[None]:
        """Afterwards the module is back on its device, in its mode and in its precision."""
        module = self.module
        if not any(parameter.requires_grad for parameter in module.parameters()):
            raise InputError(f"{type(module).__name__} has no parameters to train.")
        home, types = self.device, {name: each.dtype for name, each in _tensors(module)}
        with keeping_modes(module):
            if not module.training:  # Otherwise, parts that the user has frozen stay so.
                module.train()
            try:
                # In 16 bits, small updates are rounded away and an optimiser's moments underflow.
                for _, each in _tensors(module):
                    if each.dtype in _HALVES:
                        each.data = each.data.float()
                module.to(device)
                yield
            finally:
                module.zero_grad()
                module.to(home)
                for name, each in _tensors(module):
                    if types.get(name) in _HALVES:
                        each.data = each.data.to(types[name])


def _tensors(module: nn.Module) -> list[tuple[str, Tensor]]:
    return [*module.named_parameters(), *module.named_buffers()]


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


def logits_of(contract: Contract, prediction: Prediction) -> Tensor:
    """(B, actions), float32."""
    return _as_logits(prediction.policy, contract.scores)


def values_of(contract: Contract, prediction: Prediction) -> Tensor:
    """(B,), float32, from -1 to 1."""
    if prediction.value.ndim == 1:
        values: Tensor = contract.signed_values(prediction.value.float())
        return values
    shares = outcome_logits_of(contract, prediction).softmax(dim=1)
    return shares[:, 0] - shares[:, 2]


def outcome_logits_of(contract: Contract, prediction: Prediction) -> Tensor:
    """(B, 3), float32: of the mover's win, draw and loss."""
    logits = _as_logits(contract.win_draw_loss(prediction.value), contract.outcome_scores)
    return logits if contract.signs() == 1 else logits.flip(1)


def _as_logits(scores: Tensor, kind: str | None) -> Tensor:
    return scores.float().clamp(min=1e-30).log() if kind == PROBABILITIES else scores.float()
