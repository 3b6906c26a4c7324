"""The recent rounds of self-play: in memory to sample from, and on disk to resume with."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from baselines.learn.arrays import Columns
from baselines.learn.examples import Examples, load_examples, probe_columns
from baselines.learn.settings import ZeroSettings
from uttt_env.games.description import find_game

_SMALLEST_WINDOW = 60_000  # positions


class Replay:
    """A ring of positions. Their files outlast the run, so that a larger budget can extend it."""

    def __init__(self, settings: ZeroSettings) -> None:
        self._capacity, self._recent_share = settings.replay_capacity, settings.replay_share
        self.columns = {
            name: np.zeros((self._capacity, *like.shape[1:]), like.dtype)
            for name, like in probe_columns(find_game(settings.game), 1).items()
        }
        self.unlearned = 0  # positions that no training step has been spent on yet
        self._held = self._earlier = self._games = 0
        self._ends: dict[Path, int] = {}  # for each file, how many positions were held after it

    def open(self, folder: Path, rounds: int, games: int, positions: int) -> None:
        """Resume after `rounds` rounds, which made so many games and positions in all."""
        self._folder = folder
        folder.mkdir(exist_ok=True)
        for path in sorted(folder.glob("*.npz")):
            if path < self._path(rounds):
                self._hold(path, load_examples(path))
        self.columns["games"][: self._held] += games - self._games
        self._earlier, self._games = positions - self._held, games
        self.unlearned = min(self.unlearned, self._held)

    def _path(self, round_number: int) -> Path:
        return self._folder / f"{round_number:08}.npz"

    def _hold(self, path: Path, examples: Examples) -> None:
        rows = np.arange(self._held, self._held + len(examples)) % self._capacity
        for name, column in examples.columns(first_game=self._games).items():
            self.columns[name][rows] = column
        self._ends[path] = self._held = self._held + len(examples)
        self._games += len(examples.lengths)

    def add(self, round_number: int, examples: Examples) -> None:
        examples.save(self._path(round_number), for_users=False)
        self._hold(self._path(round_number), examples)
        self.unlearned = len(examples)

    def _oldest(self) -> int:
        window = max(_SMALLEST_WINDOW, int(self._recent_share * (self._earlier + self._held)))
        return self._held - min(window, self._capacity, self._held)

    def sample(self, count: int, rng: np.random.Generator) -> Columns:
        rows = rng.integers(self._oldest(), self._held, count) % self._capacity
        return {name: column.take(rows, axis=0) for name, column in self.columns.items()}

    def delete_old_files(self) -> None:
        """Call this only after a checkpoint: an earlier one may still need them."""
        for path in [path for path, end in self._ends.items() if end <= self._oldest()]:
            path.unlink(missing_ok=True)
            del self._ends[path]

    def state_dict(self) -> dict[str, int]:
        return {"unlearned": self.unlearned}

    def load_state_dict(self, state: Mapping[str, int]) -> None:
        self.unlearned = state["unlearned"]
