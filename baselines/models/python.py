"""`py:module:name`: an agent from the user's own Python code."""

import functools
import importlib
import os
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any

from uttt_env.agents.asking import FAILURES
from uttt_env.agents.base import Agent, Origin, set_origin
from uttt_env.agents.policy import PolicyAgent
from uttt_env.agents.specs import make_agent, parameters_of, read_options, write_spec
from uttt_env.errors import InputError, unknown
from uttt_env.files import check_file

_SAMPLING_DEFAULTS = {"sample": False, "temperature": 1.0}


def _import(source: str) -> ModuleType:
    folder, name = os.getcwd(), source
    if source.endswith(".py"):
        file = check_file(source).resolve()
        folder, name = str(file.parent), file.stem
    if folder not in sys.path:  # A console script, unlike `python`, does not look here.
        sys.path.append(folder)
    importlib.invalidate_caches()
    try:
        module = importlib.import_module(name)
    except FAILURES as error:
        raise InputError(f"Cannot import {source}: {type(error).__name__}: {error}") from error
    if source.endswith(".py") and not os.path.samefile(
        getattr(module, "__file__", None) or folder, file
    ):
        raise InputError(f"Another module is already called {name!r}: rename {source}.")
    return module


def import_object(target: str) -> Any:
    """What `module:name` or `file.py:name` names. This runs that code."""
    source, _, name = target.rpartition(":")
    if not source or not name:
        raise InputError("It needs a module and a name, as in py:my_module:policy.")
    module = _import(source)
    try:
        return functools.reduce(getattr, name.split("."), module)
    except AttributeError:
        raise unknown("name", name, (each for each in vars(module) if each[0] != "_")) from None


def construct(cls: Callable[..., Any], options: dict[str, Any]) -> Any:
    """An instance of a user's class. Its annotations or defaults convert a spec's text."""
    arguments = read_options(options, parameters_of(cls))
    try:
        return cls(**arguments)
    except FAILURES as error:
        raise InputError(f"Cannot make {cls.__name__}: {type(error).__name__}: {error}") from error


def import_agent(target: str, **options: Any) -> Agent:
    """A batch policy, Agent, Agent class or model from your own code. This runs that code.

    target: module:name, or file.py:name
    options: the arguments of an Agent class, as in py:mine.py:AlphaBeta,depth=3; or those of a
        policy or a model, such as sample=true and temperature=0.5
    """
    found = import_object(target)
    is_class = isinstance(found, type) and issubclass(found, Agent)
    if not (is_class and parameters_of(found)):
        options = _policy_options(options)
    agent = construct(found, options) if is_class else make_agent(found, **options)
    if isinstance(agent, PolicyAgent) and agent is not found:
        agent.name = write_spec("py", target, **options)
    name = ",".join([type(agent).__name__, *(f"{key}={value}" for key, value in options.items())])
    set_origin(agent, Origin(functools.partial(import_agent, target, **options), name))
    return agent


def _policy_options(options: dict[str, Any]) -> dict[str, Any]:
    """The options as a policy's name gives them: sampling's come first, or not at all."""
    rest = {key.lower(): value for key, value in options.items()}
    sampling = {key: rest.pop(key) for key in _SAMPLING_DEFAULTS if key in rest}
    sampling = read_options(sampling, parameters_of(PolicyAgent))
    return {
        key: value for key, value in sampling.items() if value != _SAMPLING_DEFAULTS[key]
    } | rest
