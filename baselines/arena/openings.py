"""The openings of a match: one for each pair of games."""

import hashlib
import os
from collections.abc import Iterable
from typing import TypeAlias

import numpy as np

from baselines.agents.random import RandomAgent
from uttt_env.agent import Turns
from uttt_env.errors import InputError, check_integer, shown
from uttt_env.games.description import Game
from uttt_env.games.game_files import read_games
from uttt_env.games.position import Position, after_moves, check_playable
from uttt_env.games.record import GameRecord
from uttt_env.kernels.random import derive_seeds
from uttt_env.kernels.states import FINISHED

MAX_OPENING_PLIES = 50
OpeningSource: TypeAlias = str | os.PathLike[str] | Iterable[Position | GameRecord]
_BATCH = 4096


def state_hashes(states: np.ndarray) -> np.ndarray:
    hashes = np.zeros(len(states), np.uint64)
    for column in states.T:
        hashes = derive_seeds(hashes, column)
    return hashes


def random_games(game: Game, seeds: np.ndarray, plies: int) -> tuple[np.ndarray, np.ndarray]:
    """The moves and last states of the random games that are still going after `plies`."""
    states, rows = np.repeat(game.start, len(seeds), axis=0), np.arange(len(seeds))
    moves = np.zeros((len(seeds), plies), np.uint8)
    for ply in range(plies):
        actions = (
            RandomAgent()._choose(Turns(game, states[rows], derive_seeds(seeds[rows], ply))).actions
        )
        moves[rows, ply] = actions
        rows = rows[game.play(states, rows, actions) < FINISHED]
    return moves[rows], states[rows]


class RandomOpenings:
    """The first `count` different positions in a seeded stream of random openings.

    If there are fewer, they repeat. Opening k does not depend on `count`.
    """

    def __init__(self, game: Game, plies: int, seed: int, count: int) -> None:
        self._game, self.plies = game, check_integer("opening_plies", plies, 0, MAX_OPENING_PLIES)
        parts: list[np.ndarray] = []
        seen, drawn = np.zeros(0, np.uint64), 0
        while len(seen) < count:
            size = max(_BATCH, min(4 * len(seen), 32 * _BATCH))
            seeds = derive_seeds(np.uint64(seed), np.arange(drawn, drawn + size))
            moves, states = random_games(game, seeds, plies)
            hashes, firsts = np.unique(state_hashes(states), return_index=True)
            new = ~np.isin(hashes, seen, assume_unique=True)
            if not new.any():
                break
            parts.append(moves[np.sort(firsts[new])])
            seen, drawn = np.concatenate([seen, hashes[new]]), drawn + size
        if not parts:
            raise InputError(f"No game of {game.name} is still going after {plies} random plies.")
        self._moves = np.concatenate(parts)

    def settings(self) -> dict[str, object]:
        return {"opening_plies": self.plies, "openings": None}

    def __getitem__(self, pair: int) -> Position:
        return after_moves(self._game, self._game.start, self._moves[pair % len(self._moves)])


class GivenOpenings:
    """Up to `count` different openings from a file or a list, in order. If fewer, they repeat.

    A finished game gives its first few plies, and so does any game if `plies` is given.
    """

    def __init__(self, game: Game, source: OpeningSource, plies: int | None, count: int) -> None:
        self.plies = (
            plies if plies is None else check_integer("opening_plies", plies, 0, game.max_plies)
        )
        items = read_games(source, game.name) if isinstance(source, str | os.PathLike) else source
        if not isinstance(items, Iterable):
            raise InputError(
                f"openings must be a file or a list of positions, not {shown(source)}."
            )
        found: dict[Position, None] = {}
        for item in items:
            if isinstance(item, GameRecord):
                whole = plies is None and item.ending == "unfinished"
                cut = game.opening_plies if plies is None else plies
                item = item.position(None if whole else min(cut, len(item.moves)))
                if item.is_over:
                    continue
            found[check_playable(item, game)] = None
            if len(found) == count:
                break
        if not found:
            raise InputError("The openings hold no position that is still to be played.")
        self._positions = list(found)

    def settings(self) -> dict[str, object]:
        digest = hashlib.sha256()
        for position in self._positions:
            digest.update(repr(position).encode())
        return {"opening_plies": self.plies, "openings": digest.hexdigest()[:16]}

    def __getitem__(self, pair: int) -> Position:
        return self._positions[pair % len(self._positions)]
