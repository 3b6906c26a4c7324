"""SOAP (Vyas et al. 2024): AdamW, in the eigenbasis of each matrix's recent gradients.

A board's inputs are strongly correlated, so most of a gradient points in a few directions. In the
eigenbasis those stand apart, and the rare directions get their full step too.
"""

from collections.abc import Iterable, Mapping
from typing import Any

import torch
from torch import Tensor

_MOMENT_RATE, _SQUARE_RATE, _COVARIANCE_RATE = 0.1, 0.02, 0.05
_LONGEST_SIDE = 4096  # A longer matrix gets plain AdamW,
_TABLE_ROWS, _TABLE_COLUMNS = 1000, 32  # as does a tall and narrow one, whose rows are looked up.
_EARLY_REFRESHES, _REFRESH_EVERY = (1, 4, 10, 20), 64  # the steps at which the basis is found


class Soap(torch.optim.Optimizer):
    def __init__(
        self,
        parameters: Iterable[Tensor],
        weight_decay: float,
        row_lengths: Mapping[Tensor, int] | None = None,
    ) -> None:
        """`row_lengths` is for flat parameters that are the rows of a matrix."""
        super().__init__(parameters, {"lr": 0.0, "weight_decay": weight_decay})
        self._row_lengths = row_lengths or {}

    @torch.no_grad()
    def step(self, closure: Any = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for parameter in group["params"]:
                if (gradient := parameter.grad) is not None:
                    state = self.state[parameter]
                    # A run that has begun keeps the shape of its moments.
                    if parameter in self._row_lengths and (not state or "left" in state):
                        gradient = gradient.view(-1, self._row_lengths[parameter])
                    direction = _direction(state, gradient).view_as(parameter)
                    parameter.mul_(1 - group["lr"] * group["weight_decay"])
                    parameter.sub_(direction, alpha=group["lr"])


def _is_worth_rotating(gradient: Tensor) -> bool:
    if gradient.ndim != 2:
        return False
    rows, columns = gradient.shape
    is_table = rows > _TABLE_ROWS and columns <= _TABLE_COLUMNS
    return max(rows, columns) <= _LONGEST_SIDE and not is_table


def _direction(state: dict[str, Any], gradient: Tensor) -> Tensor:
    if not state:
        state.update(steps=0, mean=torch.zeros_like(gradient), square=torch.zeros_like(gradient))
    steps = state["steps"] = state["steps"] + 1
    is_matrix = _is_worth_rotating(gradient)
    if is_matrix:
        _follow_basis(state, gradient)
        gradient = state["left"].T @ gradient @ state["right"]
    state["mean"].lerp_(gradient, _MOMENT_RATE)
    state["square"].mul_(1 - _SQUARE_RATE).addcmul_(gradient, gradient, value=_SQUARE_RATE)
    unbiased = (1 - (1 - _SQUARE_RATE) ** steps) ** 0.5 / (1 - (1 - _MOMENT_RATE) ** steps)
    direction = state["mean"].div(state["square"].sqrt().add_(1e-9)).mul_(unbiased)
    return state["left"] @ direction @ state["right"].T if is_matrix else direction


def _follow_basis(state: dict[str, Any], gradient: Tensor) -> None:
    steps = state["steps"]
    if steps < _EARLY_REFRESHES[-1] or steps % 2 == 0:
        for name, product in (("rows", gradient @ gradient.T), ("columns", gradient.T @ gradient)):
            state[name] = state.get(name, product).lerp_(product, _COVARIANCE_RATE)
    if steps in _EARLY_REFRESHES or steps % _REFRESH_EVERY == 0:
        mean = state["mean"] if steps == 1 else state["left"] @ state["mean"] @ state["right"].T
        state["left"], state["right"] = _basis(state["rows"]), _basis(state["columns"])
        state["mean"] = state["left"].T @ mean @ state["right"]


def _basis(covariance: Tensor) -> Tensor:
    """In 32 bits, the search for eigenvectors can fail to converge. Apple's GPUs have no more."""
    precise = (covariance.cpu() if covariance.is_mps else covariance).double()
    return torch.linalg.eigh(precise)[1].to(covariance).contiguous()
