"""What the trainers need of a network, and the built-in integer one in that role."""

import abc
import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import nn

from baselines.agents.zero import ZeroAgent
from baselines.learn.integer_network import Network
from baselines.learn.self_play import SelfPlayAgent
from baselines.learn.settings import ZeroSettings
from baselines.models.torch_modes import keeping_modes
from baselines.network.kernel import WEIGHT_LIMIT
from baselines.network.weights import load_weights
from uttt_env.agents.base import BatchAgent
from uttt_env.errors import InputError, shown
from uttt_env.games.description import Game, find_game


class Outputs(NamedTuple):
    """A network's opinion of a batch, in the actions' own order whatever symmetry it saw."""

    logits: torch.Tensor  # (B, actions), with illegal moves ruled out
    value_logits: torch.Tensor  # (B,): the logit of the mover's expected score


class Student(abc.ABC):
    game: Game
    network: nn.Module
    weights_file: str  # the name of what `save` writes
    identity: dict[str, Any]  # what a run's folder records of the network

    @abc.abstractmethod
    def forward(self, states: np.ndarray, rng: np.random.Generator | None = None) -> Outputs:
        """With `rng`, the network may see each position through a random symmetry."""

    @abc.abstractmethod
    def policy_agent(self) -> BatchAgent:
        """The policy alone, as it is now."""

    @abc.abstractmethod
    def teacher(self, settings: ZeroSettings, games: int, is_remote: bool) -> BatchAgent:
        """A search for self-play around a copy of the network, which any thread may use."""

    @abc.abstractmethod
    def save(self, folder: Path) -> None: ...

    def after_step(self) -> None:  # noqa: B027
        """Called after each step of the optimiser."""

    def finish(self, folder: Path) -> Path:
        """Write the file that plays without torch, if `save` did not, and return it."""
        return folder / self.weights_file

    @contextlib.contextmanager
    def training_on(self, device: str | None) -> Iterator[None]:
        """Afterwards the network is back on its device, and in its mode."""
        home = next(self.network.parameters()).device
        if device is None:
            device = "cuda" if home.type == "cpu" and torch.cuda.is_available() else str(home)
        try:
            torch.zeros(1, device=device).item()
        except (AssertionError, ImportError, RuntimeError, TypeError) as error:
            raise InputError(f"Cannot train on the device {shown(device)}: {error}") from None
        with keeping_modes(self.network):
            if not self.network.training:  # Otherwise, parts that the user has frozen stay so.
                self.network.train()
            try:
                self.network.to(device)
                yield
            finally:
                self.network.to(home)


class IntegerStudent(Student):
    """The built-in network. It treats the symmetries alike by design, so it needs no others."""

    network: Network
    weights_file = "weights.safetensors"

    def __init__(self, settings: ZeroSettings) -> None:
        self.game = find_game(settings.game)
        start = None if settings.init is None else load_weights(settings.init)
        if start and start.game.rules is not self.game.rules:  # Either UTTT can start the other.
            raise InputError(
                f"{settings.init} was trained for {start.game.name}, not {settings.game}."
            )
        with seeded(settings.seed):
            self.network = Network(self.game, max(settings.hidden, start.hidden if start else 0))
        if start:
            self.network.copy_from(start)
        self.identity = {"init": start and start.digest}

    def forward(self, states: np.ndarray, rng: np.random.Generator | None = None) -> Outputs:
        logits, before_tanh = self.network(states)
        return Outputs(logits, 2 * before_tanh)

    def after_step(self) -> None:
        with torch.no_grad():
            for parameter in self.network.parameters():
                parameter.clamp_(-WEIGHT_LIMIT, WEIGHT_LIMIT)  # the range of the integer network

    def policy_agent(self) -> BatchAgent:
        return ZeroAgent(0, weights=self.network.weights())

    def teacher(self, settings: ZeroSettings, games: int, is_remote: bool) -> BatchAgent:
        return SelfPlayAgent(settings.simulations, self.network.weights(), settings.value_sharpness)

    def save(self, folder: Path) -> None:
        self.network.weights().save(folder / self.weights_file)


def tensors_of(module: nn.Module) -> dict[str, torch.Tensor]:
    """Copies of a module's parameters and buffers. safetensors refuses any that share memory."""
    return {name: t.detach().cpu().contiguous().clone() for name, t in module.state_dict().items()}


@contextlib.contextmanager
def seeded(seed: int) -> Iterator[None]:
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        yield
