"""The recent rounds of self-play: on the device to learn from, and on disk to resume with."""

from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np

from baselines.learn.data.examples import Examples, game_lengths, load_examples
from baselines.learn.zero.learner import Learner, Step
from baselines.learn.zero.settings import ZeroSettings
from uttt_env.errors import InputError

_SMALLEST_WINDOW = 60_000  # positions


class Replay:
    """A ring of positions. Their files outlast the run, so that a larger budget can extend it."""

    def __init__(self, settings: ZeroSettings, learner: Learner, folder: Path) -> None:
        self._settings, self._learner, self._folder = settings, learner, folder
        self._table = learner.new_table(settings.replay_capacity)
        self._unlearned = 0  # positions that no training step has been spent on yet
        self._first_round = self._rounds = 0  # It holds the rounds from the one up to the other.
        self._ends: dict[int, int] = {}  # for each of those, the positions that were held after it
        self._held = self._latest = 0  # positions since it was opened, and of the last round
        self._earlier = self._games = 0  # positions before those, and all games

    def open(self, rounds: int, games: int, positions: int) -> None:
        """Resume after `rounds` rounds, which made so many games and positions in all."""
        self._rounds = self._first_round
        paths = [self._path(number) for number in range(self._first_round, rounds)]
        if missing := [path.name for path in paths if not path.exists()]:
            raise InputError(
                f"The replay buffer {self._folder} lacks {missing[0]}, so the run cannot go on as "
                "it was. Put the files back, or start a new run with this one's weights as init=."
            )
        self._folder.mkdir(exist_ok=True)
        self._games = games - sum(len(game_lengths(path)) for path in paths)
        for path in paths:
            self._hold(load_examples(path))
        self._earlier, self._unlearned = positions - self._held, min(self._unlearned, self._held)

    def _path(self, round_number: int) -> Path:
        return self._folder / f"{round_number:08}.npz"

    def _hold(self, examples: Examples) -> None:
        self._table.write(self._held, self._learner.arrays(examples.columns(self._games)))
        self._ends[self._rounds] = self._held = self._held + len(examples)
        self._rounds, self._latest = self._rounds + 1, len(examples)
        self._games += len(examples.lengths)

    def add(self, examples: Examples) -> None:
        """The next round's games."""
        examples.save(self._path(self._rounds), for_users=False)
        self._hold(examples)
        self._unlearned = len(examples)
        oldest = self._held - self._window()
        self._ends = {number: end for number, end in self._ends.items() if end > oldest}
        self._first_round = min(self._ends)

    def _window(self) -> int:
        """How many of the newest positions are learned from."""
        share = int(self._settings.replay_share * (self._earlier + self._held))
        return min(max(_SMALLEST_WINDOW, self._latest, share), self._table.capacity, self._held)

    def batches(self, progress: float, rng: np.random.Generator) -> Iterator[Step]:
        """As many as the newest positions have earned."""
        if not self._unlearned:
            return
        size = self._settings.batch_size
        steps, self._unlearned = max(1, round(self._unlearned * self._settings.reuse / size)), 0
        ages = rng.integers(self._window(), size=steps * size)
        rows = (self._held - 1 - ages) % self._table.capacity
        for batch in self._learner.batches(self._table, rows, steps, rng):
            yield Step(batch, progress)

    def delete_old_files(self) -> None:
        """Call this only after a checkpoint: an earlier one may still need them."""
        for path in self._folder.glob("*.npz"):
            if path.stem.isdecimal() and int(path.stem) < self._first_round:
                path.unlink()

    def state_dict(self) -> dict[str, int]:
        return {"unlearned": self._unlearned, "first_round": self._first_round}

    def load_state_dict(self, state: Mapping[str, int]) -> None:
        self._unlearned, self._first_round = state["unlearned"], state["first_round"]
