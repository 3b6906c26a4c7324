"""A module's weights in a file, under the names that the plain module has for them."""

import os
import pickle
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch
import torch
from torch import nn

from baselines.models.torch import unwrapped
from uttt_env.errors import InputError
from uttt_env.files import check_file, check_format, write_atomically

FORMAT, VERSION = "uttt-env module", 1
_MAX_BYTES = 64 * 2**30


def _without_compiling(name: str) -> str:
    return name.replace("_orig_mod.", "")


def write_module_weights(module: nn.Module, game: str, path: Path) -> None:
    # Copies, since safetensors refuses tensors that share memory.
    tensors = {
        _without_compiling(name): each.cpu().clone(memory_format=torch.contiguous_format)
        for name, each in unwrapped(module).state_dict().items()
        if torch.is_tensor(each)
    }
    metadata = {"format": FORMAT, "version": str(VERSION), "game": game}
    write_atomically(path, safetensors.torch.save(tensors, metadata))


def load_module_weights(module: nn.Module, source: str | os.PathLike[str]) -> None:
    """From a trainer's file, or a `state_dict` that `torch.save` or safetensors has written."""
    path, module = check_file(source, _MAX_BYTES), unwrapped(module)
    own = module.state_dict()
    own_names = {_without_compiling(name): name for name in own}
    try:
        stored = {_without_compiling(name): each for name, each in _read(path).items()}
        if stored.keys().isdisjoint(own_names):  # It may have been saved inside `DataParallel`.
            stored = {name.removeprefix("module."): each for name, each in stored.items()}
        extra = {name: each for name, each in own.items() if not torch.is_tensor(each)}
        module.load_state_dict(extra | {own_names.get(n, n): each for n, each in stored.items()})
    except (
        safetensors.SafetensorError,
        pickle.UnpicklingError,
        RuntimeError,
        EOFError,
        LookupError,
    ) as error:
        raise InputError(f"{path} does not hold weights for this module: {error}") from None


def _read(path: Path) -> Mapping[str, Any]:
    with path.open("rb") as opened:
        is_safetensors = opened.read(9).endswith(b"{")  # Its JSON header starts there.
    if not is_safetensors:
        # With `weights_only`, loading runs no code from the file.
        stored = torch.load(path, map_location="cpu", weights_only=True)
        if not isinstance(stored, Mapping) or not all(isinstance(name, str) for name in stored):
            raise InputError(f"{path} does not hold a state_dict.")
        return stored
    with safetensors.safe_open(path, "pt") as file:
        if (file.metadata() or {}).get("format", "").startswith("uttt-env"):
            check_format(path, file.metadata(), FORMAT, VERSION)
    return safetensors.torch.load_file(path)
