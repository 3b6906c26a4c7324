"""The built-in network in torch, for training. `network.kernel` is its compiled twin."""

import math
from typing import Any

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from baselines.network.inputs import KINDS, encoder_for
from baselines.network.kernel import HIDDEN_LIMIT, LEAK, VIEWS
from baselines.network.weights import SECOND, Weights
from uttt_env.games.description import Game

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
