"""`py:module:name`: an agent from the user's own Python code."""

import functools
import importlib
import os
import sys
from types import ModuleType

from uttt_env.agent import Agent
from uttt_env.errors import InputError, unknown
from uttt_env.files import check_file
from uttt_env.policy import PolicyAgent
from uttt_env.specs import make_agent, write_spec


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
    except Exception as error:
        raise InputError(f"Cannot import {source}: {type(error).__name__}: {error}") from error
    if source.endswith(".py") and not os.path.samefile(
        getattr(module, "__file__", None) or folder, file
    ):
        raise InputError(f"Another module is already called {name!r}: rename {source}.")
    return module


def import_agent(target: str, *, sample: bool = False, temperature: float = 1.0) -> Agent:
    """A batch policy, Agent, Agent class or model from your own code. This runs that code.

    target: module:name, or file.py:name
    sample: draw from the softmax of a policy's scores, in place of the best
    temperature: of that softmax
    """
    source, _, name = target.rpartition(":")
    if not source or not name:
        raise InputError("It needs a module and a name, as in py:my_module:policy.")
    module = _import(source)
    try:
        found = functools.reduce(getattr, name.split("."), module)
    except AttributeError:
        raise unknown(
            "name", name, (each for each in vars(module) if not each.startswith("_"))
        ) from None
    if isinstance(found, type) and issubclass(found, Agent):
        found = found()
    options = {"sample": sample, "temperature": temperature != 1 and temperature}
    agent = make_agent(
        found, **{key: value for key, value in options.items() if value is not False}
    )
    if isinstance(agent, PolicyAgent) and agent is not found:
        agent._name = write_spec("py", target, **options)
    agent._recipe = functools.partial(import_agent, target, sample=sample, temperature=temperature)
    return agent
