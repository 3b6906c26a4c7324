"""A frozen copy of a live model, as an agent."""

import contextlib
import copy
import functools
import inspect
import sys
import weakref
from typing import Any

from baselines.models.base import ModelAgent
from baselines.models.torch import TorchModel, copy_of_values
from uttt_env.agents.base import Agent
from uttt_env.agents.model import FunctionModel, Model
from uttt_env.agents.policy import PolicyAgent
from uttt_env.agents.specs import make_agent
from uttt_env.errors import InputError, shown

# For each model and its options, the contracts that one of its snapshots has passed with.
_verified: weakref.WeakKeyDictionary[Any, dict[Any, Any]] = weakref.WeakKeyDictionary()


def snapshot(model: Any, *, name: str | None = None, **options: Any) -> Agent:
    """An agent that plays as a model does now, however the model is trained afterwards.

    model: a torch module, a Stable-Baselines3 model, or a policy object that `copy.deepcopy` copies
    name: in pools, records and results
    options: those of `make_agent`, such as `sample=True`
    """
    agent = None if isinstance(model, str) else make_agent(model, **options)
    if not isinstance(agent, PolicyAgent) or _is_function(agent.model):
        raise InputError(
            f"A snapshot needs the model itself, such as a torch module, not {shown(model)}: "
            "the weights that a function, a spec or another agent reads cannot be copied."
        )
    try:
        frozen = _frozen_copy(agent) if isinstance(agent, ModelAgent) else copy.deepcopy(agent)
    except Exception as error:
        raise InputError(f"Cannot copy {agent}: {type(error).__name__}: {error}") from error
    with contextlib.suppress(TypeError):  # Not every object can be such a key.
        frozen.reader.verified = _verified.setdefault(model, {}).setdefault(
            agent.reader.options, {}
        )
    if name is not None:
        frozen.name = str(name)
    return frozen


def _is_function(model: Model) -> bool:
    policy = model.function if isinstance(model, FunctionModel) else None
    return inspect.isfunction(policy) or isinstance(policy, functools.partial)


def _frozen_copy(agent: ModelAgent) -> ModelAgent:
    """A deep copy in evaluation mode, without the optimiser, gradients and graphs of training."""
    if "torch" not in sys.modules:  # Then no model holds a module.
        return copy.deepcopy(agent)
    torch = sys.modules["torch"]

    def modules_of(holder: ModelAgent) -> list[Any]:
        return [each for each in vars(holder.model).values() if isinstance(each, torch.nn.Module)]

    # `deepcopy` takes what is in its memo for already copied.
    optimisers = {
        id(value): None
        for module in modules_of(agent)
        for value in vars(module).values()
        if isinstance(value, torch.optim.Optimizer)
    }
    frozen = copy_of_values(agent, optimisers)
    for module in modules_of(frozen):
        with contextlib.suppress(NotImplementedError):  # An exported graph's mode is fixed.
            module.eval()
        for parameter in module.parameters():
            parameter.requires_grad_(False)
    if isinstance(frozen.model, TorchModel):
        frozen.model.is_frozen = True
    return frozen
