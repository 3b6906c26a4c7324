"""The recent rounds of self-play: in memory to sample from, and on disk to resume with."""

import shutil
from pathlib import Path

import numpy as np

from baselines.learn.examples import Examples, load_examples
from baselines.learn.settings import ZeroSettings
from uttt_env.games.description import find_game

_SMALLEST_WINDOW = 60_000  # positions


class Replay:
    """A ring of positions, with the fields of `Examples` that training reads."""

    def __init__(self, settings: ZeroSettings, folder: Path, rounds: int, positions: int) -> None:
        """Resume after `rounds` rounds, which made `positions` positions in all."""
        game, self._folder = find_game(settings.game), folder
        self._capacity, self._recent_share = settings.replay_capacity, settings.replay_share
        self.states = np.empty((self._capacity, len(game.rules.blank)), np.uint64)
        self.policies = np.empty((self._capacity, game.action_count), np.float16)
        self.values = np.empty(self._capacity, np.float32)
        self._held, self._earlier = 0, 0
        self._ends: dict[Path, int] = {}  # for each file, how many positions were held after it
        folder.mkdir(exist_ok=True)
        for path in sorted(folder.glob("*.npz")):
            if path < self._path(rounds):
                self._hold(path, load_examples(path))
        self._earlier = positions - self._held

    def _path(self, round_number: int) -> Path:
        return self._folder / f"{round_number:08}.npz"

    def _hold(self, path: Path, examples: Examples) -> None:
        rows = np.arange(self._held, self._held + len(examples)) % self._capacity
        for name in ("states", "policies", "values"):
            getattr(self, name)[rows] = getattr(examples, name)
        self._ends[path] = self._held = self._held + len(examples)

    def add(self, round_number: int, examples: Examples) -> None:
        examples.save(self._path(round_number), with_observations=False)
        self._hold(self._path(round_number), examples)

    def _oldest(self) -> int:
        window = max(_SMALLEST_WINDOW, int(self._recent_share * (self._earlier + self._held)))
        return self._held - min(window, self._capacity, self._held)

    def sample(self, count: int, rng: np.random.Generator) -> np.ndarray:
        return rng.integers(self._oldest(), self._held, count) % self._capacity

    def delete_old_files(self) -> None:
        for path in [path for path, end in self._ends.items() if end <= self._oldest()]:
            path.unlink(missing_ok=True)
            del self._ends[path]

    def delete_all_files(self) -> None:
        shutil.rmtree(self._folder)
