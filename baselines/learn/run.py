"""What all trainers share: the folder, the budget, checkpoints, the curve and TensorBoard."""

import contextlib
import os
import time
import warnings
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from baselines.learn import checkpoint_file
from baselines.learn.behaviour import Behaviour, check_same_behaviour
from baselines.learn.run_folder import (
    Scalars,
    claim,
    kept_files,
    kept_path,
    tensorboard,
    write_curve,
    write_manifest,
)
from baselines.learn.settings import Watching
from baselines.progress import progress_bar
from uttt_env.errors import InputError

Numbers = dict[str, float]


class Part(Protocol):
    """Something that a checkpoint holds, such as a network or an optimiser."""

    def state_dict(self) -> Any: ...
    def load_state_dict(self, state: Any, /) -> object: ...


class Player(Protocol):
    """What is being trained, as the files that a user gets."""

    def save(self, folder: Path) -> None:
        """Write its latest weights."""

    def keep(self, stem: Path) -> None:
        """Write it as it is now, to files of this name with its own endings."""

    def finish(self, folder: Path, kept: Path) -> Path:
        """The file that plays. It must also be kept, under the name `kept`."""

    def check_resumed(self, folder: Path) -> None:
        """Refuse a run that is known not to be its own, though the checkpoint cannot tell."""


class Curve(NamedTuple):
    """The learning curve. It has a row each time that the player is measured."""

    title: str
    counters: tuple[str, ...]  # its first columns
    measure: Callable[["Run"], Numbers]  # gives the other columns
    drawn: str  # the column to draw; `drawn_low` and `drawn_high` are its interval
    points: int  # how many rows, evenly through the budget


@dataclass(frozen=True, kw_only=True)
class Plan:
    settings: Mapping[str, Any]  # The folder records them, and refuses others.
    budget: str  # the setting that ends the run, and its counter: minutes, games, steps or epochs
    axis: str  # the counter that names kept weights, and that TensorBoard plots against
    parts: Mapping[str, Part]
    player: Player
    curve: Curve
    watching: Watching
    label: str
    behaviour: Behaviour | None = None  # of a user's module and loss
    checkpoint_seconds: float = 15.0
    warm_up_rounds: int = 1  # They compile, so the clock starts after them.


@contextlib.contextmanager
def open_run(plan: Plan, out: str | os.PathLike[str]) -> Iterator["Run"]:
    """Start a run, or take it up from its checkpoint. A larger budget extends it."""
    with claim(out, plan.settings, may_grow=plan.budget) as folder:
        run = Run(plan, folder)
        write_manifest(folder, plan.settings, is_finished=False)
        with (
            tensorboard(folder, first_step=run.count(plan.axis) + 1) as run.log,
            progress_bar(plan.label, 1, plan.watching.progress) as run.show_progress,
        ):
            yield run


class Run:
    """A trainer loops `while run.progress < 1`, calls `end_round` each time, and then `finish`."""

    log: Scalars
    show_progress: Callable[[float, str], None]

    def __init__(self, plan: Plan, folder: Path) -> None:
        self.plan, self.folder = plan, folder
        self.counters: Counter[str] = Counter()  # "rounds", and those that the trainer adds to
        self.seconds = 0.0
        self.curve: list[Numbers] = []
        self.scalars: Numbers = {}  # the latest, such as losses
        if stored := checkpoint_file.read(folder):
            self._resume(stored)
        elif any(folder.glob("model.*")) or any(folder.glob("weights.*")):
            raise InputError(f"{folder} has weights but no checkpoint. Choose a new folder.")
        else:
            self._write_checkpoint()
            checkpoint_file.read(folder)  # If it cannot be read, say so before any work is done.
        self._clock, self._saved_at = time.monotonic(), self.seconds

    def _resume(self, stored: checkpoint_file.Checkpoint) -> None:
        check_same_behaviour(self.folder, stored.behaviour, self.plan.behaviour)
        checkpoint_file.restore(self.folder, stored, self.plan.parts)
        if stored.behaviour is None and self.plan.behaviour is not None:
            self.plan.player.check_resumed(self.folder)
        self.counters.update(stored.counters)
        self.seconds, self.curve = stored.seconds, stored.curve
        for count, files in kept_files(self.folder).items():
            if count > self.count(self.plan.axis):  # An interruption undid that round.
                for file in files:
                    file.unlink()

    def count(self, name: str) -> Any:
        return self.seconds / 60 if name == "minutes" else self.counters[name]

    @property
    def progress(self) -> float:
        """From 0 at the start to 1 at the end of the budget."""
        return self.count(self.plan.budget) / self.plan.settings[self.plan.budget]

    def end_round(self, scalars: Mapping[str, float], **added: int) -> bool:
        """Add to the counters, and then log, measure, keep and save whatever is due.

        Return whether it has written a checkpoint.
        """
        plan, before, now = self.plan, self.progress, time.monotonic()
        self.counters.update(added, rounds=1)
        if self.counters["rounds"] > plan.warm_up_rounds:
            self.seconds += now - self._clock
        self._clock = now
        self.scalars.update(scalars)
        others = {name: self.counters[name] for name in added if name != plan.axis}
        self.log(self.count(plan.axis), others | dict(scalars))

        def is_due(times: int) -> bool:
            """Of this many times, evenly through the budget. The margin allows for rounding."""
            return int(times * before + 1e-9) < int(times * min(self.progress, 1) + 1e-9)

        if is_measured := is_due(plan.curve.points):
            self._add_to_curve()
        if is_kept := is_due(plan.watching.keep):
            began = time.monotonic()
            plan.player.keep(self._kept_path())
            self._clock += time.monotonic() - began  # How many are kept must not change the run.
        is_overdue = self.seconds - self._saved_at >= plan.checkpoint_seconds
        if is_saved := is_measured or is_kept or is_overdue:
            self.save()
        self.show_progress(min(self.progress, 1), self._summary())
        self._call_back()
        return is_saved

    def _add_to_curve(self) -> None:
        curve = self.plan.curve
        row = {name: self.count(name) for name in curve.counters} | curve.measure(self)
        if "ladder" in row and {each.setdefault("ladder", 1) for each in self.curve} - {
            row["ladder"]
        }:
            warnings.warn(
                f"The curve in {self.folder} began on an earlier ladder, whose ratings are on "
                "another scale. The column ladder of curve.csv says which each is from.",
                stacklevel=2,
            )
        self.curve.append(row)
        self.log(self.count(self.plan.axis), self._latest_measure())

    def _latest_measure(self) -> Numbers:
        names = [self.plan.curve.drawn + suffix for suffix in ("", "_low", "_high")]
        return {name: self.curve[-1][name] for name in names} if self.curve else {}

    def _summary(self) -> str:
        axis, drawn = self.plan.axis, self.plan.curve.drawn
        measure = f", {drawn} {self.curve[-1][drawn]:.4g}" if self.curve else ""
        return f"{self.count(axis):,} {axis}{measure}"

    def _call_back(self) -> None:
        if (callback := self.plan.watching.callback) is None:
            return
        counters = {**self.counters, "minutes": self.count("minutes")}
        try:
            callback(counters | self.scalars | self._latest_measure())
        except BaseException:
            self.save()  # A user may raise to stop early, and the round is whole.
            raise

    def save(self) -> None:
        self.plan.player.save(self.folder)
        if self.curve:
            curve = self.plan.curve
            write_curve(self.folder, self.curve, self.plan.budget, curve.drawn, curve.title)
        self._write_checkpoint()
        self._saved_at = self.seconds

    def _write_checkpoint(self) -> None:
        states = {name: part.state_dict() for name, part in self.plan.parts.items()}
        stored = checkpoint_file.Checkpoint(
            states, dict(self.counters), self.seconds, self.curve, self.plan.behaviour
        )
        checkpoint_file.write(self.folder, stored)

    def _kept_path(self) -> Path:
        path = kept_path(self.folder, self.count(self.plan.axis))
        path.parent.mkdir(exist_ok=True)
        return path

    def finish(self) -> Path:
        """The file that plays."""
        plan = self.plan
        plan.player.save(self.folder)
        path = plan.player.finish(self.folder, self._kept_path())
        write_manifest(self.folder, plan.settings, is_finished=True)
        if (kept := len(kept_files(self.folder))) < plan.watching.keep:
            warnings.warn(
                f"{self.folder} has {kept} sets of weights, and not {plan.watching.keep}: at most "
                f"one is kept after each of its {self.count('rounds')} rounds.",
                stacklevel=2,
            )
        return path
