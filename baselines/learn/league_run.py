"""The bookkeeping of `uttt train league`: its clock, its snapshots and its files."""

import copy
import time
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from baselines.learn.league_network import for_play
from baselines.learn.league_settings import LeagueSettings
from baselines.models.export import export_onnx, export_torch
from baselines.models.snapshot import snapshot
from uttt_env import League
from uttt_env.errors import InputError
from uttt_env.files import check_format, replacing
from uttt_env.games.description import find_game

FORMAT, VERSION = "uttt-env league checkpoint", 1
_CHECKPOINT_SECONDS = 15


class Run:
    """All that a checkpoint holds. Games under way are not in it: they start afresh."""

    def __init__(
        self,
        folder: Path,
        settings: LeagueSettings,
        network: nn.Module,
        optimiser: torch.optim.Optimizer,
        ladder: League,
        snapshots: League,
    ) -> None:
        self._folder, self._checkpoint = folder, folder / "checkpoint.pt"
        self._settings, self._network, self._optimiser = settings, network, optimiser
        self._ladder, self._snapshots = ladder, snapshots
        self._snapshot_weights: dict[str, dict[str, Tensor]] = {}  # by name, the oldest first
        self.updates = self.steps = 0
        self._seconds = self._saved_at = 0.0
        self._clock: float | None = None  # It starts after the first update, which compiles.

    @property
    def progress(self) -> float:
        """From 0 at the start to 1 at the end."""
        if self._settings.steps is not None:
            return self.steps / self._settings.steps
        return self._seconds / (60 * self._settings.minutes)

    def count_update(self, steps: int) -> None:
        now = time.monotonic()
        if self._clock is not None:
            self._seconds += now - self._clock
        self._clock, self.updates, self.steps = now, self.updates + 1, self.steps + steps

    def summary(self) -> str:
        rung = self._ladder.weights.argmax()
        score, name = self._ladder.scores[rung], self._ladder.names[rung]
        return f"{self.steps:,} steps, {score:.2f} against {name}"

    def add_snapshot(self) -> None:
        self._add_snapshot(f"snapshot at {self.steps}", self._network)

    def _add_snapshot(self, name: str, network: nn.Module) -> None:
        self._snapshots.add(snapshot(for_play(network), name=name, sample=True, scores="logits"))
        weights = self._snapshot_weights | {name: copy.deepcopy(network.state_dict())}
        self._snapshot_weights = {
            key: weights[key] for key in weights if key in self._snapshots.names
        }

    def save_if_due(self) -> None:
        if self.progress < 1 and self._seconds - self._saved_at < _CHECKPOINT_SECONDS:
            return
        state = {
            "format": FORMAT,
            "version": VERSION,
            "updates": self.updates,
            "steps": self.steps,
            "seconds": self._seconds,
            "network": self._network.state_dict(),
            "optimiser": self._optimiser.state_dict(),
            "snapshot_weights": self._snapshot_weights,
            "ladder": self._ladder.state_dict(),
            "snapshots": self._snapshots.state_dict(),
        }
        with replacing(self._checkpoint) as file:
            torch.save(state, file)
        self._saved_at = self._seconds

    def resume(self) -> None:
        """Take up the folder's checkpoint, if it has one."""
        if not self._checkpoint.exists():
            if (self._folder / "model.onnx").exists():
                raise InputError(
                    f"{self._folder} has a model but no checkpoint. Choose a new folder."
                )
            return
        try:
            # With `weights_only`, loading runs no code from the file.
            state = torch.load(self._checkpoint, map_location="cpu", weights_only=True)
            check_format(self._checkpoint, state, FORMAT, VERSION)
            self._restore(state)
        except InputError:
            raise
        except Exception as error:
            cause = f"{type(error).__name__}: {str(error).partition('. ')[0]}"
            raise InputError(f"{self._checkpoint} is damaged ({cause}).") from error

    def _restore(self, state: dict[str, Any]) -> None:
        for name, weights in state["snapshot_weights"].items():
            self._network.load_state_dict(weights)
            self._add_snapshot(name, self._network)
        self._network.load_state_dict(state["network"])
        self._optimiser.load_state_dict(state["optimiser"])
        self._ladder.load_state_dict(state["ladder"])
        self._snapshots.load_state_dict(state["snapshots"])
        self.updates, self.steps = int(state["updates"]), int(state["steps"])
        self._seconds = self._saved_at = float(state["seconds"])

    def export(self) -> Path:
        """Write the trained network, and return its ONNX file."""
        player = for_play(self._network)
        example = [torch.zeros(1, *find_game(self._settings.game).observation_shape)]
        export_torch(player, example, self._folder / "model.pt2")
        export_onnx(player, example, self._folder / "model.onnx")
        return self._folder / "model.onnx"
