"""Comparison folders of earlier releases, which named and seeded each log by places in lists."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from baselines.storage.identity import WEIGHTS
from baselines.storage.log import MatchLog
from uttt_env.agents.base import BatchAgent
from uttt_env.kernels.random import sub_seed

_RATING = re.compile(r"rating-(\d+)\.(\d+)(?:-step-(\d+))?")
_MATCH = re.compile(r"match-(\d+)\.(\d+)-v-(\d+)\.(\d+)\.jsonl")
_RATINGS_STREAM, _MATCHES_STREAM = 0, 1


class Found(NamedTuple):
    name: str  # of the log, or of the rating's folder
    seed: int


class _Stored(NamedTuple):
    places: tuple[int, ...]  # from 0: the recipe and the run of each player
    step: int | None  # of a rating's checkpoint
    players: list[tuple[str, str]]  # each one's name and weights


class ByPlaces:
    """Each log and each rating is given out once, to players of its names and weights."""

    def __init__(self, folder: Path, seed: int) -> None:
        self._seed, self._stored = seed, dict[str, _Stored]()
        for path in sorted(folder.iterdir()):
            if found := _RATING.fullmatch(path.name):
                log, places = next(path.glob("*.jsonl"), None), found.groups()[:2]
                step = None if found[3] is None else int(found[3])
            elif found := _MATCH.fullmatch(path.name):
                log, places, step = path, found.groups(), None
            if found and log and (header := MatchLog(log).header):
                names = header.settings["first"], header.settings["second"]
                weights = [identity.parts.get(WEIGHTS, "") for identity in header.identities]
                players = list(zip(names, weights, strict=True))[: len(places) // 2]
                self._stored[path.name] = _Stored(tuple(int(p) - 1 for p in places), step, players)

    def take(
        self, agents: Sequence[BatchAgent], places: tuple[int, ...], step: int | None = None
    ) -> Found | None:
        """One agent's rating, or two agents' match. Namesakes are told apart by their places."""
        players = [(str(agent), str(agent.fingerprint())) for agent in agents if self._stored]
        alike = [name for name, each in self._stored.items() if each[1:] == (step, players)]
        if len(alike) > 1:
            alike = [name for name in alike if self._stored[name].places == places]
        if not alike:
            return None
        stored, seed = self._stored.pop(alike[0]), self._seed
        as_rating = (_RATINGS_STREAM, *stored.places, step or 0)
        for index in as_rating if len(agents) == 1 else (_MATCHES_STREAM, *stored.places):
            seed = sub_seed(seed, index)
        return Found(alike[0], seed % 2**32)
