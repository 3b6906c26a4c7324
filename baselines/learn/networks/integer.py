"""The built-in network in torch, for training. `network.kernel` is its compiled twin."""

import functools
import math
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from baselines.agents.zero import ZeroAgent
from baselines.learn.data.examples import Columns
from baselines.learn.networks.seeding import seeded
from baselines.learn.networks.trainable import Batch, TrainableNetwork
from baselines.network.inputs import KINDS, Encoder, encoder_for
from baselines.network.kernel import HIDDEN_LIMIT, LEAK, VIEWS, WEIGHT_LIMIT
from baselines.network.rich_kernel import (
    EXTRAS,
    LOG_SUM_SCALE,
    PATTERN_SCALE,
    PATTERN_WIDTH,
    SECOND,
)
from baselines.network.weights import Weights, load_weights
from uttt_env.agents.contract import Contract
from uttt_env.agents.heads import SCORES, VALUE, Head, Heads
from uttt_env.agents.model import CHANNELS_LAST
from uttt_env.errors import InputError
from uttt_env.games.description import Game, find_game

_ILLEGAL_LOGIT = -1e4
_COLUMNS_AT_ONCE = 64  # of a table, so that they stay in the CPU's cache while its rows are summed
_KIND_GAIN = 4.0  # A kind's row is seldom used, so its parameters count this many times over.
_STORED_SCALES = {"patterns": PATTERN_SCALE, "kind_effects": _KIND_GAIN}


def _sum_rows(chosen: np.ndarray, table: torch.Tensor) -> torch.Tensor:
    """`chosen @ table`, for a sparse array of bools."""
    rows, columns = np.divmod(np.flatnonzero(chosen), chosen.shape[1])
    starts = np.searchsorted(rows, np.arange(len(chosen)))
    indices, offsets = torch.from_numpy(columns), torch.from_numpy(starts)
    blocks = table.detach().split(_COLUMNS_AT_ONCE, dim=1)
    sums = [functional.embedding_bag(indices, b.contiguous(), offsets, mode="sum") for b in blocks]
    return torch.cat(sums, dim=1)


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


def first_layer(features: torch.Tensor, table: torch.Tensor) -> torch.Tensor:
    """Few features are on, which only a CPU gains from."""
    if table.is_cpu:
        return _FirstLayer.apply(features.numpy() != 0, table)
    return functional.hardtanh(features @ table, 0, HIDDEN_LIMIT).square()


def _in_every_view(table: torch.Tensor, images: torch.Tensor) -> torch.Tensor:
    """(rows, VIEWS * hidden): for each row, the rows of its images, side by side."""
    return table.index_select(0, images.flatten()).view(len(table), -1)


class _Tables(NamedTuple):
    """The arrays of the game and of its `Encoder`, on a device."""

    input_images: torch.Tensor
    action_images: torch.Tensor
    pattern_steps: torch.Tensor  # high and low bytes apart, which TF32 and bfloat16 hold exactly
    pattern_starts: torch.Tensor


@functools.cache
def _tables(encoder: Encoder, device: torch.device) -> _Tables:
    steps = np.hstack(np.divmod(encoder.pattern_steps, 256)).astype(np.float32)
    arrays = encoder.images, encoder.game.symmetries.T, steps, encoder.pattern_starts
    return _Tables(*(torch.tensor(each.copy(), device=device) for each in arrays))


class Network(nn.Module):
    """The views share their weights, so what it learns of a position holds in every symmetry."""

    def __init__(self, game: Game, hidden: int, is_rich: bool = False) -> None:
        super().__init__()
        self.game, self.encoder = game, encoder_for(game, is_rich)
        self.first = nn.Parameter(torch.empty(self.encoder.size, hidden).uniform_(-0.04, 0.04))
        self.policy = nn.Parameter(torch.empty(game.action_count, hidden).uniform_(-0.03, 0.03))
        self.second = nn.Linear(hidden, SECOND)
        self.value = nn.Linear(SECOND, 1)
        self.kind_bias = nn.Parameter(torch.zeros(KINDS))
        with torch.no_grad():
            self.second.weight /= math.sqrt(VIEWS)  # Its inputs are sums over the views.
        if self.encoder.is_rich:
            self.patterns = nn.Parameter(torch.zeros(self.encoder.pattern_rows, PATTERN_WIDTH))
            self.kind_effects = nn.Parameter(torch.zeros(KINDS, SECOND))
            self.extra_weights = nn.Parameter(torch.zeros(EXTRAS, SECOND))
            nn.init.normal_(self.extra_weights[:PATTERN_WIDTH], std=0.3)

    def copy_from(self, weights: Weights) -> None:
        """Compute what `weights` do. Any further units keep their inputs, but count for nothing."""
        own = self.state_dict()
        for name, array in weights.tensors.items():
            source, tensor = torch.tensor(array) / _STORED_SCALES.get(name, 1), own[name]
            if name == "first":  # Inputs that only the rich network has come before the bias.
                more = torch.zeros(len(tensor) - len(source), weights.hidden)
                source = torch.cat([source[:-1], more, source[-1:]])
            else:
                tensor.zero_()
            tensor[..., : source.shape[-1]] = source

    def weights(self) -> Weights:
        tensors = {
            name: (tensor * _STORED_SCALES.get(name, 1)).cpu().numpy()
            for name, tensor in self.state_dict().items()
        }
        if self.encoder.is_rich:
            tensors["patterns"] = tensors["patterns"].round().astype(np.int8)
        return Weights(self.game, tensors)

    def forward(
        self, features: torch.Tensor, kinds: torch.Tensor
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """Logits (batch, actions), masked, and the value before its tanh (batch,).

        It takes the arrays of `Encoder.encode`, with the features as floats.
        """
        tables = _tables(self.encoder, features.device)
        hidden = first_layer(features, _in_every_view(self.first, tables.input_images))
        logits = hidden @ _in_every_view(self.policy, tables.action_images).T
        biases = functional.pad(self.kind_bias, (0, 1), value=_ILLEGAL_LOGIT)
        logits = logits + biases.index_select(0, kinds.flatten()).view_as(logits)
        second = self.second(hidden.view(len(features), VIEWS, -1).sum(1))
        if self.encoder.is_rich:
            high, low = (features @ tables.pattern_steps).long().chunk(2, dim=1)
            rows = tables.pattern_starts + 256 * high + low
            second = second + self._rich_terms(rows, kinds, logits)
        return logits, self.value(functional.leaky_relu(second, LEAK)).squeeze(1)

    def _rich_terms(
        self, pattern_rows: torch.Tensor, kinds: torch.Tensor, logits: torch.Tensor
    ) -> torch.Tensor:
        """What `network.rich_kernel` adds to the second layer."""
        found = self.patterns.index_select(0, pattern_rows.flatten())
        patterns = found.view(*pattern_rows.shape, PATTERN_WIDTH).sum(1)
        policy = logits.detach().softmax(1)
        sizes = torch.stack([logits.logsumexp(1) * LOG_SUM_SCALE, policy.amax(1)], dim=1)
        shares = policy.new_zeros(len(policy), KINDS + 1).scatter_add_(1, kinds, policy)
        effects = shares[:, :KINDS] @ self.kind_effects * _KIND_GAIN
        return torch.cat([patterns, sizes], dim=1) @ self.extra_weights + effects


class BuiltInNetwork(TrainableNetwork):
    """`Network` as the trainers see it."""

    module: Network
    weights_file = "weights.safetensors"
    is_symmetric = True

    def __init__(
        self, game: str, seed: int, hidden: int, is_rich: bool, init: Any, margin_weight: float = 0
    ) -> None:
        self.game = find_game(game)
        # A file always estimates the result, so that a player's values can be read as scores. This
        # factor, inside the tanh, turns a value that counts the margin back into that.
        self._value_scale = 1 / (1 - margin_weight / 2)
        start = None if init is None else load_weights(init)
        if start and start.game.rules is not self.game.rules:  # Either UTTT can start the other.
            raise InputError(f"{init} was trained for {start.game.name}, not {game}.")
        if start:
            hidden, is_rich = max(hidden, start.hidden), is_rich or start.is_rich
        with seeded(seed):
            self.module = Network(self.game, hidden, is_rich)
        if start:
            self.module.copy_from(start.with_value_scaled(1 / self._value_scale))
        heads = Heads(Head("policy", SCORES), Head("value", VALUE), output_count=2)
        self.contract = Contract(self.game, CHANNELS_LAST, heads)
        self.identity = {"init": start and start.digest}

    def inputs(self, states: np.ndarray) -> Columns:
        features, kinds = self.module.encoder.encode(states)
        return {"features": features, "kinds": kinds.astype(np.int16)}

    def forward(self, batch: Batch) -> dict[str, torch.Tensor]:
        logits, before_tanh = self.module(batch.pop("features"), batch.pop("kinds").long())
        return {"policy": logits, "value": before_tanh.tanh()}

    def after_step(self) -> None:
        """Keep the weights within the range of the integer network."""
        for name, tensor in self.module.state_dict().items():
            limit = (127 if name == "patterns" else WEIGHT_LIMIT) / _STORED_SCALES.get(name, 1)
            tensor.clamp_(-limit, limit)

    def policy_agent(self) -> ZeroAgent:
        return ZeroAgent(0, weights=self.module.weights())

    def write_weights(self, path: Path) -> None:
        self.module.weights().with_value_scaled(self._value_scale).save(path)
