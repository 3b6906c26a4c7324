"""Who is to play: `NAME=SPEC`, a folder of entries, or any agent. Nothing is run here."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from baselines.models.python import is_python_file
from baselines.models.python_files import digest_of_text, source_digests
from baselines.storage.identity import SOURCE
from uttt_env.agents.specs import AgentLike, registered_agents
from uttt_env.errors import InputError, shown
from uttt_env.files import file_digest

_MAIN_FILE = "agent.py"
_NAMED = re.compile(r"(?P<name>[^=:,]+)=(?P<spec>.*)", re.DOTALL)
# Where a spec names Python code: as the agent, as a search's model, or as a text player.
_PYTHON = re.compile(
    r"""(?:^|[=:])\s*(?:py|text):\s*["']?(?P<source>.+?\.py(?=["']?\s*(?:[:,]|$))|[\w.]+(?=:))""",
    re.IGNORECASE,
)
_PLAIN_NAME = re.compile(r"[a-z][a-z0-9_]{0,39}")
_BUILT_IN = ("uttt_env.agents.", "baselines.agents.")


class Entry(NamedTuple):
    source: AgentLike | Path  # a spec, an object, or a submitted file
    name: str | None = None  # if it was given one
    has_own_folder: bool = False  # whether all that lies beside a submitted file is part of it
    problem: str = ""  # why it cannot be loaded, if that is known already

    @property
    def is_submitted(self) -> bool:
        return isinstance(self.source, Path)

    @property
    def label(self) -> str:
        return self.name or str(self.source).strip()

    @property
    def is_engine(self) -> bool:
        return self._module().startswith("baselines.engines.")

    @property
    def is_users_code(self) -> bool:
        """False for the spec of a built-in agent or an outside engine, and for a misspelt one."""
        if not isinstance(self.source, str):
            return True
        if self._module().startswith(_BUILT_IN):
            spec = self.source.lower().replace(" ", "")
            return "model=" in spec or _agent_name(spec) == "text"
        return bool(self._module()) and not self.is_engine

    def _module(self) -> str:
        """Where the agent that its spec names is defined; blank if there is none."""
        name = _agent_name(self.source) if isinstance(self.source, str) else ""
        return registered_agents()[name].module if name in registered_agents() else ""

    def python_file(self) -> Path | None:
        """The user's file that it runs, if that is known without importing anything."""
        if isinstance(self.source, Path):
            return None if self.problem else self.source.resolve()
        if not isinstance(self.source, str) or not (found := _PYTHON.search(self.source)):
            return None
        source = found["source"] if is_python_file(found["source"]) else f"{found['source']}.py"
        file = Path(source).expanduser()
        return file.resolve() if os.path.isfile(file) else None

    def file_digests(self) -> dict[str, str]:
        """A digest of each file that it is made of."""
        if (file := self.python_file()) is None:
            return {}
        if not self.has_own_folder:
            return source_digests(file)
        return {
            path.relative_to(file.parent).as_posix(): file_digest(path)
            for path in _files_under(file.parent)
            if path.suffix != ".log" and os.access(path, os.R_OK)
        }

    def traces(
        self, parts: Mapping[str, str] = {}, files: Mapping[str, str] | None = None
    ) -> dict[str, Any]:
        """What it adds to its agent's identity, as arguments of `Store.player`."""
        if (file := self.python_file()) is None:
            return {"parts": parts}
        return {
            "parts": {**parts, SOURCE: digest_of_text(repr(source_digests(file)))},
            "files": self.file_digests() if files is None else files,
            "folder": file.parent,
        }


def _agent_name(spec: str) -> str:
    return re.split("[:,]", spec, maxsplit=1)[0].strip().lower()


def _is_clutter(folder: Path) -> bool:
    """Whether it is hidden, a cache, a link that might lead anywhere, or a virtual environment."""
    is_hidden = folder.name.startswith((".", "__"))
    return is_hidden or folder.is_symlink() or (folder / "pyvenv.cfg").exists()


def _files_under(folder: Path) -> Iterator[Path]:
    for path in sorted(folder.iterdir()):
        if path.is_file() and not path.name.startswith("."):
            yield path
        elif path.is_dir() and not _is_clutter(path):
            yield from _files_under(path)


def _as_path(player: object) -> Path | None:
    """The file or folder that a player is. A folder that has an agent's name needs its slash."""
    if isinstance(player, str):
        if _agent_name(player) in registered_agents():
            return None
        looks_like_one = is_python_file(player) or player.endswith(("/", os.sep))
        if not os.path.exists(os.path.expanduser(player)) and not looks_like_one:
            return None
    elif not isinstance(player, os.PathLike):
        return None
    path = Path(player).expanduser()
    if not (os.path.isdir(path) or (is_python_file(path.name) and os.path.isfile(path))):
        raise InputError(f"{path} is neither a folder of entries nor a Python file.")
    return Path(os.path.abspath(path))


def _submitted(path: Path) -> Entry:
    """The entry that `NAME.py`, `NAME/agent.py` or the folder `NAME` is."""
    if path.is_file():
        if path.name.lower() == _MAIN_FILE:
            return Entry(path, path.parent.name, has_own_folder=True)
        return Entry(path, path.stem)
    for file in sorted(path.iterdir()):
        if file.name.lower() == _MAIN_FILE:
            return Entry(file, path.name, has_own_folder=True)
    return Entry(path, path.name, problem=f"The folder {path.name} has no {_MAIN_FILE}.")


def _split_name(player: AgentLike) -> tuple[str | None, AgentLike]:
    named = isinstance(player, str) and not os.path.exists(player) and _NAMED.fullmatch(player)
    if named:
        return named["name"], named["spec"].strip()
    return None, player


def read_entry(player: AgentLike, name: object = None) -> Entry:
    """One player: an agent, `NAME=SPEC`, a Python file, or a folder with an agent.py."""
    if name is None:
        name, player = _split_name(player)
    if name is not None and not str(name).strip():
        raise InputError(f"The name of {shown(player)} is blank.")
    entry = _submitted(path) if (path := _as_path(player)) else Entry(player)
    return entry if name is None else entry._replace(name=str(name).strip())


def read_entries(
    players: Iterable[AgentLike] | Mapping[str, AgentLike] | str | os.PathLike[str],
) -> list[Entry]:
    """The players of a tournament, in which a folder stands for all of its entries."""
    if isinstance(players, Mapping):
        return [read_entry(player, name) for name, player in players.items()]
    if isinstance(players, str | os.PathLike):
        if not _as_path(players):
            raise InputError("players must be a list of agents or a folder, not one spec.")
        players = [players]
    entries = []
    for player in players:
        path = _as_path(player) if _split_name(player)[0] is None else None
        entries += _entries_in(path) if path and path.is_dir() else [read_entry(player)]
    return entries


def _entries_in(folder: Path) -> list[Entry]:
    paths = [path for path in sorted(folder.iterdir()) if not path.name.startswith((".", "_"))]
    files = [path for path in paths if is_python_file(path.name) and path.is_file()]
    folders = [path for path in paths if path.is_dir() and _holds_python(path)]
    if not folders and any(file.name.lower() == _MAIN_FILE for file in files):
        return [_submitted(folder)]  # It is one player's own folder, as `entries/*` gives.
    if not files and not folders:
        raise InputError(f"{folder} holds no entries: each is a NAME.py or a NAME/{_MAIN_FILE}.")
    entries = [*(Entry(file, file.stem) for file in files), *map(_submitted, folders)]
    return sorted(entries, key=lambda entry: entry.name or "")


def _holds_python(folder: Path) -> bool:
    return any(is_python_file(path.name) for path in _files_under(folder))


def file_stem(name: str) -> str:
    """A name as part of a file's name. No other name gives the same, in any letter case."""
    if _PLAIN_NAME.fullmatch(name):
        return name
    legible = re.sub(r"[^A-Za-z0-9]+", "_", name)[-40:].strip("_")
    return f"{legible or 'player'}.{digest_of_text(name)[:8]}"
