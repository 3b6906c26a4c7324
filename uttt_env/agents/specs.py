"""Agent specs: `name[:main value][,key=value...]`.

Names come from the entry-point group `uttt_env.agents`. Each entry is a class or function that
returns an Agent. Its first parameter takes the main value, and its annotations convert the text.
"""

import functools
import importlib.util
import inspect
import os
import re
import sys
import typing
from collections.abc import Callable, Mapping
from importlib import metadata
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar, overload

import numpy as np

from uttt_env.agents.asking import FAILURES
from uttt_env.agents.base import Agent, BatchAgent, origin_of
from uttt_env.agents.in_process import Remake, as_batch_agent
from uttt_env.agents.model import Policy
from uttt_env.agents.policy import PolicyAgent
from uttt_env.errors import InputError, check_choice, shown
from uttt_env.games.description import find_game
from uttt_env.games.position import Position
from uttt_env.games.position_batch import PositionBatch

AgentLike: TypeAlias = str | Agent | Policy | Any
SomeAgent = TypeVar("SomeAgent", bound=Agent)
_MAX_SPEC = 10_000  # characters
_OPTION = r"\s*([A-Za-z_][\w-]*)\s*="
_QUOTED = r"""(?:"[^"]*"|'[^']*')"""
# A comma starts an option only if a `key=` follows, and it is not inside quotes.
_SEPARATOR = re.compile(rf"{_QUOTED}|(?P<comma>,)(?={_OPTION})")
_TRUTH = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
# Objects that are known by the package of a base class, and the entry points that adapt them.
_ADAPTERS = {"stable_baselines3": "sb3", "torch": "torch"}


class OptionText(str):
    """An option's value as a spec wrote it, for a factory that takes `**options`."""


if TYPE_CHECKING:

    class _AgentOfSpec(BatchAgent):
        """For type checkers, which cannot tell from a spec's text whether its agent searches."""

        def search(self, position: Position, seed: int = 0) -> Any: ...
        def search_batch(self, positions: PositionBatch, seeds: np.ndarray) -> Any: ...


@functools.cache
def registered_agents() -> dict[str, metadata.EntryPoint]:
    return {entry.name: entry for entry in metadata.entry_points(group="uttt_env.agents")}


@functools.cache
def load_factory(name: str) -> Callable[..., Agent]:
    """The class or function of a registered agent, unless another module hides its package."""
    entry = registered_agents()[name]
    package, *inner = entry.module.split(".")
    found = importlib.util.find_spec(package) if inner else None
    if found and found.origin:
        folders = found.submodule_search_locations or ()
        paths = (Path(folder, *inner) for folder in folders)
        if not any(
            path.is_dir() or next(path.parent.glob(f"{path.name}.*"), None) for path in paths
        ):
            place = Path(found.origin).parent if folders else found.origin
            raise InputError(
                f"The agent {name!r} is in the package {package!r}, but {place} has the same name "
                "and hides it. Rename that, or start Python in another folder."
            )
    return entry.load()


def adapter_for(model: object) -> str | None:
    """The name of the agent that plays this kind of model: `sb3`, `torch` or None."""
    packages = (base.__module__.partition(".")[0] for base in type(model).__mro__)
    return next((_ADAPTERS[package] for package in packages if package in _ADAPTERS), None)


@overload
def make_agent(agent: str, **options: Any) -> "_AgentOfSpec": ...
@overload
def make_agent(agent: SomeAgent, **options: Any) -> SomeAgent: ...
@overload
def make_agent(agent: object, **options: Any) -> BatchAgent: ...
def make_agent(agent: AgentLike, **options: Any) -> Agent:
    """An Agent from a spec such as `"mcts:1000,c=1.0"`, a batch policy, a torch module or a
    Stable-Baselines3 model; or from a subclass of Agent. An Agent is returned as it is.

    `options` are added to the spec's, for example `sample=True` for a policy or a model.
    """
    if isinstance(agent, str):
        return _from_spec(agent, options)
    if isinstance(agent, Agent):
        if options:
            raise InputError(f"Options cannot be added to {agent}, which is already an Agent.")
        return agent
    if isinstance(agent, type):
        if not issubclass(agent, Agent):
            raise InputError(f"Pass an instance of {agent.__name__}, not the class.")
        return construct(agent, options)
    adapter = adapter_for(agent)
    if not adapter and not callable(agent):
        raise InputError(f"An agent is a spec, an Agent, a policy or a model, not {shown(agent)}.")
    factory = load_factory(adapter) if adapter else PolicyAgent
    return factory(agent, **read_options(options, dict(list(parameters_of(factory).items())[1:])))


def construct(cls: Callable[..., Any], options: dict[str, Any]) -> Any:
    """An instance of a user's class. Its annotations or defaults convert a spec's text."""
    arguments = read_options(options, parameters_of(cls))
    try:
        return cls(**arguments)
    except FAILURES as error:
        raise InputError(f"Cannot make {cls.__name__}: {type(error).__name__}: {error}") from error


def _make_again(source: str | type, _: bool) -> Agent:
    return make_agent(source)


def as_asked(source: AgentLike) -> BatchAgent:
    """Any agent as the package asks it for moves. A spec or a class gives each game a fresh one."""
    agent = make_agent(source)
    if not isinstance(source, str | type):
        return as_batch_agent(agent)
    origin = origin_of(agent)
    remake: Remake = functools.partial(_make_again, source)
    return as_batch_agent(agent, (origin and origin.remake) or remake)


def make_player(agent: AgentLike, game: str) -> BatchAgent:
    """`as_asked`, checked to be able to play `game`."""
    player = as_asked(agent)
    player.check_game(find_game(game).name)
    return player


def parameters_of(factory: Callable[..., Any]) -> dict[str, inspect.Parameter]:
    try:
        return dict(inspect.signature(factory, eval_str=True).parameters)
    except NameError:  # An annotation names something that only type checkers import.
        return unevaluated_parameters(factory)


def unevaluated_parameters(function: Callable[..., Any]) -> dict[str, inspect.Parameter]:
    """A function's parameters, even if its annotations name things that do not exist."""
    if sys.version_info >= (3, 14):  # From this version on, `signature` evaluates them.
        from annotationlib import Format

        return dict(inspect.signature(function, annotation_format=Format.FORWARDREF).parameters)
    return dict(inspect.signature(function).parameters)


def read_options(
    options: Mapping[str, Any], parameters: Mapping[str, inspect.Parameter], pass_on: bool = False
) -> dict[str, Any]:
    """Keyword arguments for these parameters, with each `OptionText` converted.

    With `pass_on`, text that only `**options` takes is left for that function to convert.
    """
    named = {
        name.lower(): parameter
        for name, parameter in parameters.items()
        if parameter.kind not in (parameter.VAR_KEYWORD, parameter.VAR_POSITIONAL)
    }
    takes_any = any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values())
    values = {}
    for key, value in options.items():
        if key.lower() in named or not takes_any:
            parameter = named[check_choice("option", key.lower(), named)]
        elif pass_on:
            values[key] = value
            continue
        else:
            parameter = inspect.Parameter(key, inspect.Parameter.KEYWORD_ONLY)
        is_text = isinstance(value, OptionText)
        values[parameter.name] = _convert(str(value), parameter) if is_text else value
    return values


def _split(text: str) -> list[str]:
    cuts = [match.start() for match in _SEPARATOR.finditer(text) if match["comma"]]
    return [text[a + 1 : b] for a, b in zip([-1, *cuts], [*cuts, len(text)], strict=True)]


def _from_spec(spec: str, options: dict[str, Any]) -> Agent:
    if len(spec) > _MAX_SPEC:
        raise InputError(f"An agent spec is limited to {_MAX_SPEC:,} characters.")
    name, *rest = re.split("[:,]", spec.strip(), maxsplit=1)
    if name.strip().lower() not in registered_agents() and (file := _player_file(spec)):
        return _from_spec("py", {"target": file} | options)
    name = check_choice("agent", name.strip().lower(), registered_agents())
    factory = load_factory(name)
    parameters = parameters_of(factory)
    main = next(iter(parameters), None)
    written: dict[str, Any] = {}
    try:
        for part in _split(rest[0]) if rest else ():
            option = re.match(_OPTION, part)
            key = option[1].replace("-", "_") if option else main
            if key is None:
                raise InputError(f"{name} takes no value.")
            if key.lower() in map(str.lower, written):
                raise InputError(f"{key} is given twice.")
            written[key] = OptionText(part[option.end() if option else 0 :].strip())
        values = read_options(written | options, parameters, pass_on=True)
        if main and main not in values and parameters[main].default is inspect.Parameter.empty:
            raise InputError(f"It needs a value, as in {name}:{main.upper()}.")
        return factory(**values)
    except InputError as error:
        raise type(error)(f"Agent {shown(spec, 120)}: {error}") from error.__cause__


def _player_file(text: str) -> str | None:
    """The Python file that a contest's entry is: `NAME.py`, or a folder with an `agent.py`."""
    if text.strip().lower().endswith(".py"):
        return text.strip()
    main = os.path.join(text.strip(), "agent.py")
    return main if text.strip() and os.path.isfile(os.path.expanduser(main)) else None


def _kinds_of(parameter: inspect.Parameter, text: str) -> tuple[Any, ...]:
    """The types that a parameter takes: by its annotation, else its default, else by the text."""
    is_unresolved = isinstance(parameter.annotation, str | typing.ForwardRef)
    if parameter.annotation is not parameter.empty and not is_unresolved:
        return typing.get_args(parameter.annotation) or (parameter.annotation,)
    if isinstance(parameter.default, bool | str):
        return (type(parameter.default),)
    if text.lower() in ("true", "false"):
        return (bool,)
    if re.fullmatch(r"[-+]?\d+", text):
        return (int,)
    is_number = re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", text)
    return (float,) if is_number or isinstance(parameter.default, int | float) else (str,)


def _convert(text: str, parameter: inspect.Parameter) -> Any:
    kinds = _kinds_of(parameter, text)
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
