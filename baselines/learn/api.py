"""The trainers' public faces. They check their arguments, and only then import torch."""

import dataclasses
import os
from concurrent.futures import Executor
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from baselines.learn.dataset import read_examples
from baselines.learn.settings import MODULE_DEFAULTS, ZeroSettings, check_minutes
from baselines.ratings.rating import rate
from baselines.ratings.rating_result import Rating
from uttt_env.agents.specs import AgentLike, make_player
from uttt_env.errors import InputError, check_choice, check_integer, check_seed, require
from uttt_env.games.description import find_game
from uttt_env.threads import Workers

if TYPE_CHECKING:
    from baselines.learn.students import Student

_IMITATION_SETTINGS = ("init", "batch_size", "learning_rate", "weight_decay", "value_weight")


def _settings_for(model: Any, **given: Any) -> ZeroSettings:
    for name in given:
        check_choice("setting", name, [field.name for field in dataclasses.fields(ZeroSettings)])
    if model is not None and given["hidden"] != ZeroSettings.hidden:
        raise InputError("hidden sizes the built-in network. It cannot go with a model.")
    return ZeroSettings(**{name: value for name, value in given.items() if value is not None})


def _make_student(
    settings: ZeroSettings, model: Any, layout: str | None, scores: str | None
) -> "Student":
    require("torch", "train")
    from baselines.learn.module_student import module_student
    from baselines.learn.students import IntegerStudent

    if model is None:
        return IntegerStudent(settings)
    return module_student(settings, model, layout, scores)


def train_zero(
    game: str,
    out: str | os.PathLike[str],
    *,
    minutes: float = ZeroSettings.minutes,
    seed: int = 0,
    hidden: int = ZeroSettings.hidden,
    simulations: int | None = None,
    reuse: float | None = None,
    learning_rate: float = ZeroSettings.learning_rate,
    init: str | os.PathLike[str] | None = None,
    workers: int | None = None,
    executor: Executor | None = None,
    progress: bool = True,
    model: Any = None,
    device: str | None = None,
    layout: str | None = None,
    scores: str | None = None,
    **settings: Any,
) -> Path:
    """Learn by self-play. The same call resumes from the last checkpoint in `out`.

    It returns the file that plays without torch: the built-in network's weights, for
    `zero:1000,weights=PATH`; or a module's ONNX export, for `puct:200,model=onnx:PATH`.

    model: a torch module that gives `(logits, values)`, which is trained in place; or "mlp",
        "resnet" or "py:file.py:Net"; by default, the built-in integer network
    device: where to train, such as "cuda"; by default a GPU if there is one
    layout, scores: of the module, as `make_agent` takes them
    settings: `ZeroSettings` documents the other arguments, and has more
    """
    if model is not None:
        simulations = MODULE_DEFAULTS["simulations"] if simulations is None else simulations
        reuse = MODULE_DEFAULTS["reuse"] if reuse is None else reuse
    checked = _settings_for(
        model,
        game=game,
        minutes=minutes,
        seed=seed,
        hidden=hidden,
        simulations=simulations,
        reuse=reuse,
        learning_rate=learning_rate,
        init=init,
        **settings,
    )
    student = _make_student(checked, model, layout, scores)
    from baselines.learn import zero

    with student.training_on(device), Workers(workers, executor) as pool:
        return zero.train(checked, student, out, pool, progress)


def make_network(name: str, game: str = "uttt", *, seed: int = 0, **sizes: int) -> Any:
    """A ready-made torch module with fresh weights, for `train_zero(model=...)`.

    name: "mlp", which takes `width=256`; or "resnet", which takes `channels=32` and `blocks=2`
    """
    require("torch", "train")
    from baselines.learn import module_student

    return module_student.ready_made(name, game, check_seed(seed), sizes)


@dataclass(frozen=True, repr=False)
class Imitation:
    """The outcome of `train_imitate`."""

    weights: Path  # the file that plays: the built-in network's weights, or a module's ONNX export
    agreement: float  # with the teacher's first choice, in held-out positions that offer a choice
    agreement_interval: tuple[float, float]
    rating: Rating  # of the policy alone

    def __repr__(self) -> str:
        low, high = self.agreement_interval
        return (
            f"Agreement on held-out games: {self.agreement:.1%} ({low:.1%} to {high:.1%})\n"
            f"The policy alone: {str(self.rating).splitlines()[0]}\nWeights: {self.weights}"
        )


def train_imitate(
    data: str | os.PathLike[str],
    out: str | os.PathLike[str],
    *,
    epochs: int = 20,
    hidden: int = ZeroSettings.hidden,
    seed: int = 0,
    progress: bool = True,
    model: Any = None,
    device: str | None = None,
    layout: str | None = None,
    scores: str | None = None,
    **settings: Any,
) -> Imitation:
    """Fit a network to a data set from `make_dataset`, holding out every tenth game.

    The same call resumes after the last whole epoch. `model`, `device`, `layout` and `scores` are
    as in `train_zero`. Of `ZeroSettings` it takes `init`, `batch_size`, `learning_rate`,
    `weight_decay` and `value_weight`.
    """
    epochs = check_integer("epochs", epochs, 1, 100_000)
    for name in settings:
        check_choice("setting", name, _IMITATION_SETTINGS)
    checked = _settings_for(model, hidden=hidden, seed=seed, **settings)
    require("torch", "train")
    from baselines.learn import imitate

    examples = read_examples(data)
    checked = dataclasses.replace(checked, game=examples.game.name)
    student = _make_student(checked, model, layout, scores)
    with student.training_on(device):
        path, last = imitate.fit(examples, checked, student, epochs, out, progress)
        rating = rate(student.policy_agent(), game=checked.game, seed=seed, progress=progress)
    return Imitation(
        path, last["agreement"], (last["agreement_low"], last["agreement_high"]), rating
    )


def train_ppo(
    game: str,
    out: str | os.PathLike[str],
    *,
    opponent: AgentLike = "random",
    minutes: float = 10.0,
    seed: int = 0,
    progress: bool = True,
) -> Path:
    """Train MaskablePPO against an opponent, and return the model file for `sb3:PATH`."""
    checked = find_game(game).name, make_player(opponent, game), check_minutes(minutes)
    seed = check_integer("seed", seed, 0, 2**32 - 1)
    require("sb3_contrib", "sb3")
    from baselines.learn import ppo

    return ppo.train(*checked, seed, out, progress)
