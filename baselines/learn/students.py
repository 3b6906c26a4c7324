"""What the trainers need of a network, and the built-in integer one in that role."""

import abc
import contextlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from baselines.agents.zero import ZeroAgent
from baselines.learn.arrays import Columns, as_arrays
from baselines.learn.integer_network import Network
from baselines.learn.margins import result_scale
from baselines.learn.run import Curve, Run
from baselines.learn.seeding import seeded
from baselines.learn.settings import ZeroSettings
from baselines.learn.teacher import SelfPlayAgent
from baselines.models.torch_modes import keeping_modes
from baselines.network.weights import load_weights
from baselines.ratings.ladder import shipped_ladder
from baselines.ratings.rating import place
from uttt_env.agents.base import BatchAgent
from uttt_env.agents.contract import SIGNED, Contract
from uttt_env.agents.heads import SCORES, VALUE, Head, Heads
from uttt_env.agents.model import CHANNELS_LAST
from uttt_env.errors import InputError, shown
from uttt_env.games.description import Game, find_game
from uttt_env.threads import Workers

Batch = dict[str, Tensor]
_RATING_GAMES, _RATING_PRECISION = 160, 50  # More games would eat the time for training.


class Student(abc.ABC):
    game: Game
    network: nn.Module
    contract: Contract  # of the network's outputs
    weights_file: str  # the name of what `save` writes
    identity: dict[str, Any]  # what a run's folder records of the network

    @abc.abstractmethod
    def prepare(
        self, columns: Columns, rng: np.random.Generator | None, in_full: bool
    ) -> tuple[Batch, Callable[[], Any]]:
        """A batch for the loss, and a function that gives the network's outputs for it.

        rng: with this, the network may see each position through a random symmetry
        in_full: whether the batch needs the arrays that `zero_loss` does not read
        """

    @abc.abstractmethod
    def policy_agent(self) -> BatchAgent:
        """The policy alone, as it is now."""

    @abc.abstractmethod
    def teacher(self, settings: ZeroSettings, games: int, is_remote: bool) -> BatchAgent:
        """A search for self-play around a copy of the network, which any thread may use."""

    @abc.abstractmethod
    def write_weights(self, path: Path) -> None: ...

    def after_step(self) -> None:  # noqa: B027
        """Called after each step of the optimiser."""

    def check_resumed(self, folder: Path) -> None:  # noqa: B027
        """See `run.Player`."""

    def save(self, folder: Path) -> None:
        self.write_weights(folder / self.weights_file)

    def keep(self, stem: Path) -> None:
        self.write_weights(stem.with_suffix(".safetensors"))

    def finish(self, folder: Path, kept: Path) -> Path:
        self.keep(kept)
        return folder / self.weights_file

    @property
    def device(self) -> torch.device:
        return next(self.network.parameters()).device

    def as_batch(self, arrays: dict[str, np.ndarray]) -> Batch:
        device = self.device
        return {name: torch.from_numpy(each).to(device).float() for name, each in arrays.items()}

    def elo_curve(self, counters: tuple[str, ...], points: int, workers: int | None) -> Curve:
        """Quick ratings of the policy alone, each beside the latest losses."""

        def measure(run: Run) -> dict[str, float]:
            with Workers(workers) as here:  # The live network is on this machine.
                rating = place(
                    self.policy_agent(),
                    ladder,
                    here,
                    seed=run.count("rounds"),
                    precision=_RATING_PRECISION,
                    max_games=_RATING_GAMES,
                )
            low, high = rating.elo_interval
            elos = {"elo": rating.elo, "elo_low": low, "elo_high": high}
            return run.scalars | elos | {"ladder": rating.ladder_version}

        ladder: Any = points and shipped_ladder(self.game.name)
        return Curve(
            f"Elo of the policy alone in {self.game.name}", counters, measure, "elo", points
        )

    @contextlib.contextmanager
    def training_on(self, device: str | None) -> Iterator[None]:
        """Afterwards the network is back on its device, in its mode and in its precision."""
        if not any(parameter.requires_grad for parameter in self.network.parameters()):
            raise InputError(f"{type(self.network).__name__} has no parameters to train.")
        home = self.device
        if device is None:
            device = "cuda" if home.type == "cpu" and torch.cuda.is_available() else str(home)
        try:
            torch.zeros(1, device=device).item()
        except (AssertionError, ImportError, RuntimeError, TypeError) as error:
            raise InputError(f"Cannot train on the device {shown(device)}: {error}") from None
        with keeping_modes(self.network), _in_full_precision(self.network):
            if not self.network.training:  # Otherwise, parts that the user has frozen stay so.
                self.network.train()
            try:
                self.network.to(device)
                yield
            finally:
                self.network.zero_grad()
                self.network.to(home)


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
        hidden = max(settings.hidden, start.hidden if start else 0)
        with seeded(settings.seed):
            self.network = Network(
                self.game, hidden, settings.rich or bool(start and start.is_rich)
            )
        self._value_scale = result_scale(settings.margin_weight)
        if start:
            self.network.copy_from(start.with_value_scaled(1 / self._value_scale))
        heads = Heads(Head("policy", SCORES), Head("value", VALUE), output_count=2)
        self.contract = Contract(self.game, CHANNELS_LAST, heads, SIGNED)
        self.identity = {"init": start and start.digest}

    def prepare(
        self, columns: Columns, rng: np.random.Generator | None, in_full: bool
    ) -> tuple[Batch, Callable[[], Any]]:
        def forward() -> dict[str, Tensor]:
            logits, before_tanh = self.network(columns["states"])
            return {"policy": logits, "value": before_tanh.tanh()}

        arrays = as_arrays(self.game, columns, in_full, with_observations=in_full)
        return self.as_batch(arrays), forward

    def after_step(self) -> None:
        self.network.clamp_weights()

    def policy_agent(self) -> BatchAgent:
        return ZeroAgent(0, weights=self.network.weights())

    def teacher(self, settings: ZeroSettings, games: int, is_remote: bool) -> BatchAgent:
        return SelfPlayAgent(self.network.weights(), settings, games)

    def write_weights(self, path: Path) -> None:
        self.network.weights().with_value_scaled(self._value_scale).save(path)
