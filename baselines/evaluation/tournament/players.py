"""A tournament's players: loading them and naming them."""

import collections
import contextlib
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import uttt_env
from baselines.contests.contest import MOST_LOADED, Contest, load_agents
from baselines.contests.entries import Entry
from baselines.contests.isolated import IsolatedAgent
from baselines.engines.agent import EngineAgent
from baselines.storage.log import without_folders
from uttt_env.agents.asking import closing_all
from uttt_env.agents.base import BatchAgent
from uttt_env.errors import InputError, shown
from uttt_env.render.plain_text import printable

Digests = dict[str, str]  # of files, by their paths


@dataclass(frozen=True, eq=False)
class Entrant:
    name: str  # in the table
    key: str  # in logs and seeds. It differs where the name depends on who else plays.
    place: int  # in the list, from 0
    entry: Entry
    agent: BatchAgent
    description: str  # what it is, apart from its files and its weights
    files: Digests  # as they were before it was loaded

    def was_edited(self) -> bool:
        """Whether its code has changed since it was loaded."""
        if self.entry.python_file() is None:
            return False
        try:
            digests = self.entry.file_digests()
        except (InputError, OSError):
            return True
        return any(
            self.files.get(file) != digests[file] for file in digests if file.endswith(".py")
        )


class Field(NamedTuple):
    players: list[Entrant]  # in the order of the list
    not_loaded: dict[str, str]  # the reason, by name
    running: dict[Entrant, None]  # the isolated ones with processes; the latest to play comes last

    def note_playing(self, players: Iterable[Entrant]) -> None:
        """Stop the processes of those that have waited longest, if there are too many."""
        for player in players:
            if isinstance(player.agent, IsolatedAgent):
                self.running[player] = self.running.pop(player, None)
        for player in list(self.running)[:-MOST_LOADED]:
            del self.running[player]
            player.agent.close()


@contextlib.contextmanager
def load_field(
    contest: Contest, entries: Sequence[Entry], workers: int, gauntlet: bool
) -> Iterator[Field]:
    _refuse_namesakes([entry.name for entry in entries if entry.name])
    problems = {place: entry.problem for place, entry in enumerate(entries) if entry.problem}
    agents: dict[int, BatchAgent] = {}
    files: dict[int, Digests] = {}
    for place, entry in enumerate(entries):
        # Matches are played side by side, so only a small field needs several processes for each.
        matches_at_once = 1 if gauntlet and place == 0 else len(entries) // 2
        try:
            if place not in problems:
                files[place] = entry.file_digests()
                agents[place] = _make(contest, entry, math.ceil(workers / matches_at_once))
        except InputError as error:
            if not (contest.isolates and (entry.is_submitted or entry.is_engine)):
                raise
            problems[place] = str(error)

    with closing_all(agents.values()):
        problems |= load_agents(agents, workers)
        loaded = {place: agent for place, agent in agents.items() if place not in problems}
        not_loaded = {
            entries[place].label: printable(without_folders(problems[place]))
            for place in sorted(problems)
        }
        if len(loaded) < 2 or (gauntlet and 0 in problems):
            reasons = "".join(f"\n{name}: {reason}" for name, reason in not_loaded.items())
            raise InputError(f"There is no match to play, since these cannot be loaded:{reasons}")
        yield Field(_name_players(entries, loaded, files), dict(sorted(not_loaded.items())), {})


def _make(contest: Contest, entry: Entry, processes: int) -> BatchAgent:
    agent = contest.agent_for(entry, processes)
    if contest.isolates and isinstance(agent, EngineAgent):
        agent.try_to_start(uttt_env.position(contest.game))
    return agent


def _refuse_namesakes(names: Sequence[str]) -> None:
    for name, count in collections.Counter(names).items():
        if count > 1:
            raise InputError(f"{count} players are called {shown(name)}: give each its own name.")


def _description(entry: Entry, agent: BatchAgent) -> str:
    """What a player is, apart from its files and its weights."""
    if entry.is_submitted:
        return "a file"
    if isinstance(entry.source, str):
        return entry.source.strip() if entry.is_users_code else str(agent)
    return str(agent)


def _name_players(
    entries: Sequence[Entry], agents: dict[int, BatchAgent], files: dict[int, Digests]
) -> list[Entrant]:
    """A player with no name goes by its agent's; if that is shared, by its spec; or by a number."""
    described = {place: _description(entries[place], agent) for place, agent in agents.items()}
    keys = {place: entries[place].name or described[place] for place in agents}
    names = {place: entries[place].name or str(agent) for place, agent in agents.items()}
    key_counts, name_counts = (
        collections.Counter(keys.values()),
        collections.Counter(names.values()),
    )

    def distinction(place: int) -> tuple[str, str]:
        kind = type(entries[place].source)
        return f"{kind.__module__}.{kind.__qualname__}", str(agents[place].fingerprint())

    players, seen = [], collections.Counter[str]()
    for place in sorted(agents, key=distinction):
        entry, name, key = entries[place], names[place], keys[place]
        if not entry.name and name_counts[name] > 1:
            name = key if key_counts[key] == 1 else f"{name} #{place + 1}"
        if not entry.name and key_counts[key] > 1:
            seen[key] += 1
            is_taken = seen[key] > 1 or any(other.name == key for other in entries)
            key += f" #{seen[key]}" if is_taken else ""
        players.append(
            Entrant(name, key, place, entry, agents[place], described[place], files[place])
        )
    _refuse_namesakes([player.name for player in players])
    _refuse_namesakes([player.key for player in players])
    return sorted(players, key=lambda player: player.place)
