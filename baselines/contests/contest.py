"""The conditions of a contest, and the agents that play for its entries."""

import contextlib
import functools
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

import cloudpickle

from baselines.contests.entries import Entry, file_stem
from baselines.contests.host import Recipe
from baselines.contests.isolated import IsolatedAgent
from baselines.engines.agent import EngineAgent
from baselines.engines.limits import Limits
from baselines.models.python import forget_if_edited, import_agent
from uttt_env.agents.asking import closing_all
from uttt_env.agents.base import BatchAgent
from uttt_env.agents.specs import make_agent, make_player
from uttt_env.errors import InputError
from uttt_env.games.description import find_game
from uttt_env.threads import Workers, core_count

MOST_LOADED = 40  # isolated players that keep their processes at one time


class Contest:
    """output: the folder for what isolated players print"""

    def __init__(
        self, entries: Sequence[Entry], game: str, limits: Limits, output: Path | None = None
    ) -> None:
        self.entries, self.game, self.limits = entries, find_game(game).name, limits
        self.output = output and output.expanduser().absolute()
        # whether users' code runs in processes of its own
        self.isolates = limits != Limits() or any(entry.is_submitted for entry in entries)
        self._latest: list[IsolatedAgent] = []  # to play; the very latest is last

    def agent_for(self, entry: Entry, processes: int) -> BatchAgent:
        """The entry's agent. If that is isolated, `load_agents` must still be called for it."""
        if entry.problem:
            raise InputError(entry.problem)
        limits, label = self.limits, entry.label
        if not self.isolates and (file := entry.python_file()):
            forget_if_edited(file)  # Otherwise its old code would play under its new identity.
        if not (self.isolates and entry.is_users_code and isinstance(entry.source, str | Path)):
            agent = make_player(entry.source, self.game)
            if isinstance(agent, EngineAgent):
                return agent.held_to(limits) if limits != Limits() else agent
            if not (self.isolates if entry.is_users_code else limits.move_time):
                return agent
            label = entry.name or str(agent)
        if not entry.is_users_code:  # Compiling a built-in agent must not cost it a game.
            limits = limits._replace(memory=None)
        log = self.output and self.output / f"{file_stem(label)}.log"
        recipe = _recipe(entry, label)._replace(tells_files=bool(log), tells_contents=bool(log))
        return IsolatedAgent(recipe, self.game, limits, processes, log)

    @contextlib.contextmanager
    def all_loaded(self, workers: int | None) -> Iterator[list[BatchAgent]]:
        """The agents of a match or a rating, in which one that cannot be loaded is an error."""
        workers = Workers(workers).count
        agents = [self.agent_for(entry, processes=workers) for entry in self.entries]
        with closing_all(agents):
            if problems := load_agents(dict(enumerate(agents)), workers):
                place = min(problems)
                raise InputError(f"Cannot load {self.entries[place].label}: {problems[place]}")
            yield agents

    def note_playing(self, agents: Iterable[BatchAgent]) -> None:
        """Stop the processes of those that have waited longest, if there are too many."""
        playing = [agent for agent in agents if isinstance(agent, IsolatedAgent)]
        self._latest = [agent for agent in self._latest if agent not in playing] + playing
        while len(self._latest) > MOST_LOADED:
            self._latest.pop(0).close()


def _recipe(entry: Entry, label: str) -> Recipe:
    file = entry.python_file()
    folder = str(file.parent) if file else None
    if file and entry.is_submitted:
        make = cloudpickle.dumps(functools.partial(import_agent, file.name))
        # The neighbours of a lone file are other players, which should hide no module.
        has_helpers = entry.has_own_folder or len(entry.file_digests()) > 1
        return Recipe(make, cwd=folder, own_folder=folder if has_helpers else None)
    try:
        make = cloudpickle.dumps(functools.partial(make_agent, entry.source))
    except Exception as error:
        raise InputError(
            f"{label} cannot be copied to a process of its own ({type(error).__name__}: {error}). "
            "Put it in a file, and give it as py:file.py:name."
        ) from None
    return Recipe(make, os.getcwd(), folder, is_ours=isinstance(entry.source, str | type))


def load_agents(agents: Mapping[int, BatchAgent], workers: int) -> dict[int, str]:
    """Load the isolated ones, side by side. Return why some failed, by their places."""

    def load(place: int) -> tuple[int, str]:
        problem = isolated[place].load()
        if len(isolated) > MOST_LOADED:
            isolated[place].close()
        return place, problem

    isolated = {i: agent for i, agent in agents.items() if isinstance(agent, IsolatedAgent)}
    with Workers(min(workers, core_count())) as pool:
        return {place: problem for place, problem in pool.run(load, isolated) if problem}
