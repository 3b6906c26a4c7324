"""The settings that every trainer has, and how a call's arguments become its settings."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, Self

from baselines.storage.folder import recorded_defaults
from uttt_env.agents.options import ModelOptions
from uttt_env.files import check_folder
from uttt_env.games.description import find_game
from uttt_env.settings import Settings, setting

Callback = Callable[[dict[str, float]], object]
# These do not change what is learned, so a run may resume with other values.
INCIDENTAL = ("ratings", "checkpoint_seconds", "compile")


@dataclass(frozen=True, kw_only=True)
class Monitoring(Settings):
    """Where a run is kept, and how a user follows it."""

    out: Any = setting(None, "The run's folder.")
    progress: Any = setting(True, "Whether to show a progress bar.")
    keep: int = setting(1, "How many evenly spaced checkpoints to keep.", (0, 1000))
    callback: Callback | None = setting(None, "It gets the counters and losses after each round.")

    def __post_init__(self) -> None:
        super().__post_init__()
        vars(self)["out"] = check_folder(self.out)


@dataclass(frozen=True, kw_only=True)
class RunSettings(Settings):
    command: ClassVar[str]  # what `run.json` calls the trainer
    axis: ClassVar[str]  # the counter that names kept weights, and the setting that limits it

    game: str = setting("uttt", "The game to learn.")
    seed: int = setting(
        0, "Fixes the games, and the first weights of a network that is made here.", (0, 2**64 - 1)
    )
    precision: Literal["float32", "bfloat16"] | None = setting(
        None,
        "The arithmetic of a module: float32, or bfloat16, which is the default on a GPU that has "
        "it. Weights stay float32, and so does a module whose outputs go wrong in bfloat16.",
    )
    compile: bool = setting(False, "Whether to run a module through torch.compile.")
    checkpoint_seconds: float = setting(15.0, "How often a checkpoint is written.", (0, 86_400))

    def __post_init__(self) -> None:
        super().__post_init__()
        find_game(self.game)

    @classmethod
    def of_run(
        cls,
        out: str | os.PathLike[str],
        stated: Mapping[str, Any],
        defaults: Mapping[str, Any] | None = None,
    ) -> Self:
        """What the user states; or else the default that the run began with; or else today's."""
        recorded = recorded_defaults(out, cls.command)
        kept = {name: recorded[name] for name in cls.__dataclass_fields__ if name in recorded}
        return cls(**{**(defaults or {}), **kept, **stated})

    @property
    def budget(self) -> str:
        """The setting that ends the run."""
        return "minutes" if getattr(self, self.axis) is None else self.axis


@dataclass(frozen=True, kw_only=True)
class TimedSettings(RunSettings):
    minutes: float = setting(
        10.0, "Wall-clock time over all resumptions, after warming up.", (0.001, 1_000_000)
    )
    ratings: int = setting(
        8, "How many times the policy alone is measured, evenly through the run.", (0, 1000)
    )


def take_model_options(arguments: dict[str, Any]) -> ModelOptions:
    """The options that say how to read a module, which are removed from `arguments`."""
    names = ModelOptions.__dataclass_fields__
    return ModelOptions.of({name: arguments.pop(name, None) for name in names})
