"""Modules by name: the ready-made ones, and a class in a user's file."""

from typing import Any

from torch import nn

from baselines.learn.networks.plain import mlp, resnet
from baselines.learn.networks.seeding import seeded
from baselines.learn.networks.symmetric import symmetric
from baselines.models.python import import_object
from uttt_env.agents.specs import construct, parameters_of
from uttt_env.errors import InputError, check_choice, check_integer, shown

READY_MADE = {"mlp": mlp, "resnet": resnet, "symmetric": symmetric}


def ready_made(name: str, game: str, seed: int, sizes: dict[str, int]) -> nn.Module:
    make: Any = READY_MADE[check_choice("network", name, READY_MADE)]
    for size, number in sizes.items():
        check_choice("size", size, list(parameters_of(make))[1:])
        check_integer(size, number, 0 if size == "blocks" else 8, 65_536)
    with seeded(seed):
        return make(game, **sizes)


def python_target(model: Any) -> str | None:
    """What follows `py:`, if the model is such a spec."""
    is_spec = isinstance(model, str) and model.lower().startswith("py:")
    return model[len("py:") :] if is_spec else None


def make_module(model: Any, game: str, seed: int) -> nn.Module:
    """A module as it is, a ready-made one by name, or what a `py:` spec names or constructs."""
    if target := python_target(model):
        model = import_object(target)
        if not isinstance(model, nn.Module) and callable(model):
            model = construct(model, {"game": game} if "game" in parameters_of(model) else {})
    elif isinstance(model, str):
        model = ready_made(model, game, seed, {})
    if not isinstance(model, nn.Module):
        raise InputError(
            f"model must be a torch module, {', '.join(READY_MADE)} or a py: spec, "
            f"not {shown(model)}."
        )
    return model
