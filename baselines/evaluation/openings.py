"""The openings of a match: one for each pair of games."""

import functools
import os
from collections.abc import Iterable, Sequence
from typing import TypeAlias

import numpy as np

from baselines.engines.codingame import CodinGameAgent
from baselines.evaluation.game_loop import play_games
from baselines.models.python_files import digest_of_text
from uttt_env.agents.base import BatchAgent
from uttt_env.agents.random import RandomAgent
from uttt_env.errors import InputError, check_flag, check_integer, shown
from uttt_env.games.description import Game
from uttt_env.games.game_files import read_games
from uttt_env.games.position import Position, check_playable
from uttt_env.games.position_batch import PositionBatch, arrays_of, states_of
from uttt_env.games.record import GameRecord, has_result
from uttt_env.kernels.random import derive_seeds

MAX_OPENING_PLIES = 50
MAX_SHUFFLED = 2_000_000
OpeningSource: TypeAlias = str | os.PathLike[str] | Iterable[Position | GameRecord]
_FEWEST_DRAWN, _MOST_DRAWN = 4096, 131_072  # random openings at once
_PLAYED_AT_ONCE = 2048


class RandomOpenings:
    """The first `count` different positions in a seeded stream of random openings.

    If there are fewer, they repeat. Opening k does not depend on `count`. Only the moves are kept,
    since a match may have millions.
    """

    def __init__(self, game: Game, plies: int, seed: int, count: int) -> None:
        self._game, self._plies = game, check_integer("opening_plies", plies, 0, MAX_OPENING_PLIES)
        parts, seen = [], np.zeros(0, np.uint64)
        start, end = 0, min(2 * count + 16, _FEWEST_DRAWN)  # Most often these few are enough.
        while len(seen) < count:
            moves, hashes = self._draw(derive_seeds(np.uint64(seed), np.arange(start, end)))
            hashes, firsts = np.unique(hashes, return_index=True)
            is_new = ~np.isin(hashes, seen, assume_unique=True)
            if start >= _FEWEST_DRAWN and not is_new.any():
                break
            parts.append(moves[np.sort(firsts[is_new])])
            seen = np.concatenate([seen, hashes[is_new]])
            more = max(_FEWEST_DRAWN, min(4 * len(seen), _MOST_DRAWN))
            start, end = end, _FEWEST_DRAWN if end < _FEWEST_DRAWN else end + more
        if not len(seen):
            raise InputError(f"No game of {game.name} is still going after {plies} random plies.")
        self._moves = np.concatenate(parts)[:count].copy()

    def settings(self, count: int) -> dict[str, object]:
        """What a log states of its first `count` openings."""
        return {"opening_plies": self._plies, "openings": None}

    def _draw(self, seeds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The moves of the random games that are still going, and a hash of where each stands."""
        moves, hashes = [], []
        for some_seeds in np.array_split(seeds, max(1, len(seeds) // _PLAYED_AT_ONCE)):
            starts = PositionBatch.start(self._game.name, len(some_seeds))
            ends = play_games(starts, some_seeds, [RandomAgent()], ply_limit=self._plies).ends
            ends = ends[~ends.is_over]
            moves.append(arrays_of(ends).moves[:, : self._plies].copy())
            hashes.append(functools.reduce(derive_seeds, states_of(ends).T, np.uint64(0)))
        return np.concatenate(moves), np.concatenate(hashes)

    def positions(self, pairs: np.ndarray) -> PositionBatch:
        """The opening of each of these pairs of games."""
        batch = PositionBatch.start(self._game.name, len(pairs))
        for actions in self._moves[pairs % len(self._moves)].T:
            batch = batch.play(actions)
        return batch


class GivenOpenings:
    """Up to `count` different openings from a file or a list. If there are fewer, they repeat.

    They come in order, or with a `shuffle_seed` are drawn from all through the source. A game that
    has a result gives its first few plies, and so does any game if `plies` is given.
    """

    def __init__(
        self,
        game: Game,
        source: OpeningSource,
        plies: int | None,
        count: int,
        shuffle_seed: int | None = None,
    ) -> None:
        if plies is not None:
            plies = check_integer("opening_plies", plies, 0, game.max_plies)
        if not isinstance(source, os.PathLike | Iterable):
            raise InputError(
                f"openings must be a file or a list of positions, not {shown(source)}."
            )
        self._game, self._plies = game, plies
        items = read_games(source, game.name) if isinstance(source, str | os.PathLike) else source
        found = self._first_different(items, count if shuffle_seed is None else MAX_SHUFFLED + 1)
        if shuffle_seed is not None:
            if len(found) > MAX_SHUFFLED:
                raise InputError(f"At most {MAX_SHUFFLED:,} different openings can be shuffled.")
            keys = derive_seeds(np.uint64(shuffle_seed), np.arange(len(found)))
            found = [found[place] for place in np.argsort(keys, kind="stable")[:count]]
        if not found:
            raise InputError("The openings hold no position that is still to be played.")
        self._positions = PositionBatch(found)

    def _first_different(
        self, items: Iterable[Position | GameRecord], count: int
    ) -> list[Position]:
        found: dict[Position, None] = {}
        for item in items:
            if isinstance(item, GameRecord):
                is_whole = self._plies is None and not has_result(item)
                cut = self._game.opening_plies if self._plies is None else self._plies
                item = item.position(None if is_whole else min(cut, len(item.moves)))
                if item.is_over:
                    continue
            found[check_playable(item, self._game)] = None
            if len(found) == count:
                break
        return list(found)

    def settings(self, count: int) -> dict[str, object]:
        """What a log states of its first `count` openings."""
        text = "".join(map(repr, self._positions[:count]))
        return {"opening_plies": self._plies, "openings": digest_of_text(text)}

    def positions(self, pairs: np.ndarray) -> PositionBatch:
        """The opening of each of these pairs of games."""
        return self._positions[pairs % len(self._positions)]


Openings: TypeAlias = RandomOpenings | GivenOpenings


def refuses_openings(agent: BatchAgent) -> bool:
    """Whether it is known to play only from the empty board."""
    if isinstance(agent, CodinGameAgent):
        return agent.ignores_offers is True
    return agent.needs_empty_board


def choose_openings(
    game: Game,
    agents: Sequence[BatchAgent],
    seed: int,
    count: int,
    plies: int | None = None,
    source: OpeningSource | None = None,
    shuffle: bool = False,
) -> Openings:
    """`count` openings that all these agents can start from."""
    if check_flag("shuffle_openings", shuffle) and source is None:
        raise InputError("There are no openings to shuffle: give a file or a list of them.")
    are_required = bool(plies) or source is not None
    for agent in agents:
        if isinstance(agent, CodinGameAgent) and (are_required or plies is None):
            agent.try_an_opening(game.name, are_required)
        if refuses_openings(agent):
            if are_required:
                raise InputError(f"{agent} can only start from the empty board: use no openings.")
            plies = 0
    if source is not None:
        return GivenOpenings(game, source, plies, count, seed if shuffle else None)
    return RandomOpenings(game, game.opening_plies if plies is None else plies, seed, count)
