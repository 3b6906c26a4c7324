"""A tournament's players: loading them and naming them."""

import contextlib
import math
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import uttt_env
from baselines.contests.contest import Contest, load_agents
from baselines.contests.entries import Entry
from baselines.engines.agent import EngineAgent
from baselines.storage.log import without_folders
from uttt_env.agents.asking import closing_all
from uttt_env.agents.base import BatchAgent
from uttt_env.errors import InputError, shown
from uttt_env.render.plain_text import printable


@dataclass(eq=False)
class Entrant:
    place: int  # in the list, from 0
    entry: Entry
    files: dict[str, str]  # their digests, as they were before it was loaded
    agent: BatchAgent
    name: str = ""  # in the table
    key: str = ""  # in logs and seeds. It differs where the name depends on who else plays.

    @property
    def description(self) -> str:
        """What it is, apart from its files and its weights."""
        if self.entry.is_submitted:
            return "a file"
        is_users_spec = isinstance(self.entry.source, str) and self.entry.is_users_code
        return str(self.entry.source).strip() if is_users_spec else str(self.agent)

    def was_edited(self) -> bool:
        """Whether its code has changed since it was loaded."""
        try:
            now = self.entry.file_digests()
        except (InputError, OSError):
            return True
        return any(self.files.get(file) != now[file] for file in now if file.endswith(".py"))


@contextlib.contextmanager
def load_field(
    contest: Contest, workers: int, gauntlet: bool
) -> Iterator[tuple[list[Entrant], dict[str, str]]]:
    """The players, in the order of the list; and why each of the others could not be loaded."""
    entries, players, problems = contest.entries, [], {}
    _refuse_namesakes(entry.name for entry in entries if entry.name)
    for place, entry in enumerate(entries):
        # Matches are played side by side, so only a small field needs several processes for each.
        processes = math.ceil(workers / (1 if gauntlet and place == 0 else len(entries) // 2))
        try:
            files, agent = entry.file_digests(), contest.agent_for(entry, processes)
            if contest.isolates and isinstance(agent, EngineAgent):
                agent.try_to_start(uttt_env.position(contest.game))
            players.append(Entrant(place, entry, files, agent))
        except InputError as error:
            if not (contest.isolates and (entry.is_submitted or entry.is_engine)):
                raise
            problems[place] = str(error)

    with closing_all(player.agent for player in players):
        problems |= load_agents({player.place: player.agent for player in players}, workers)
        players = [player for player in players if player.place not in problems]
        not_loaded = {
            entries[place].label: printable(without_folders(problems[place]))
            for place in sorted(problems, key=lambda place: entries[place].label)
        }
        if len(players) < 2 or (gauntlet and 0 in problems):
            reasons = "".join(f"\n{name}: {reason}" for name, reason in not_loaded.items())
            raise InputError(f"There is no match to play, since these cannot be loaded:{reasons}")
        _name_players(players, {entry.name for entry in entries})
        yield players, not_loaded


def _refuse_namesakes(names: Iterable[str]) -> None:
    for name, count in Counter(names).items():
        if count > 1:
            raise InputError(f"{count} players are called {shown(name)}: give each its own name.")


def _name_players(players: list[Entrant], given_names: set[str | None]) -> None:
    """A player with no name goes by its agent's; if that is shared, by its spec; or by a number."""
    for player in players:
        player.name = player.entry.name or str(player.agent)
        player.key = player.entry.name or player.description
    names, keys = Counter(each.name for each in players), Counter(each.key for each in players)

    def distinction(player: Entrant) -> tuple[str, str]:
        kind = type(player.entry.source)
        return f"{kind.__module__}.{kind.__qualname__}", str(player.agent.fingerprint())

    seen = Counter[str]()
    for player in sorted((each for each in players if not each.entry.name), key=distinction):
        seen[key := player.key] += 1
        if names[player.name] > 1:
            player.name = key if keys[key] == 1 else f"{player.name} #{player.place + 1}"
        if keys[key] > 1 and (seen[key] > 1 or key in given_names):
            player.key = f"{key} #{seen[key]}"
    _refuse_namesakes(player.name for player in players)
    _refuse_namesakes(player.key for player in players)
