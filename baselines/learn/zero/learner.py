"""Steps of training, for any network, loss and optimiser. No step waits for the device."""

import contextlib
import copy
import dataclasses
import math
import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.utils._pytree import tree_map_only

from baselines.learn.data.examples import Columns, as_arrays, probe_columns
from baselines.learn.data.on_device import DevicePositions
from baselines.learn.networks.behaviour import Behaviour, behaviour_of, trial_weights
from baselines.learn.networks.integer import BuiltInNetwork
from baselines.learn.networks.module import ModuleNetwork
from baselines.learn.networks.seeding import seeded
from baselines.learn.networks.trainable import Batch, TrainableNetwork
from baselines.learn.zero.loss import StandardLoss
from baselines.learn.zero.optimiser import Optimiser
from baselines.learn.zero.settings import LearnerSettings, ZeroSettings
from uttt_env.agents.options import ModelOptions
from uttt_env.errors import InputError, shown
from uttt_env.games.description import SYMMETRY_COUNT
from uttt_env.threads import core_count, torch_threads

_RESERVED = ("minutes", "rounds", "games", "positions", "epochs", "elo", "agreement", "ladder")
_TARGETS = ("policies", "results", "values")  # what the standard loss reads, with the masks
_MOST_THREADS = 8


class Step(NamedTuple):
    batch: Batch
    progress: float  # of the run, from 0 to 1


@contextlib.contextmanager
def open_learner(
    settings: LearnerSettings,
    model: Any,
    options: ModelOptions,
    device: torch.device,
    loss: Callable[[Any, Batch], Any] | None,
    make_optimiser: Callable[..., Any] | None,
) -> Iterator["Learner"]:
    """The network is on the device until the context ends."""
    network: TrainableNetwork
    game, seed, init = settings.game, settings.seed, settings.init
    margin_weight, threads = 0.0, None
    if isinstance(settings, ZeroSettings):
        # Self-play needs the other cores. The count can change the rounding, so `workers` does not.
        threads = min(max(1, core_count() // 2), _MOST_THREADS)
        margin_weight = settings.margin_weight
    if model is None:
        network = BuiltInNetwork(game, seed, settings.hidden, settings.rich, init, margin_weight)
    else:
        network = ModuleNetwork(model, game, seed, options, init)
    with network.training_on(device), torch_threads(threads):
        yield Learner(network, settings, loss, make_optimiser)


class Learner:
    """A network with its loss and optimiser."""

    def __init__(
        self,
        network: TrainableNetwork,
        settings: LearnerSettings,
        loss: Callable[[Any, Batch], Any] | None = None,
        make_optimiser: Callable[..., Any] | None = None,
    ) -> None:
        self.network, self._settings, self._own_loss = network, settings, loss
        self._standard_loss = StandardLoss(network.contract, settings.value_weight)
        self._optimiser = Optimiser(network.module, settings, make_optimiser)
        self._has_checked_gradients = False
        self._probe = probe_columns(network.game, settings.batch_size)
        # What a run's folder records of it.
        self.identity = network.identity | self._optimiser.identity
        self.identity |= {} if loss is None else {"loss": "its own"}

    def arrays(self, columns: Columns) -> Columns:
        """What the network and the loss read of these positions."""
        game, states = self.network.game, columns["states"]
        if self._own_loss is None:
            targets = {name: columns[name] for name in _TARGETS} | {"masks": game.masks(states)}
        else:
            targets = as_arrays(game, columns)
        return targets | self.network.inputs(states)

    def leave_out(self, names: Iterable[str]) -> None:
        """Its batches will lack these columns."""
        for name in names:
            del self._probe[name]

    def new_table(self, capacity: int) -> DevicePositions:
        like = self.arrays(self._probe)
        return DevicePositions(self.network.game, like, capacity, self.network.device)

    def batches(
        self, table: DevicePositions, rows: np.ndarray, count: int, rng: np.random.Generator
    ) -> Iterator[Batch]:
        """These rows as `count` batches, each position through a random symmetry."""
        symmetries = rng.integers(SYMMETRY_COUNT, size=len(rows))
        drawn = torch.from_numpy(np.stack([rows, symmetries])).to(table.device)
        for some_rows, turns in drawn.tensor_split(count, dim=1):
            yield table.batch(some_rows, None if self.network.is_symmetric else turns)

    def _probe_batch(self) -> Batch:
        arrays, device = self.arrays(self._probe), self.network.device
        return {name: torch.from_numpy(each).to(device).float() for name, each in arrays.items()}

    def behaviour(self) -> Behaviour:
        """What the network and the loss compute, on a fixed batch."""
        batch: Batch = {}

        def forward() -> Any:
            batch.update(self._probe_batch())
            return self.network.forward(batch)

        return behaviour_of(self.network.module, forward, lambda found: self._terms(found, batch))

    def accelerate(self) -> None:
        """From here on, train in the settings' precision, and compiled if they say so."""
        network, settings = self.network, self._settings
        network.accelerate(settings.precision, settings.compile)
        if settings.compile:  # It compiles now, since no other thread may use torch meanwhile.
            with trial_weights(network.module, 0), seeded(0, network.device):
                batch = self._probe_batch()
                _total(self._terms(network.forward(batch), batch)).backward()

    def learn(self, steps: Iterable[Step], rng: np.random.Generator) -> dict[str, float]:
        """Take these steps, and return the mean losses."""
        module = self.network.module
        before = copy.deepcopy(module.state_dict())
        unreached = {name: each for name, each in module.named_parameters() if each.requires_grad}
        sums: dict[str, Tensor] = {}
        counts: Counter[str] = Counter()
        with seeded(int(rng.integers(2**63)), self.network.device):
            for step in steps:
                for name, term in self._step(step).items():
                    sums[name] = sums.get(name, 0) + term.detach().float().reshape(())
                    counts[name] += 1
                unreached = {name: each for name, each in unreached.items() if each.grad is None}
        if not sums:
            return {}
        totals = zip(sums, torch.stack(list(sums.values())).tolist(), strict=True)
        means = {name: total / counts[name] for name, total in totals}
        # No loss shows what the last step has done to the weights.
        has_nan = torch.stack([each.isnan().any() for each in module.parameters()]).any()
        if has_nan or not math.isfinite(sum(means.values())):
            module.load_state_dict(before)
            raise InputError(
                f"Training stopped at the losses {means}. The network, the loss or its gradient "
                "gave NaN, or a value is outside -1 to 1: end the value head with tanh, or lower "
                "the rate."
            )
        if unreached and not self._has_checked_gradients:
            warnings.warn(
                f"These parameters get no gradient, and are not trained: {', '.join(unreached)}. "
                "For an extra head, pass a loss= that uses it.",
                stacklevel=2,
            )
        self._has_checked_gradients = True
        if self._own_loss is not None:
            return means
        value_loss = means["value"] / (self._settings.value_weight or math.inf)
        return {"policy_loss": means["policy"], "value_loss": value_loss}

    def _step(self, step: Step) -> Mapping[str, Tensor]:
        terms: dict[str, Tensor] = {}

        def backward() -> Tensor:
            self.network.module.zero_grad()
            batch = dict(step.batch)
            terms.update(self._terms(self.network.forward(batch), batch))
            (total := _total(terms)).backward()
            return total

        self._optimiser.step(backward, step.progress)
        self.network.after_step()
        return terms

    def _terms(self, outputs: Any, batch: Batch) -> Mapping[str, Tensor]:
        if self._own_loss is None:
            return self._standard_loss(outputs, batch)
        with self._standard_loss.as_zero_loss():
            found = self._own_loss(_in_float32(outputs), batch)
        terms = found if isinstance(found, Mapping) and found else {"loss": found}
        for name, term in terms.items():
            if not torch.is_tensor(term) or term.numel() != 1:
                is_tensor = torch.is_tensor(term)
                got = f"has shape {tuple(term.shape)}" if is_tensor else f"is {shown(term)}"
                raise InputError(
                    f"A loss gives a dict of tensors of one number each, but {name!r} {got}."
                )
            if not isinstance(name, str) or name in _RESERVED:
                raise InputError(f"A term of the loss cannot be called {name!r}: rename it.")
        if torch.is_grad_enabled() and not any(term.requires_grad for term in terms.values()):
            raise InputError("The loss does not depend on any parameter, so nothing can learn.")
        return terms

    def state_dict(self) -> dict[str, Any]:
        return {"network": self.network.module.state_dict(), **self._optimiser.state_dict()}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self.network.module.load_state_dict(state["network"])
        self._optimiser.load_state_dict(state)


def _total(terms: Mapping[str, Tensor]) -> Tensor:
    return torch.stack([term.float().reshape(()) for term in terms.values()]).sum()


def _in_float32(outputs: Any) -> Any:
    """A user's loss sets the outputs against float32 targets, whatever the run's precision."""
    if dataclasses.is_dataclass(outputs):
        vars(widened := copy.copy(outputs)).update(_in_float32(vars(outputs)))
        return widened
    return tree_map_only(Tensor, lambda t: t.float() if t.dtype == torch.bfloat16 else t, outputs)
