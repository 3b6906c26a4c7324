"""One training run: its folder, its budget, and what is due after each round."""

import contextlib
import dataclasses
import time
import warnings
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, Generic, TypeVar

from baselines.learn.networks.behaviour import Behaviour, check_same_behaviour
from baselines.learn.networks.trainable import SavedNetwork
from baselines.learn.runs import checkpoint
from baselines.learn.runs.checkpoint import Checkpoint, kept_files, kept_path
from baselines.learn.runs.curve import Curve, Numbers, ScalarLog
from baselines.learn.runs.settings import INCIDENTAL, Monitoring, RunSettings
from baselines.progress import progress_bar
from baselines.storage.folder import Manifest, claim, write_manifest
from uttt_env.errors import InputError

S = TypeVar("S", bound=RunSettings, covariant=True)


class Run(Generic[S]):
    """Inside `open`, a trainer loops over `rounds`. In each it calls `count_round` and
    `record_round`, and at the end `finish`."""

    def __init__(self, settings: S, stated: Mapping[str, Any], monitoring: Monitoring) -> None:
        """`stated` are the settings that the user has given."""
        self.settings, self.monitoring = settings, monitoring
        self.folder: Path = monitoring.out
        self._values = {f.name: getattr(settings, f.name) for f in dataclasses.fields(settings)}
        self._defaulted = [name for name in self._values if name not in stated]
        self.counters: Counter[str] = Counter()  # "rounds", and the trainer's own
        self.rows: list[Numbers] = []  # of the curve
        self._scalars: Numbers = {}  # the latest, such as losses
        self._seconds = 0.0

    @contextlib.contextmanager
    def open(
        self,
        network: SavedNetwork,
        parts: Mapping[str, Any],
        curve: Curve,
        identity: Mapping[str, Any],
        behaviour: Behaviour | None = None,
    ) -> Iterator[None]:
        """Start the run, or take it up from its checkpoint. A larger budget extends it.

        parts: what a checkpoint holds, each with `state_dict` and `load_state_dict`
        identity: tells apart what no setting names, such as a module
        behaviour: of a user's module and loss
        """
        self._network, self._parts, self._curve, self._behaviour = network, parts, curve, behaviour
        recorded = {"command": self.settings.command, **self._values, **identity}
        self._manifest = Manifest(recorded, self._defaulted, is_finished=False)
        budget = self.settings.budget
        may_differ = {*INCIDENTAL, "minutes"} - {budget}
        # Earlier releases guessed these. Where one matters, the check of behaviour shows it.
        may_differ |= {"scores", "policy", "value", "outcomes", "noisy"}
        label = f"Training on {self.settings.game}"
        with (
            claim(self.folder, self._manifest, budget, may_differ),
            progress_bar(label, 1, self.monitoring.progress) as self._show_progress,
        ):
            self._start_or_resume()
            self._log = ScalarLog(self.folder, first_step=self._step + 1)
            yield

    def _start_or_resume(self) -> None:
        folder, parameters = self.folder, dict(self._network.module.named_parameters())
        if stored := checkpoint.read(folder, list(parameters)):
            check_same_behaviour(folder, stored.behaviour, self._behaviour)
            with checkpoint.naming_damage(folder):
                for name, part in self._parts.items():
                    part.load_state_dict(stored.parts[name])
            self.counters.update(stored.counters)
            self._seconds, self.rows = stored.seconds, stored.curve
            for step, files in kept_files(folder).items():
                if step > self._step:  # An interruption undid its round.
                    for file in files:
                        file.unlink()
        elif any(folder.glob("model.*")) or any(folder.glob("weights.*")):
            raise InputError(f"{folder} has weights but no checkpoint. Choose a new folder.")
        else:
            self._write_checkpoint()
            checkpoint.read(folder)  # If it cannot be read, say so before any work is done.

    @property
    def _step(self) -> int:
        return self.counters[self.settings.axis]

    def _counts(self) -> Numbers:
        return {"minutes": self._seconds / 60, **self.counters}

    @property
    def progress(self) -> float:
        """From 0 at the start to 1 at the end of the budget."""
        budget = self.settings.budget
        return float(self._counts().get(budget, 0) / getattr(self.settings, budget))

    def rounds(self, warm_up: int = 1) -> Iterator[float]:
        """The progress before each round, until the budget is spent. Only this loop is timed.

        warm_up: the run's first rounds, which compile, and are not timed either
        """
        self._warm_up = warm_up
        self._clock = self._saved_at = time.monotonic()
        while self.progress < 1:
            self._progress_before = self.progress
            yield self.progress

    def count_round(self, **added: int) -> None:
        """Add a round to the counters, and its time to the clock."""
        now = time.monotonic()
        self.counters.update(added, rounds=1)
        if self.counters["rounds"] > self._warm_up:
            self._seconds += now - self._clock
        self._clock = now

    def record_round(self, scalars: Numbers) -> bool:
        """Log, and then measure, keep and save whatever is due. Return whether it has saved."""
        curve, axis = self._curve, self.settings.axis
        before, after = self._progress_before, min(self.progress, 1)
        self._scalars.update(scalars)
        others = self.counters.keys() - {"rounds", axis}
        self._log.add(self._step, {name: self.counters[name] for name in others} | scalars)

        def is_due(times: int) -> bool:
            """Of this many times, evenly through the budget. The margin allows for rounding."""
            return int(times * before + 1e-9) < int(times * after + 1e-9)

        if is_measured := is_due(curve.points):
            counts = {name: self._counts()[name] for name in curve.counters}
            self.rows.append(counts | self._scalars | curve.measure(self.counters["rounds"]))
            self._log.add(self._step, curve.measured_in(self.rows[-1]))
        if is_kept := is_due(max(1, self.monitoring.keep)):
            self._keep()
        is_overdue = time.monotonic() - self._saved_at >= self.settings.checkpoint_seconds
        if is_saved := is_measured or is_kept or is_overdue:
            self._save()
        measured = curve.measured_in(self.rows[-1]) if self.rows else {}
        note = f", {curve.drawn} {measured[curve.drawn]:.4g}" if measured else ""
        self._show_progress(after, f"{self._step:,} {axis}{note}")
        try:
            if self.monitoring.callback is not None:
                self.monitoring.callback(self._counts() | self._scalars | measured)
        except BaseException:
            self._save()  # A user may raise to stop early, and the round is whole.
            raise
        return is_saved

    def _keep(self) -> None:
        path = kept_path(self.folder, self._step)
        path.parent.mkdir(exist_ok=True)
        self._network.keep(path)

    def _save(self) -> None:
        write_manifest(self.folder, self._manifest)
        self._write_results()
        self._write_checkpoint()
        self._saved_at = time.monotonic()

    def _write_results(self) -> None:
        self._network.write_weights(self.folder / self._network.weights_file)
        if self.rows:
            self._curve.write(self.folder, self.rows, across=self.settings.budget)

    def _write_checkpoint(self) -> None:
        states = {name: part.state_dict() for name, part in self._parts.items()}
        content = Checkpoint(states, dict(self.counters), self._seconds, self.rows, self._behaviour)
        checkpoint.write(self.folder, content)

    def finish(self) -> Path:
        """The file that plays."""
        self._write_results()
        if self._step not in kept_files(self.folder):
            self._keep()
        path = self._network.finish(self.folder, kept_path(self.folder, self._step))
        write_manifest(self.folder, self._manifest._replace(is_finished=True))
        if (kept := len(kept_files(self.folder))) < self.monitoring.keep:
            warnings.warn(
                f"{self.folder} has {kept} sets of weights, and not {self.monitoring.keep}: at "
                f"most one is kept after each of its {self.counters['rounds']} rounds.",
                stacklevel=2,
            )
        return path
