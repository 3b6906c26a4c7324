"""The network in torch, and one step of training. `network.kernel` is its compiled twin."""

import math
from typing import Any

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from baselines.learn.examples import Examples
from baselines.learn.replay import Replay
from baselines.network.features import KINDS
from baselines.network.inputs import encoder_for
from baselines.network.kernel import HIDDEN_LIMIT, LEAK, VIEWS, WEIGHT_LIMIT
from baselines.network.weights import SECOND, Weights
from uttt_env.games.description import Game

BATCH = 512
_WARM_UP_STEPS = 100
_VALUE_WEIGHT = 3.0
_ILLEGAL_LOGIT = -1e4


def _sum_rows(chosen: np.ndarray, table: torch.Tensor) -> torch.Tensor:
    """`chosen @ table`, for a sparse array of bools."""
    rows, columns = np.divmod(np.flatnonzero(chosen), chosen.shape[1])
    starts = np.searchsorted(rows, np.arange(len(chosen)))
    indices, offsets = (torch.from_numpy(array).to(table.device) for array in (columns, starts))
    return functional.embedding_bag(indices, table.detach(), offsets, mode="sum")


class _FirstLayer(torch.autograd.Function):
    """`hardtanh(inputs @ table, 0, HIDDEN_LIMIT) ** 2`, sparse in both directions."""

    @staticmethod
    def forward(context: Any, inputs: np.ndarray, table: torch.Tensor) -> torch.Tensor:
        levels = _sum_rows(inputs, table).clamp_(0, HIDDEN_LIMIT)
        context.inputs, context.levels = inputs, levels
        return levels * levels

    @staticmethod
    def backward(context: Any, *gradients: torch.Tensor) -> tuple[None, torch.Tensor]:
        slopes = torch.ops.aten.hardtanh_backward(gradients[0], context.levels, 0, HIDDEN_LIMIT)
        return None, _sum_rows(context.inputs.T, slopes.mul_(context.levels)).mul_(2)


def _in_every_view(table: torch.Tensor, images: np.ndarray) -> torch.Tensor:
    """(rows, VIEWS * hidden): for each row, the rows of its images, side by side."""
    indices = torch.tensor(images.ravel(), device=table.device)
    return table.index_select(0, indices).view(len(table), -1)


class Network(nn.Module):
    """The views share their weights, so what it learns of a position holds in every symmetry."""

    def __init__(self, game: Game, hidden: int) -> None:
        super().__init__()
        self.game, inputs = game, encoder_for(game).size
        self.first = nn.Parameter(torch.empty(inputs, hidden).uniform_(-0.04, 0.04))
        self.policy = nn.Parameter(torch.empty(game.action_count, hidden).uniform_(-0.03, 0.03))
        self.second = nn.Linear(hidden, SECOND)
        self.value = nn.Linear(SECOND, 1)
        self.kind_bias = nn.Parameter(torch.zeros(KINDS))
        with torch.no_grad():
            self.second.weight /= math.sqrt(VIEWS)  # Its inputs are sums over the views.

    @classmethod
    def seeded(cls, game: Game, hidden: int, seed: int) -> "Network":
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(seed)
            return cls(game, hidden)

    def copy_from(self, weights: Weights) -> None:
        """Compute what `weights` do. Any further units keep their inputs, but count for nothing."""
        for name, tensor in self.state_dict().items():
            source = torch.tensor(weights.tensors[name])
            if name != "first":
                tensor.zero_()
            tensor[..., : source.shape[-1]] = source

    def weights(self) -> Weights:
        return Weights(self.game, {k: t.cpu().numpy().copy() for k, t in self.state_dict().items()})

    def forward(self, states: np.ndarray) -> tuple[torch.Tensor, torch.Tensor]:
        """Logits (batch, actions), masked, and the value before its tanh (batch,)."""
        encoder = encoder_for(self.game)
        inputs, kinds = encoder.encode(states)
        hidden = _FirstLayer.apply(inputs, _in_every_view(self.first, encoder.images))
        logits = hidden @ _in_every_view(self.policy, self.game.symmetries.T).T
        biases = functional.pad(self.kind_bias, (0, 1), value=_ILLEGAL_LOGIT)
        bias = biases.index_select(0, torch.from_numpy(kinds.ravel()).to(biases.device))
        second = self.second(hidden.view(len(states), VIEWS, -1).sum(1))
        value = self.value(functional.leaky_relu(second, LEAK)).squeeze(1)
        return logits + bias.view_as(logits), value


class Learner:
    """A network with its optimiser, on a GPU if there is one."""

    def __init__(self, network: Network, learning_rate: float) -> None:
        self.device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
        self.network = network.to(self.device)
        self._peak_rate = learning_rate
        self.optimiser = torch.optim.AdamW(
            network.parameters(), betas=(0.9, 0.98), weight_decay=0.03, fused=True
        )

    def step(
        self, examples: Examples | Replay, rows: np.ndarray, progress: float
    ) -> tuple[float, float]:
        """Learn from some rows. Returns the policy and value losses.

        The learning rate falls along a cosine as `progress` goes from 0 to 1. It first rises from
        nothing, since large steps at the start switch units off for good.
        """
        logits, value = self.network(examples.states[rows])
        policies, scores = (
            torch.from_numpy(array).to(self.device)
            for array in (examples.policies[rows], (1 + examples.values[rows]) / 2)
        )
        policy_loss = functional.cross_entropy(logits, policies.float())
        value_loss = functional.binary_cross_entropy_with_logits(2 * value, scores)

        share = 0.02 + 0.49 * (1 + math.cos(math.pi * min(progress, 1)))
        steps = float(self.optimiser.state[self.network.first].get("step", 0))
        share *= min(1, (steps + 1) / _WARM_UP_STEPS)
        self.optimiser.param_groups[0]["lr"] = self._peak_rate * share
        self.optimiser.zero_grad()
        (policy_loss + _VALUE_WEIGHT * value_loss).backward()
        self.optimiser.step()
        with torch.no_grad():
            for parameter in self.network.parameters():
                parameter.clamp_(-WEIGHT_LIMIT, WEIGHT_LIMIT)  # the range of the integer network
        return policy_loss.item(), value_loss.item()
