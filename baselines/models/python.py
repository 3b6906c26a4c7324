"""`py:module:name`: an agent from the user's own Python code."""

import contextlib
import functools
import importlib
import importlib.machinery
import importlib.util
import os
import sys
import weakref
from pathlib import Path
from types import ModuleType
from typing import Any

from baselines.models.python_files import (
    digest_of_text,
    location_of,
    own_modules,
    python_files,
    source_digests,
)
from uttt_env.agents.asking import FAILURES
from uttt_env.agents.base import Agent, Origin, set_origin
from uttt_env.agents.policy import PolicyAgent
from uttt_env.agents.specs import construct, make_agent, parameters_of, read_options, write_spec
from uttt_env.agents.users_code import OUR_PACKAGES, package_of
from uttt_env.errors import InputError, unknown
from uttt_env.files import check_file

_SAMPLING_DEFAULTS = {"sample": False, "temperature": 1.0}
_digests_when_imported: dict[Path, dict[str, str]] = {}
# Modules whose globals or agent an earlier game has changed. Their next player gets a new copy.
_played_in = weakref.WeakSet[ModuleType]()


def _import(source: str) -> ModuleType:
    is_file = is_python_file(source)
    file = check_file(source).resolve() if is_file else Path(f"{source}.py").resolve()
    folder = str(file.parent) if is_file else os.getcwd()
    if folder not in sys.path:  # A console script, unlike `python`, does not look here.
        sys.path.append(folder)
    importlib.invalidate_caches()
    if is_file or location_of(source) == file:
        _check_helpers(file, source)
        if file not in _digests_when_imported:
            _digests_when_imported[file] = source_digests(file)
    try:
        return _import_file(file) if is_file else importlib.import_module(source)
    except FAILURES as error:
        raise InputError(f"Cannot import {source}: {type(error).__name__}: {error}") from error


def is_python_file(source: str) -> bool:
    return source.lower().endswith(".py")


def _import_file(file: Path) -> ModuleType:
    """A file whose name is taken, such as a second agent.py, is imported under another."""
    if "." not in file.stem and location_of(file.stem) == file:
        return importlib.import_module(file.stem)
    name = f"{file.stem.replace('.', '_')}_{digest_of_text(str(file))}"
    if name not in sys.modules:
        loader = importlib.machinery.SourceFileLoader(name, str(file))
        spec: Any = importlib.util.spec_from_loader(name, loader)
        sys.modules[name] = module = importlib.util.module_from_spec(spec)
        try:
            loader.exec_module(module)
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]


def _check_helpers(file: Path, source: str) -> None:
    """Refuse a file that would be given someone else's module in place of its own."""
    for name, own in own_modules(file).items():
        other = location_of(name)
        if other is None or other.is_relative_to(own.resolve()) or other == own.with_suffix(".py"):
            continue
        if not _are_alike(own, other):
            raise InputError(
                f"{source} imports its own {own.name}, but would get {other}: a process has only "
                f"one module called {name!r}. Rename one of them, or give each player a process "
                "of its own with --move-time (move_time= in Python)."
            )


def _are_alike(first: Path, second: Path) -> bool:
    """Whether two modules have the same code, which looks for no files beside itself."""
    codes = [[file.read_bytes() for file in python_files(path)] for path in (first, second)]
    return codes[0] == codes[1] and not any(b"__file__" in code for code in codes[0])


def forget_if_edited(file: Path) -> None:
    """If a file or its modules have changed since a spec imported them, the next one reads anew."""
    imported = _digests_when_imported.get(file)
    if imported is None or imported == source_digests(file):
        return
    del _digests_when_imported[file]
    paths = {str(file.parent / name) for name in imported}
    for name, module in list(sys.modules.items()):
        if type(module) is ModuleType and vars(module).get("__file__") in paths:
            del sys.modules[name]
    for path in paths:  # Bytecode misses an edit that keeps the size, within the same second.
        with contextlib.suppress(OSError):
            os.remove(importlib.util.cache_from_source(path))


def _source_of(target: str) -> str:
    if is_python_file(target):
        return target
    source, _, name = target.rpartition(":")
    if not source or not name:
        raise InputError("It needs a module and a name, as in py:my_module:policy.")
    return source


def _run_again(module: ModuleType) -> ModuleType:
    """A private copy of a module, as it is just after its import."""
    spec: Any = module.__spec__
    if spec is None:  # It was not made from a file.
        return module
    copy = importlib.util.module_from_spec(spec)
    try:
        spec.loader.exec_module(copy)
    except FAILURES as error:
        raise InputError(f"Cannot import {spec.name}: {type(error).__name__}: {error}") from error
    return copy


def import_object(target: str, is_private: bool = False) -> Any:
    """What `module:name` or `file.py:name` names, or the player in `file.py`. This runs it."""
    module = _import(_source_of(target))
    module = _run_again(module) if is_private else module
    if is_python_file(target):
        return _player_in(module, target)
    name = target.rpartition(":")[2]
    try:
        return functools.reduce(getattr, name.split("."), module)
    except AttributeError:
        raise unknown("name", name, (each for each in vars(module) if each[0] != "_")) from None


def _player_in(module: ModuleType, source: str) -> Any:
    """What it calls `agent`; or else its only Agent, its only Agent class, or its `policy`."""
    names = vars(module)
    if "agent" in names and not isinstance(names["agent"], ModuleType):
        return names["agent"]

    def is_users(cls: type) -> bool:
        return issubclass(cls, Agent) and package_of(cls.__module__) not in OUR_PACKAGES

    classes = {each for each in names.values() if isinstance(each, type) and is_users(each)}
    defined_here = {cls for cls in classes if cls.__module__ == module.__name__}
    finals = [
        cls
        for cls in defined_here or classes
        if not any(other is not cls and issubclass(other, cls) for other in classes)
    ]
    instances = [each for each in names.values() if isinstance(each, Agent)]
    # Beside a class or a policy, any other agent is a helper, such as a search to fall back on.
    own_instances = [each for each in instances if type(each) in finals]
    policies = [names["policy"]] if "policy" in names and callable(names["policy"]) else []
    if len(finals) == 1 and own_instances:
        finals = []
    candidates = finals or own_instances or policies or instances
    if len(candidates) == 1:
        return candidates[0]
    if not candidates:
        raise InputError(
            f"{source} holds no player: it needs a subclass of uttt_env.Agent, a function called "
            "policy, or something called agent."
        )
    found = [name for name, each in names.items() if any(each is one for one in candidates)]
    raise InputError(
        f"{source} holds several players ({', '.join(found)}): choose one with a line such as "
        f"agent = {found[-1]}."
    )


def import_agent(target: str, **options: Any) -> Agent:
    """A batch policy, Agent, Agent class or model from your own code. This runs that code.

    target: module:name or file.py:name; or file.py, if that holds one player
    options: the arguments of an Agent class, as in py:mine.py:AlphaBeta,depth=3; or those of a
        policy or a model, such as sample=true and temperature=0.5
    """
    is_private = _import(_source_of(target)) in _played_in
    return _agent_from(import_object(target, is_private), target, options)


def _remake(target: str, options: dict[str, Any], has_fresh_globals: bool) -> Agent:
    """Only a class can make a fresh object without its file being run again."""
    found = import_object(target)
    if has_fresh_globals or not isinstance(found, type):
        found = import_object(target, is_private=True)
        _played_in.add(_import(_source_of(target)))
    return _agent_from(found, target, options)


def _agent_from(found: Any, target: str, options: dict[str, Any]) -> Agent:
    is_class = isinstance(found, type) and issubclass(found, Agent)
    if not (is_class and parameters_of(found)):
        options = _policy_options(options)
    agent = construct(found, options) if is_class else make_agent(found, **options)
    if isinstance(agent, PolicyAgent) and agent is not found:
        agent.name = write_spec("py", target, **options)
    name = ",".join([type(agent).__name__, *(f"{key}={value}" for key, value in options.items())])
    rebuild = functools.partial(import_agent, target, **options)
    set_origin(agent, Origin(rebuild, name, functools.partial(_remake, target, options)))
    return agent


def _policy_options(options: dict[str, Any]) -> dict[str, Any]:
    """The options as a policy's name gives them: sampling's come first, or not at all."""
    rest = {key.lower(): value for key, value in options.items()}
    sampling = {key: rest.pop(key) for key in _SAMPLING_DEFAULTS if key in rest}
    sampling = read_options(sampling, parameters_of(PolicyAgent))
    return {
        key: value for key, value in sampling.items() if value != _SAMPLING_DEFAULTS[key]
    } | rest
