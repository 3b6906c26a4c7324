"""Which source files a kernel's machine code depends on, for the cache to key on.

A file is hashed when it is imported, so that a later edit cannot give old code a new key. Once
a file has been edited, this process may hold both versions of it, and so uses the cache no more.
"""

import contextlib
import functools
import hashlib
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

OWN_PACKAGES = ("uttt_env", "baselines")

# Other people's compiled code, such as a new game: for each file, a hash of it and its
# neighbours. None if there is no file, as for a notebook's cell.
_outside_digests: dict[str, str | None] = {}
_classes_extended: set[type] = set()  # those that such code has registered a function for
_times_written: dict[str, set[int]] = {}  # for each file, each time of writing that was seen


def _digest(contents: list[bytes]) -> str:
    return hashlib.sha256(b"\0".join(contents)).hexdigest()


@functools.cache
def _package_digest(package: str) -> str:
    """A hash of every file of one of our packages that can hold compiled code."""
    root = Path(str(sys.modules[package].__file__)).parent
    contents = {path: path.read_bytes() for path in sorted(root.rglob("*.py"))}
    return _digest(
        [
            content
            for path, content in contents.items()
            if path.parent.name == "kernels" or b"from uttt_env.kernels.jit import" in content
        ]
    )


def own_digests(package: str) -> list[str]:
    """Hashes of our own sources that a kernel of this package depends on, whatever its game."""
    return [_package_digest(name) for name in OWN_PACKAGES if name in ("uttt_env", package)]


def _outside_digest(function: Callable[..., Any]) -> str | None:
    """A hash of a function's file and its neighbours, which may hold its tables and constants."""
    file = Path(function.__code__.co_filename)
    try:
        return _digest([path.read_bytes() for path in [file, *sorted(file.parent.glob("*.py"))]])
    except OSError:
        return None


def _package_of(function: Callable[..., Any]) -> str:
    return str(function.__module__).partition(".")[0]


def note(function: Callable[..., Any], registered_for: type | None = None) -> None:
    """Record that kernels may call this function."""
    file = function.__code__.co_filename
    with contextlib.suppress(OSError):
        _times_written.setdefault(file, set()).add(os.stat(file).st_mtime_ns)
    if _package_of(function) in OWN_PACKAGES:
        _package_digest(_package_of(function))
        return
    if file not in _outside_digests:
        _outside_digests[file] = _outside_digest(function)
    if registered_for is not None:
        _classes_extended.add(registered_for)


def digests_for(kernel: Callable[..., Any], classes: set[Any]) -> list[str] | None:
    """Hashes of all that a kernel may call when it works on these NamedTuple classes.

    None if some of that has no source file, or has been edited since it was imported.
    """
    if any(len(times) > 1 for times in list(_times_written.values())):
        return None
    package = _package_of(kernel)
    is_ours = package in OWN_PACKAGES
    packages = {"uttt_env", package} if is_ours else set(OWN_PACKAGES) & set(sys.modules)
    digests = [_package_digest(name) for name in packages if name in OWN_PACKAGES]
    bases = {base for each in classes if each for base in each.__mro__}
    if not is_ours or _classes_extended & {object, *bases}:
        if None in _outside_digests.values():
            return None
        digests += map(str, _outside_digests.values())
    return sorted(digests)
