"""The ready-made network `symmetric`, whose weights are shared over the board's 8 symmetries.

A symmetry of the position permutes the units of every layer, and the logits, and leaves the value
as it is. So each game teaches what its 8 images would, for the price of one. This is a group
equivariant network (Cohen and Welling 2016), with flat layers because those are quick on a CPU.

A *layout* says how a layer's units move: it is (8, units), with each unit's image under each
symmetry.
"""

import math

import numpy as np
import torch
from torch import Tensor, nn

from baselines.models.torch import copy_of_values
from uttt_env.errors import InputError
from uttt_env.games.description import SYMMETRY_COUNT, Game, find_game


def _fixed_units(count: int) -> np.ndarray:
    """The layout of units that no symmetry moves."""
    return np.tile(np.arange(count), (SYMMETRY_COUNT, 1))


def _pairs(outer: np.ndarray, inner: np.ndarray) -> np.ndarray:
    """The layout of a flattened (outer, inner) array, such as (cells, planes)."""
    return (outer[:, :, None] * inner.shape[1] + inner[:, None, :]).reshape(SYMMETRY_COUNT, -1)


def _square(side: int) -> np.ndarray:
    """The layout of a square's cells, row by row."""
    grid = np.arange(side**2).reshape(side, side)
    turned = [np.rot90(each, turns) for each in (grid, grid[:, ::-1]) for turns in range(4)]
    return np.argsort([each.ravel() for each in turned], axis=1)


def _hidden_units(count: int) -> np.ndarray:
    """The layout of features that each come in 8 orientations."""
    corners = _square(2).tolist()
    products = [[corners.index([g[corner] for corner in h]) for h in corners] for g in corners]
    return _pairs(_fixed_units(count // SYMMETRY_COUNT), np.array(products))


class SymmetricLinear(nn.Module):
    """A linear layer in which weights that a symmetry maps to each other are one parameter."""

    weight_sources: Tensor
    bias_sources: Tensor

    def __init__(self, inputs: np.ndarray, outputs: np.ndarray, gain: float = 1.0) -> None:
        super().__init__()
        self.shape = outputs.shape[1], inputs.shape[1]
        for name, layout in (("weight", _pairs(outputs, inputs)), ("bias", outputs)):
            # Entries that are images of each other have the same least image.
            _, sources = np.unique(layout.min(axis=0), return_inverse=True)
            self.register_buffer(f"{name}_sources", torch.from_numpy(sources), persistent=False)
        scale = gain / math.sqrt(inputs.shape[1])
        self.weights = nn.Parameter(scale * torch.randn(int(self.weight_sources.max()) + 1))
        self.biases = nn.Parameter(torch.zeros(int(self.bias_sources.max()) + 1))

    def in_full(self) -> tuple[Tensor, Tensor]:
        weight = self.weights.index_select(0, self.weight_sources).view(self.shape)
        return weight, self.biases.index_select(0, self.bias_sources)

    def forward(self, inputs: Tensor) -> Tensor:
        return nn.functional.linear(inputs, *self.in_full())


class FlatNetwork(nn.Module):
    """Two hidden layers over the whole board."""

    def __init__(self, game: Game, hidden: int) -> None:
        super().__init__()
        planes = _pairs(_square(game.side), _fixed_units(game.rules.plane_count))
        wide, narrow = _hidden_units(2 * hidden), _hidden_units(hidden)
        self.first = SymmetricLinear(planes, wide)
        self.second = SymmetricLinear(wide, narrow)
        self.policy = SymmetricLinear(narrow, game.symmetries, gain=0.01)
        self.value = SymmetricLinear(narrow, _fixed_units(1), gain=0.1)

    def forward(self, observations: Tensor) -> tuple[Tensor, Tensor]:
        features = self.second(self.first(observations.flatten(1)).relu()).relu()
        return self.policy(features), self.value(features).tanh().squeeze(1)


class BoardsNetwork(nn.Module):
    """For Ultimate Tic-Tac-Toe, where one layer reads each of the 9 small boards alike.

    A move's logit has three parts: one from the board that it is in, one from the board that it
    sends the opponent to, and one from the whole position.
    """

    def __init__(self, game: Game, hidden: int) -> None:
        super().__init__()
        nine, each_board, whole = _square(3), _hidden_units(48), _hidden_units(hidden)
        self.board = SymmetricLinear(_pairs(nine, _fixed_units(game.rules.plane_count)), each_board)
        self.first = SymmetricLinear(_pairs(nine, each_board), whole)
        self.second = SymmetricLinear(whole, whole)
        self.as_played_in = SymmetricLinear(each_board, nine, gain=0.01)
        self.as_sent_to = SymmetricLinear(each_board, nine, gain=0.01)
        self.policy = SymmetricLinear(whole, game.symmetries, gain=0.01)
        self.value = SymmetricLinear(whole, _fixed_units(1), gain=0.1)

    def forward(self, observations: Tensor) -> tuple[Tensor, Tensor]:
        boards = self.board(_regrouped(observations).flatten(2)).relu()  # (B, 9, features)
        features = self.second(self.first(boards.flatten(1)).relu()).relu()
        # Both are (B, board, cell) here, because a move's cell names the next board.
        local = self.as_played_in(boards) + self.as_sent_to(boards).transpose(1, 2)
        logits = self.policy(features) + _regrouped(local.unsqueeze(3)).flatten(1)
        return logits, self.value(features).tanh().squeeze(1)


def _regrouped(cells: Tensor) -> Tensor:
    """(B, row, column, depth) as (B, board, cell, depth), or the other way round."""
    depth = cells.shape[3]
    return cells.reshape(-1, 3, 3, 3, 3 * depth).transpose(2, 3).reshape(-1, 9, 9, depth)


def symmetric(game: str, hidden: int = 128) -> nn.Module:
    """`forward` takes float planes, channels last. It gives logits (B, actions), and values (B,)
    from -1 to 1 for the player to move."""
    if hidden % SYMMETRY_COUNT:
        raise InputError(f"hidden must be a multiple of {SYMMETRY_COUNT}, not {hidden}.")
    description = find_game(game)
    has_boards = description.block < description.side
    return (BoardsNetwork if has_boards else FlatNetwork)(description, hidden)


def for_play(network: nn.Module) -> nn.Module:
    """A frozen copy of any module. Its symmetric layers become plain ones, which are quicker."""
    plain = {}  # `deepcopy` takes what is in its memo for already copied.
    for layer in (each for each in network.modules() if isinstance(each, SymmetricLinear)):
        linear = nn.Linear(layer.shape[1], layer.shape[0], device="meta")
        linear.weight, linear.bias = (
            nn.Parameter(part.detach(), False) for part in layer.in_full()
        )
        plain[id(layer)] = linear
    return copy_of_values(network, memo=plain).eval().requires_grad_(False)


def row_lengths(network: nn.Module) -> dict[Tensor, int]:
    """For each layer of hidden units, whose weights are one whole row for every 8 of them."""
    layers = (each for each in network.modules() if isinstance(each, SymmetricLinear))
    return {
        layer.weights: layer.shape[1]
        for layer in layers
        if layer.shape[0] % SYMMETRY_COUNT == 0
        and math.prod(layer.shape) == SYMMETRY_COUNT * len(layer.weights)
    }
