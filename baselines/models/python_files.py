"""Which files beside a user's Python file are its own modules, found without running any."""

import ast
import hashlib
import importlib.util
from collections.abc import Iterator
from pathlib import Path

from uttt_env.agents.users_code import LIBRARIES, is_ours_or_pythons, package_of
from uttt_env.files import file_digest


def own_modules(file: Path) -> dict[str, Path]:
    """The files and packages in its folder that it imports, even indirectly or in a function.

    A name that belongs to Python or to an installed package is left out.
    """
    found: dict[str, Path] = {}
    unread = [file]
    while unread:
        for name in _imported_names(unread.pop()):
            for path in (file.parent / name, file.parent / f"{name}.py"):
                if name not in found and python_files(path) and not _is_installed(name):
                    found[name] = path
                    unread += python_files(path)
    return found


def python_files(path: Path) -> list[Path]:
    """A module's file, or the files of a package."""
    if path.is_dir():
        return sorted(path.rglob("*.py"))
    return [path] if path.suffix.lower() == ".py" and path.is_file() else []


def location_of(name: str) -> Path | None:
    """The file or the package's folder that `import name` gives, if it has one."""
    try:
        spec = importlib.util.find_spec(name)
    except (ImportError, ValueError):
        return None
    if spec and spec.submodule_search_locations:
        return Path(next(iter(spec.submodule_search_locations))).resolve()
    return Path(spec.origin).resolve() if spec and spec.origin and spec.has_location else None


def _is_installed(name: str) -> bool:
    if is_ours_or_pythons(name):
        return True
    location = location_of(name)
    return location is not None and location.parent in [Path(each).resolve() for each in LIBRARIES]


def _imported_names(file: Path) -> Iterator[str]:
    try:
        tree = ast.parse(file.read_bytes())
    except (OSError, SyntaxError, ValueError, RecursionError):  # Importing it says what is wrong.
        return
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (package_of(alias.name) for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            yield package_of(node.module)


def source_digests(file: Path) -> dict[str, str]:
    """A digest of the file and of each file of its own modules, by their paths in its folder."""
    modules = own_modules(file).values()
    sources = [file, *(source for path in modules for source in python_files(path))]
    return {source.relative_to(file.parent).as_posix(): file_digest(source) for source in sources}


def digest_of_text(text: str) -> str:
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:16]
