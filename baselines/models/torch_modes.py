"""Putting torch modules into evaluation mode for a while, and back as they were."""

import contextlib
import functools
from collections.abc import Iterator
from typing import Any

from uttt_env.errors import require
from uttt_env.threads import torch_threads

_MODE_METHODS = ("train", "eval", "__setattr__")


def _set_modes(modes: list[tuple[Any, bool]]) -> None:
    """Parents come first. A part's own `train` may do work, such as unmerging weights."""
    for part, is_training in modes:
        if part.training != is_training:
            try:
                part.train(is_training)
            except NotImplementedError:  # It is, or holds, an exported graph, whose mode is fixed.
                part.training = is_training


@contextlib.contextmanager
def keeping_modes(module: Any) -> Iterator[list[tuple[Any, bool]]]:
    """Gives each part with whether it is in training, and afterwards puts it back so."""
    # Frozen TorchScript has no modes.
    modes = [(part, part.training) for part in module.modules() if hasattr(part, "training")]
    try:
        yield modes
    finally:
        _set_modes(modes)


@contextlib.contextmanager
def evaluating(*modules: Any) -> Iterator[None]:
    """No gradients and no dropout; afterwards each part is back in the mode that it was in."""
    parts = _parts_in_training(modules)
    with require("torch", "train").no_grad(), torch_threads(), contextlib.ExitStack() as stack:
        if all(map(_has_plain_modes, set(map(type, parts)))):
            stack.callback(_set_flags, parts, True)
            _set_flags(parts, False)
        else:
            for module in modules:
                modes = stack.enter_context(keeping_modes(module))
                with contextlib.suppress(NotImplementedError):
                    module.eval()  # It may do more than `train(False)`.
                _set_modes([(part, False) for part, _ in modes])
        yield


def _set_flags(parts: list[Any], is_training: bool) -> None:
    """For a small module, `eval()` and even `Module.__setattr__` cost as much as a call."""
    for part in parts:
        part.__dict__["training"] = is_training


def _parts_in_training(modules: tuple[Any, ...]) -> list[Any]:
    """As a filter over each one's `modules()`, at a fraction of the cost."""
    parts = list(modules)
    for part in parts:
        if children := part._modules:
            parts += [child for child in children.values() if child is not None]
    return [part for part in parts if getattr(part, "training", False)]


@functools.cache
def _has_plain_modes(cls: type) -> bool:
    """Whether `train()` and `eval()` do nothing in this class of module but set a flag."""
    plain = require("torch", "train").nn.Module
    return all(getattr(cls, name) is getattr(plain, name) for name in _MODE_METHODS)
