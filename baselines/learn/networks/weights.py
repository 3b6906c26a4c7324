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
    """From a trainer's file, or a `state_dict` that `torch.save` or safetensors has written,
    alone or under a key of a larger checkpoint."""
    path, module = check_file(source, _MAX_BYTES), unwrapped(module)
    own = module.state_dict()
    own_names = {_without_compiling(name): name for name in own}
    try:
        stored = _in_own_names(_read(path, set(own_names)), set(own_names))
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


def _in_own_names(stored: Mapping[Any, Any], names: set[str]) -> dict[str, Any]:
    """Without the prefix of a module that held it, such as `DataParallel` or a Lightning module."""
    plain = {_without_compiling(str(name)): each for name, each in stored.items()}
    holders = {name.partition(".")[0] for name in plain}
    inner = {name.partition(".")[2]: each for name, each in plain.items()}
    is_held = len(holders) == 1 and names.isdisjoint(plain) and not names.isdisjoint(inner)
    return inner if is_held else plain


def _state_dict_in(stored: Any, names: set[str], path: Path) -> Mapping[str, Any]:
    """The whole of a checkpoint, or else its one part that holds these weights."""
    if not isinstance(stored, Mapping):
        raise InputError(f"{path} does not hold a state_dict.")
    parts = {key: part for key, part in stored.items() if isinstance(part, Mapping)}
    keys = [key for key in parts if not names.isdisjoint(_in_own_names(parts[key], names))]
    if len(keys) > 1:
        raise InputError(
            f"{path} holds weights for this module under {' and '.join(map(repr, keys))}. Load the "
            "ones that you mean with load_state_dict, and leave out init."
        )
    return parts[keys[0]] if keys else stored


def _read(path: Path, names: set[str]) -> Mapping[str, Any]:
    with path.open("rb") as opened:
        is_safetensors = opened.read(9).endswith(b"{")  # Its JSON header starts there.
    if not is_safetensors:
        # With `weights_only`, loading runs no code from the file.
        stored = torch.load(path, map_location="cpu", weights_only=True)
        return _state_dict_in(stored, names, path)
    with safetensors.safe_open(path, "pt") as file:
        if (file.metadata() or {}).get("format", "").startswith("uttt-env"):
            check_format(path, file.metadata(), FORMAT, VERSION)
    return safetensors.torch.load_file(path)
