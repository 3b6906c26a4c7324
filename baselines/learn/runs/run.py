"""One training run: its folder, its budget, and what is due after each round."""

import contextlib
import os
import time
import warnings
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol, Self

from torch import nn

from baselines.learn.networks.behaviour import Behaviour, check_same_behaviour
from baselines.learn.runs import checkpoint
from baselines.learn.runs.checkpoint_files import kept_files, kept_path
from baselines.learn.runs.curve import Curve, Numbers
from baselines.learn.runs.scalars import ScalarLog
from baselines.learn.runs.settings import INCIDENTAL, Monitoring, RunSettings
from baselines.progress import progress_bar
from baselines.storage.folder import Manifest, claim, write_manifest
from uttt_env.errors import InputError


class Part(Protocol):
    """Something that a checkpoint holds, such as a network or an optimiser."""

    def state_dict(self) -> Any: ...
    def load_state_dict(self, state: Any, /) -> object: ...


class SavedNetwork(Protocol):
    """What is being trained, as the files that a user gets."""

    @property
    def module(self) -> nn.Module: ...

    def save(self, folder: Path) -> None:
        """Write its latest weights."""

    def keep(self, stem: Path) -> None:
        """Write it as it is now, to files of this name with its own endings."""

    def finish(self, folder: Path, kept: Path) -> Path:
        """The file that plays, once `keep(kept)` has been called."""


@dataclass(kw_only=True)
class Run:
    """Inside `open`, a trainer loops `while run.progress < 1`. After each round it calls
    `count_round` and `record_round`, and at the end `finish`."""

    settings: RunSettings
    manifest: Manifest
    monitoring: Monitoring
    network: SavedNetwork
    parts: Mapping[str, Part]
    curve: Curve
    behaviour: Behaviour | None = None  # of a user's module and loss
    warm_up_rounds: int = 1  # They compile, so the clock starts after them.

    counters: Counter[str] = field(default_factory=Counter)  # "rounds", and the trainer's own
    seconds: float = 0.0
    rows: list[Numbers] = field(default_factory=list)  # of the curve
    scalars: Numbers = field(default_factory=dict)  # the latest, such as losses

    @contextlib.contextmanager
    def open(self, out: str | os.PathLike[str]) -> Iterator[Self]:
        """Start the run, or take it up from its checkpoint. A larger budget extends it."""
        budget = self.settings.budget
        may_differ = {*INCIDENTAL, "minutes"} - {budget}
        # Earlier releases guessed these. Where one matters, the check of behaviour shows it.
        may_differ |= {"scores", "policy", "value", "outcomes", "noisy"}
        label = f"Training on {self.settings.game}"
        with (
            claim(out, self.manifest, budget, may_differ) as self.folder,
            progress_bar(label, 1, self.monitoring.progress) as self._show_progress,
        ):
            self._start_or_resume()
            self._log = ScalarLog(self.folder, first_step=self._step + 1)
            self._clock = self._saved_at = time.monotonic()
            self._recorded_progress = self.progress
            yield self

    def _start_or_resume(self) -> None:
        folder, parameters = self.folder, dict(self.network.module.named_parameters())
        if stored := checkpoint.read(folder, list(parameters)):
            check_same_behaviour(folder, stored.behaviour, self.behaviour)
            checkpoint.restore(folder, stored, self.parts)
            self.counters.update(stored.counters)
            self.seconds, self.rows = stored.seconds, stored.curve
            for step, files in kept_files(folder).items():
                for file in files if step > self._step else ():  # An interruption undid its round.
                    file.unlink()
        elif any(folder.glob("model.*")) or any(folder.glob("weights.*")):
            raise InputError(f"{folder} has weights but no checkpoint. Choose a new folder.")
        else:
            self._write_checkpoint()
            checkpoint.read(folder)  # If it cannot be read, say so before any work is done.

    def count(self, name: str) -> Any:
        return self.seconds / 60 if name == "minutes" else self.counters[name]

    @property
    def _step(self) -> int:
        return self.counters[self.settings.axis]

    @property
    def progress(self) -> float:
        """From 0 at the start to 1 at the end of the budget."""
        budget = self.settings.budget
        return float(self.count(budget) / getattr(self.settings, budget))

    def count_round(self, **added: int) -> None:
        """Add a round to the counters, and its time to the clock."""
        now = time.monotonic()
        self.counters.update(added, rounds=1)
        if self.counters["rounds"] > self.warm_up_rounds:
            self.seconds += now - self._clock
        self._clock = now

    def record_round(self, scalars: Mapping[str, float]) -> bool:
        """Log, and then measure, keep and save whatever is due. Return whether it has saved."""
        before, after = self._recorded_progress, min(self.progress, 1)
        self._recorded_progress = after
        self.scalars.update(scalars)
        others = self.counters.keys() - {"rounds", self.settings.axis}
        self._log.add(self._step, {name: self.counters[name] for name in others} | dict(scalars))

        def is_due(times: int) -> bool:
            """Of this many times, evenly through the budget. The margin allows for rounding."""
            return int(times * before + 1e-9) < int(times * after + 1e-9)

        if is_measured := is_due(self.curve.points):
            counters = {name: self.count(name) for name in self.curve.counters}
            self.rows.append(counters | self.scalars | self.curve.measure(self.count("rounds")))
            self._log.add(self._step, self._latest_measure())
        if is_kept := is_due(max(1, self.monitoring.keep)):
            self.network.keep(self._kept_path())
        is_overdue = time.monotonic() - self._saved_at >= self.settings.checkpoint_seconds
        if is_saved := is_measured or is_kept or is_overdue:
            self._save()
        drawn = self.curve.drawn
        measure = f", {drawn} {self.rows[-1][drawn]:.4g}" if self.rows else ""
        self._show_progress(after, f"{self._step:,} {self.settings.axis}{measure}")
        self._call_back()
        return is_saved

    def _latest_measure(self) -> Numbers:
        names = [self.curve.drawn + end for end in ("", "_low", "_high")]
        return {name: self.rows[-1][name] for name in names} if self.rows else {}

    def _call_back(self) -> None:
        if (callback := self.monitoring.callback) is None:
            return
        counters = {**self.counters, "minutes": self.count("minutes")}
        try:
            callback(counters | self.scalars | self._latest_measure())
        except BaseException:
            self._save()  # A user may raise to stop early, and the round is whole.
            raise

    def _save(self) -> None:
        write_manifest(self.folder, self.manifest)
        self._write_results()
        self._write_checkpoint()
        self._saved_at = time.monotonic()

    def _write_results(self) -> None:
        self.network.save(self.folder)
        if self.rows:
            self.curve.write(self.folder, self.rows, across=self.settings.budget)

    def _write_checkpoint(self) -> None:
        states = {name: part.state_dict() for name, part in self.parts.items()}
        counters = dict(self.counters)
        checkpoint.write(
            self.folder,
            checkpoint.Checkpoint(states, counters, self.seconds, self.rows, self.behaviour),
        )

    def _kept_path(self) -> Path:
        path = kept_path(self.folder, self._step)
        path.parent.mkdir(exist_ok=True)
        return path

    def finish(self) -> Path:
        """The file that plays."""
        self._write_results()
        if self._step not in kept_files(self.folder):
            self.network.keep(self._kept_path())
        path = self.network.finish(self.folder, self._kept_path())
        write_manifest(self.folder, self.manifest._replace(is_finished=True))
        if (kept := len(kept_files(self.folder))) < self.monitoring.keep:
            warnings.warn(
                f"{self.folder} has {kept} sets of weights, and not {self.monitoring.keep}: at "
                f"most one is kept after each of its {self.count('rounds')} rounds.",
                stacklevel=2,
            )
        return path
