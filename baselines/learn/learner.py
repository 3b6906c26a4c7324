"""Steps of training on examples, for any student, loss and optimiser."""

import math
import warnings
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor

from baselines.learn import loss as losses
from baselines.learn.arrays import Columns
from baselines.learn.behaviour import Behaviour, behaviour_of
from baselines.learn.examples import probe_columns
from baselines.learn.optimiser import Optimiser
from baselines.learn.seeding import seeded
from baselines.learn.settings import ZeroSettings
from baselines.learn.students import Batch, Student
from uttt_env.errors import InputError, shown

Loss = Callable[[Any, Batch], Any]
_RESERVED = ("minutes", "rounds", "games", "positions", "epochs", "elo", "agreement", "ladder")


class Learner:
    """A student with its loss and optimiser. Make it once the network is on its device."""

    def __init__(
        self,
        student: Student,
        settings: ZeroSettings,
        loss: Loss | None = None,
        make_optimiser: Callable[..., Any] | None = None,
    ) -> None:
        self.student, self._settings, self._loss = student, settings, loss
        self.optimiser = Optimiser(student.network, settings, make_optimiser)
        self._has_checked_gradients = False

    @property
    def identity(self) -> dict[str, Any]:
        """What a run's folder records of it."""
        has_loss = {} if self._loss is None else {"loss": "its own"}
        return self.student.identity | self.optimiser.identity | has_loss

    def behaviour(self, names: Iterable[str] | None = None) -> Behaviour:
        """What the network and the loss compute, on a batch with these columns, or with all."""
        columns = probe_columns(self.student.game, self._settings.batch_size)
        batch, forward = self._prepare({name: columns[name] for name in names or columns}, None)
        return behaviour_of(
            self.student.network,
            forward,
            lambda outputs: self._terms(
                outputs, {name: each.clone() for name, each in batch.items()}
            ),
        )

    def learn(
        self, batches: Iterable[tuple[Columns, float]], rng: np.random.Generator
    ) -> dict[str, float]:
        """Take a step on each batch, at its progress from 0 to 1. Return the mean losses."""
        network, seen = self.student.network, []
        unreached = {name: each for name, each in network.named_parameters() if each.requires_grad}
        with seeded(int(rng.integers(2**63)), self.student.device):
            for columns, progress in batches:
                seen.append(self._step(columns, progress, rng))
                unreached = {name: each for name, each in unreached.items() if each.grad is None}
        if seen and unreached and not self._has_checked_gradients:
            warnings.warn(
                f"These parameters get no gradient, and are not trained: {', '.join(unreached)}. "
                "For an extra head, pass a loss= that uses it.",
                stacklevel=2,
            )
        self._has_checked_gradients |= bool(seen)
        names = dict.fromkeys(name for terms in seen for name in terms)
        means = {name: float(np.mean([t[name] for t in seen if name in t])) for name in names}
        if self._loss is not None or not means:
            return means
        value_loss = means["value"] / (self._settings.value_weight or math.inf)
        return {"policy_loss": means["policy"], "value_loss": value_loss}

    def _prepare(
        self, columns: Columns, rng: np.random.Generator | None
    ) -> tuple[Batch, Callable[[], Any]]:
        return self.student.prepare(columns, rng, in_full=self._loss is not None)

    def _step(
        self, columns: Columns, progress: float, rng: np.random.Generator
    ) -> dict[str, float]:
        (batch, forward), numbers = self._prepare(columns, rng), {}

        def backward() -> Tensor:
            self.student.network.zero_grad()
            terms = self._terms(forward(), batch)
            numbers.update({name: term.item() for name, term in terms.items()})
            if not math.isfinite(sum(numbers.values())):
                raise InputError(
                    f"Training stopped at the losses {numbers}. The network or the loss gave NaN, "
                    "or a value outside -1 to 1: end its value head with tanh, or lower the rate."
                )
            total = torch.stack([term.reshape(()) for term in terms.values()]).sum()
            total.backward()
            return total

        self.optimiser.step(backward, progress)
        self.student.after_step()
        return numbers

    def _terms(self, outputs: Any, batch: Batch) -> Mapping[str, Tensor]:
        objective = losses.Objective(self.student.contract, self._settings.value_weight)
        token = losses.objective.set(objective)
        try:
            found = (self._loss or losses.zero_loss)(outputs, batch)
        finally:
            losses.objective.reset(token)
        terms = found if isinstance(found, Mapping) and found else {"loss": found}
        for name, term in terms.items():
            if not torch.is_tensor(term) or term.numel() != 1:
                got = (
                    f"has shape {tuple(term.shape)}"
                    if torch.is_tensor(term)
                    else f"is {shown(term)}"
                )
                raise InputError(
                    f"A loss gives a dict of tensors of one number each, but {name!r} {got}."
                )
            if not isinstance(name, str) or name in _RESERVED:
                raise InputError(f"A term of the loss cannot be called {name!r}: rename it.")
        if torch.is_grad_enabled() and not any(term.requires_grad for term in terms.values()):
            raise InputError("The loss does not depend on any parameter, so nothing can learn.")
        return terms

    def state_dict(self) -> dict[str, Any]:
        return {"network": self.student.network.state_dict(), **self.optimiser.state_dict()}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self.student.network.load_state_dict(state["network"])
        self.optimiser.load_state_dict(state)
