"""Agent specs: `name[:main value][,key=value...]`.

Names come from the entry-point group `uttt_env.agents`. Each entry is a class or function that
returns an Agent. Its first parameter takes the main value, and its annotations convert the text.
"""

import functools
import inspect
import re
import typing
from collections.abc import Callable
from importlib import metadata
from typing import Any, TypeAlias

from uttt_env.agent import Agent
from uttt_env.errors import InputError, check_choice, shown
from uttt_env.policy import Policy, PolicyAgent

AgentLike: TypeAlias = str | Agent | Policy | Any
_MAX_SPEC = 10_000  # characters
_OPTION = r"\s*([A-Za-z_][\w-]*)\s*="
_QUOTED = r"""(?:"[^"]*"|'[^']*')"""
# A comma starts an option only if a `key=` follows, and it is not inside quotes.
_SEPARATOR = re.compile(rf"{_QUOTED}|(?P<comma>,)(?={_OPTION})")
_TRUTH = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
# Objects that are known by a base class, and the entry points that adapt them.
_ADAPTERS = {"stable_baselines3": "sb3", "torch": "torch"}


@functools.cache
def registered_agents() -> dict[str, metadata.EntryPoint]:
    return {entry.name: entry for entry in metadata.entry_points(group="uttt_env.agents")}


def make_agent(agent: AgentLike, **options: Any) -> Agent:
    """An Agent from a spec such as `"mcts:1000,c=1.0"`, a batch policy, a torch module or a
    Stable-Baselines3 model. An Agent is returned as it is.

    `options` are added to the spec's, for example `sample=True` for a policy or a model.
    """
    if isinstance(agent, str):
        return _from_spec(agent, options)
    if isinstance(agent, Agent):
        if options:
            raise InputError(f"Options cannot be added to {agent}, which is already an Agent.")
        return agent
    if isinstance(agent, type):
        raise InputError(f"Pass an instance of {agent.__name__}, not the class.")
    factory: Callable[..., Agent] = PolicyAgent
    for base in type(agent).__mro__:
        if name := _ADAPTERS.get(base.__module__.partition(".")[0]):
            factory = registered_agents()[name].load()
            break
    else:
        if not callable(agent):
            raise InputError(
                f"An agent is a spec, an Agent, a policy or a model, not {shown(agent)}."
            )
    for key in options:
        check_choice("option", key, list(parameters_of(factory))[1:])
    return factory(agent, **options)


def parameters_of(factory: Callable[..., Any]) -> dict[str, inspect.Parameter]:
    return dict(inspect.signature(factory, eval_str=True).parameters)


def _split(text: str) -> list[str]:
    cuts = [match.start() for match in _SEPARATOR.finditer(text) if match["comma"]]
    return [text[a + 1 : b] for a, b in zip([-1, *cuts], [*cuts, len(text)], strict=True)]


def _from_spec(spec: str, options: dict[str, Any]) -> Agent:
    if len(spec) > _MAX_SPEC:
        raise InputError(f"An agent spec is limited to {_MAX_SPEC:,} characters.")
    name, *rest = re.split("[:,]", spec.strip(), maxsplit=1)
    name = check_choice("agent", name.strip().lower(), registered_agents())
    factory = registered_agents()[name].load()
    parameters = parameters_of(factory)
    main = next(iter(parameters), None)
    values: dict[str, Any] = {}
    try:
        for part in _split(rest[0]) if rest else ():
            option = re.match(_OPTION, part)
            key = option[1].lower().replace("-", "_") if option else main
            if key is None:
                raise InputError(f"{name} takes no value.")
            if key in values:
                raise InputError(f"{key} is given twice.")
            parameter = parameters[check_choice("option", key, parameters)]
            values[key] = _convert(part[option.end() if option else 0 :].strip(), parameter)
        values |= {check_choice("option", key, parameters): value for key, value in options.items()}
        if main and main not in values and parameters[main].default is inspect.Parameter.empty:
            raise InputError(f"It needs a value, as in {name}:{main.upper()}.")
        return typing.cast(Agent, factory(**values))
    except InputError as error:
        raise type(error)(f"Agent {shown(spec, 120)}: {error}") from error.__cause__


def _convert(text: str, parameter: inspect.Parameter) -> Any:
    kinds = typing.get_args(parameter.annotation) or (parameter.annotation,)
    if not text:
        raise InputError(f"{parameter.name} has no value.")
    if str in kinds or not {bool, int, float}.intersection(kinds):
        is_quoted = parameter.name != "command" and re.fullmatch(_QUOTED, text)
        return text[1:-1] if is_quoted else text  # A command's quotes are its own.
    wanted = (
        "true or false" if bool in kinds else "a number" if float in kinds else "a whole number"
    )
    try:
        if bool in kinds:
            return _TRUTH[text.lower()]
        number = int(text) if text.isdecimal() else float(text)
        if float in kinds or number == int(number):
            return float(number) if float in kinds else int(number)
    except (KeyError, ValueError, OverflowError):
        pass
    raise InputError(f"{parameter.name} must be {wanted}, not {shown(text)}.")


def write_spec(name: str, main: object = None, **options: object) -> str:
    """The spec for these values. Options that are None or False are left out."""
    given = {
        key: value for key, value in options.items() if value is not None and value is not False
    }
    parts = [] if main is None else [str(main)]
    parts += [f"{key}={'true' if value is True else value}" for key, value in given.items()]
    return f"{name}:{','.join(parts)}" if parts else name
