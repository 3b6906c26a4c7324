"""Reading a data set: shard by shard, or whole if it fits in memory."""

import os
import warnings
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import psutil

from baselines.learn.data.examples import (
    Columns,
    Examples,
    as_arrays,
    game_lengths,
    load_examples,
    probe_columns,
)
from baselines.storage.folder import read_manifest
from uttt_env.errors import InputError
from uttt_env.files import check_folder
from uttt_env.games.description import Game, find_game

MAX_POSITIONS = 20_000_000  # that are loaded at once


def shards_of(folder: Path) -> list[Path]:
    return sorted(folder.glob("shard-*.npz"))


class DataSet:
    """A folder from `make_dataset`. Opening it reads only the lengths of its games."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.folder = folder = check_folder(path)
        self._settings, self._shards = read_manifest(folder).settings, shards_of(folder)
        if self._settings.get("command") != "dataset" or not self._shards:
            raise InputError(f"{folder} is not a data set, or has no games yet.")
        self.game = find_game(self._settings.get("game", ""))
        lengths = [game_lengths(shard) for shard in self._shards]
        self.positions = int(sum(map(np.sum, lengths)))
        *self.first_games, games = np.cumsum([0, *map(len, lengths)]).tolist()
        if games != self._settings.get("games"):
            found = f"{games} of its {self._settings.get('games')} games"
            warnings.warn(f"{folder} is unfinished: it has {found}.", stacklevel=3)

    def __len__(self) -> int:
        return len(self._shards)

    def shard(self, number: int) -> Examples:
        examples = load_examples(path := self._shards[number])
        if examples.game is not self.game:
            raise InputError(f"{path} holds games of {examples.game.name}, not {self.game.name}.")
        # Version 1 of the shard did not mark the random moves. Without a source, they come first.
        random_plies = self._settings.get("opening_plies", 0)
        if examples.is_random is None and not (self._settings.get("source") and random_plies):
            examples.is_random = examples.plies() < random_plies
        return examples


def load_dataset(path: str | os.PathLike[str]) -> dict[str, np.ndarray]:
    """A data set as arrays with a row for each position: `observations`, `masks`, `policies`,
    `actions`, `results`, `values`, `root_values`, `ownership`, `margins`, `is_random`, and `games`,
    the number of the game that it is from."""
    data = DataSet(path)
    check_loadable(data.game, data.positions, f"{data.folder} has")
    return joined_arrays(map(data.shard, range(len(data))), data.positions)


def check_loadable(game: Game, positions: int, subject: str) -> None:
    """Refuse more positions than the limit, or than the memory that is free."""
    advice = "`train_imitate` streams a data set of any size, and `np.load` reads one shard."
    if positions > MAX_POSITIONS:
        raise InputError(
            f"{subject} {positions:,} positions, and the limit is {MAX_POSITIONS:,}. {advice}"
        )
    row_bytes = sum(each.nbytes for each in as_arrays(game, probe_columns(game, 1)).values())
    if positions * row_bytes > (free := psutil.virtual_memory().available):
        raise InputError(
            f"{subject} {positions:,} positions, which need {positions * row_bytes / 1e9:.3g} GB "
            f"of memory, and {free / 1e9:.3g} GB are free. {advice}"
        )


def joined_arrays(parts: Iterable[Examples], positions: int) -> Columns:
    """The arrays that all parts have. They are filled part by part, so nothing is held twice."""
    joined: Columns = {}
    row = games = 0
    for part in parts:
        arrays = as_arrays(part.game, part.columns(first_game=games))
        joined = joined or {
            name: np.empty((positions, *each.shape[1:]), each.dtype)
            for name, each in arrays.items()
        }
        joined = {name: each for name, each in joined.items() if name in arrays}
        for name, each in joined.items():
            each[row : row + len(part)] = arrays[name]
        row, games = row + len(part), games + len(part.lengths)
    return joined
