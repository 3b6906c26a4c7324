"""Telling a user's own code from a library's, and looking into it."""

import dis
import functools
import logging
import os
import random
import site
import sys
import threading
import types
import weakref
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np


def _library_folders() -> Iterator[str]:
    yield from (os.path.dirname(os.__file__), *site.getsitepackages(), site.getusersitepackages())
    # `pip install --target` and a cluster's modules install elsewhere. The program's own folder,
    # which comes first, and the current one are the user's, whatever is installed in them.
    for folder in map(Path, sys.path[1:]):
        if any(folder.glob("*.dist-info")) and not Path.cwd().is_relative_to(folder.resolve()):
            yield str(folder)


OUR_PACKAGES = ("uttt_env", "baselines")
LIBRARIES = tuple(os.path.join(folder, "") for folder in _library_folders())
GENERATORS = (random.Random, np.random.Generator, np.random.RandomState)
# What these hold decides no move.
PLUMBING = (
    logging.Logger,
    weakref.ref,
    type(threading.Lock()),
    type(threading.RLock()),
    types.GetSetDescriptorType,
    types.MemberDescriptorType,
)


def package_of(module: object) -> str:
    """The first part of a module's name."""
    return str(module).partition(".")[0]


def is_ours_or_pythons(module: object) -> bool:
    return package_of(module) in OUR_PACKAGES or package_of(module) in sys.stdlib_module_names


def is_users(module: object, own_packages: Collection[str]) -> bool:
    """own_packages: those that define the agent, which are the user's even if they are installed"""
    if is_ours_or_pythons(module):
        return False
    file = getattr(sys.modules.get(str(module)), "__file__", None) or ""
    return package_of(module) in (*own_packages, "__main__") or not file.startswith(LIBRARIES)


def named(names: Mapping[str, object]) -> list[tuple[str, object]]:
    """A namespace, without what Python or this package has put there."""
    return [
        (name, value)
        for name, value in list(names.items())
        if callable(value) or not str(name).startswith(("__", "_abc_", "_Agent__"))
    ]


def slots_of(kind: type) -> Iterator[str]:
    for cls in kind.__mro__:
        for name, slot in vars(cls).items() if "__slots__" in vars(cls) else ():
            if isinstance(slot, types.MemberDescriptorType):
                yield name


def all_code(code: types.CodeType) -> Iterator[types.CodeType]:
    """A function's code, and that of the functions and classes inside it."""
    yield code
    for inner in code.co_consts:
        if isinstance(inner, types.CodeType):
            yield from all_code(inner)


class Names(NamedTuple):
    global_names: list[str]  # that a function reads or assigns to
    assigned: set[str]  # those of them that it assigns to
    modules: list[str]  # that it imports


@functools.lru_cache(maxsize=1024)
def names_used(code: types.CodeType) -> Names:
    steps = [step for each in all_code(code) for step in dis.get_instructions(each)]
    used = {step.argval for step in steps if step.opname.endswith(("_GLOBAL", "LOAD_NAME"))}
    assigned = {step.argval for step in steps if step.opname == "STORE_GLOBAL"}
    imported = {step.argval for step in steps if step.opname == "IMPORT_NAME"}
    return Names(sorted(used), assigned, sorted(imported))


def is_tensor(thing: object) -> bool:
    return isinstance(thing, getattr(sys.modules.get("torch"), "Tensor", ()))
