"""The trainers' public faces. They check their arguments, and only then import torch."""

import contextlib
import dataclasses
import os
from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from baselines.games import endings_of, profile_of
from baselines.learn.dataset import read_examples
from baselines.learn.league_settings import LeagueSettings
from baselines.learn.run_folder import MANIFEST, read_settings
from baselines.learn.settings import (
    GUMBEL,
    MODULE_DEFAULTS,
    PUCT,
    PUCT_SIMULATIONS,
    RATE_AFTER_INIT,
    Watching,
    ZeroSettings,
    check_function,
    check_minutes,
)
from baselines.network.inputs import check_network
from baselines.ratings.rating import rate
from baselines.ratings.rating_result import Rating
from uttt_env.agents.contract import Stated
from uttt_env.agents.specs import AgentLike, make_player
from uttt_env.errors import InputError, check_choice, check_integer, check_seed, require
from uttt_env.games.description import find_game
from uttt_env.threads import Workers

if TYPE_CHECKING:
    from baselines.learn.learner import Learner

Callback = Callable[[dict[str, float]], object]
_IMITATION_SETTINGS = (
    "init",
    "rich",
    "batch_size",
    "learning_rate",
    "soap",
    "weight_decay",
    "value_weight",
)
_BUILT_IN_SETTINGS = ("rich", "margin_weight", "solved_cells")
_OF_THE_OPTIMISER = ("soap", "learning_rate")
_FEWEST_CELLS_FOR_MARGINS = 8
_DEFAULTS_VERSION = {"defaults": 2}  # recorded in a run's folder


def _take_stated(settings: dict[str, Any], layout: str | None, scores: str | None) -> Stated:
    """The options of a module's contract, which are removed from `settings`."""
    heads = {name: settings.pop(name, None) for name in ("policy", "value", "value_range")}
    return Stated(scores, layout, **heads).checked()


def _settings_for(model: Any, **given: Any) -> ZeroSettings:
    for name in given:
        check_choice("setting", name, [field.name for field in dataclasses.fields(ZeroSettings)])
    if model is not None and given["hidden"] != ZeroSettings.hidden:
        raise InputError("hidden sizes the built-in network. It cannot go with a model.")
    for name in _BUILT_IN_SETTINGS:
        if model is not None and given.get(name):
            raise InputError(f"{name} is for the built-in network. It cannot go with a model.")
    return ZeroSettings(**{name: value for name, value in given.items() if value is not None})


def _check_built_in(settings: ZeroSettings) -> None:
    game = find_game(settings.game)
    check_network(game)
    if settings.solved_cells:
        check_integer("solved_cells", settings.solved_cells, 0, endings_of(game).quick_cells)
    if settings.margin_weight and not endings_of(game).has_margins:
        raise InputError(f"margin_weight is for games that are won by a margin, not {game.name}.")
    if settings.margin_weight and settings.solved_cells < _FEWEST_CELLS_FOR_MARGINS:
        raise InputError(
            f"margin_weight needs solved_cells of {_FEWEST_CELLS_FOR_MARGINS} or more, such as 11. "
            "A search that sees the end of the game plays only for the result. With fewer, also "
            "set margin_weight=0."
        )


@contextlib.contextmanager
def _learner(
    settings: ZeroSettings,
    model: Any,
    stated: Stated,
    device: str | None,
    loss: Any,
    optimizer: Any,
) -> Iterator["Learner"]:
    check_function("loss", loss)
    check_function("optimizer", optimizer)
    if optimizer and {"learning_rate", "weight_decay"} & settings._changed().keys():
        raise InputError("With optimizer=, give the learning rate and weight decay to that.")
    if optimizer and settings.soap:
        raise InputError("soap chooses the optimiser. It cannot go with optimizer=.")
    if model is None:
        _check_built_in(settings)
    require("torch", "train")
    from baselines.learn.learner import Learner
    from baselines.learn.module_student import module_student
    from baselines.learn.students import IntegerStudent, Student

    student: Student
    if model is None:
        student = IntegerStudent(settings)
    else:
        student = module_student(model, settings.game, settings.seed, stated, settings.init)
    with student.training_on(device):
        yield Learner(student, settings, loss, optimizer)


def _defaults(
    game: str, out: str | os.PathLike[str], model: Any, search: str, init: Any, optimizer: Any
) -> tuple[dict[str, Any], bool]:
    """The defaults that depend on other arguments, and whether they are today's.

    A run that version 0.2 began keeps those of its time, so that the same call still resumes it.
    """
    folder = Path(out).expanduser()
    if (folder / MANIFEST).exists() and _DEFAULTS_VERSION.keys().isdisjoint(read_settings(folder)):
        return ({} if model is None else {"simulations": 16, "reuse": 4.0}), False
    defaults = {} if model is None else dict(MODULE_DEFAULTS)
    if model is None and init is None:
        defaults |= profile_of(find_game(game)).recipe
    if search == PUCT:
        defaults |= {"simulations": PUCT_SIMULATIONS, "target_exponent": 1.0}
    if init is not None:
        defaults["learning_rate"] = RATE_AFTER_INIT
    if optimizer is not None:
        defaults = {name: each for name, each in defaults.items() if name not in _OF_THE_OPTIMISER}
    return defaults, True


def train_zero(
    game: str,
    out: str | os.PathLike[str],
    *,
    minutes: float = ZeroSettings.minutes,
    games: int | None = None,
    seed: int = 0,
    hidden: int = ZeroSettings.hidden,
    search: str = GUMBEL,
    simulations: int | None = None,
    reuse: float | None = None,
    learning_rate: float | None = None,
    init: str | os.PathLike[str] | None = None,
    workers: int | None = None,
    executor: Executor | None = None,
    progress: bool = True,
    model: Any = None,
    device: str | None = None,
    layout: str | None = None,
    scores: str | None = None,
    loss: Callable[[Any, dict[str, Any]], Any] | None = None,
    optimizer: Callable[[list[Any]], Any] | None = None,
    keep: int = 1,
    callback: Callback | None = None,
    **settings: Any,
) -> Path:
    """Learn by self-play. The same call resumes the run in `out`, and a larger budget extends it.

    It returns the file that plays without torch: the built-in network's weights, for
    `zero:1000,weights=PATH`; or a module's ONNX export, for `puct:200,model=onnx:PATH`.

    games: the budget, in place of `minutes`. The same seed and workers then repeat exactly
    model: a torch module that gives a policy and a value, which is trained in place; or "mlp",
        "resnet", "symmetric" or "py:file.py:Net"; by default, the built-in integer network
    device: where to train, such as "cuda"; by default a GPU if there is one
    layout, scores: of the module, as `puct` takes them; so are `policy`, `value` and `value_range`
    loss: `loss(outputs, batch)` gives named terms, which are summed; by default `zero_loss`
    optimizer: `optimizer(parameters)` gives a torch optimiser, or a pair of one and its scheduler
    keep: how many sets of weights to keep for `checkpoints`, evenly through the run
    callback: gets a dict of the counters and the latest losses after each round
    settings: `ZeroSettings` documents the other arguments, and has more
    """
    stated, watching = _take_stated(settings, layout, scores), Watching(progress, keep, callback)
    defaults, are_current = _defaults(game, out, model, search, init, optimizer)
    chosen = {"simulations": simulations, "reuse": reuse, "learning_rate": learning_rate}
    chosen |= settings
    checked = _settings_for(
        model,
        game=game,
        minutes=minutes if games is None else None,
        games=games,
        seed=seed,
        hidden=hidden,
        search=search,
        init=init,
        **defaults | {name: value for name, value in chosen.items() if value is not None},
    )
    with (
        _learner(checked, model, stated, device, loss, optimizer) as learner,
        Workers(workers, executor) as pool,
    ):
        from baselines.learn import zero

        if are_current:
            learner.student.identity |= _DEFAULTS_VERSION
        return zero.train(checked, learner, out, pool, watching)


def make_network(name: str, game: str = "uttt", *, seed: int = 0, **sizes: int) -> Any:
    """A ready-made torch module with fresh weights, for `train_zero(model=...)`.

    name: "symmetric", which takes `hidden=128`; "mlp", which takes `width=256`; or "resnet", which
        takes `channels=32` and `blocks=2`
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
    loss: Callable[[Any, dict[str, Any]], Any] | None = None,
    optimizer: Callable[[list[Any]], Any] | None = None,
    keep: int = 1,
    callback: Callback | None = None,
    **settings: Any,
) -> Imitation:
    """Fit a network to a data set from `make_dataset`, holding out every tenth game.

    The same call resumes after the last whole epoch, and more epochs extend the run. The arguments
    from `model` on are as in `train_zero`. Of `ZeroSettings` it takes `init`, `rich`,
    `batch_size`, `learning_rate`, `soap`, `weight_decay` and `value_weight`.
    """
    epochs = check_integer("epochs", epochs, 1, 100_000)
    stated, watching = _take_stated(settings, layout, scores), Watching(progress, keep, callback)
    for name in settings:
        check_choice("setting", name, _IMITATION_SETTINGS)
    checked = _settings_for(model, hidden=hidden, seed=seed, **settings)
    require("torch", "train")
    from baselines.learn import imitate

    examples = read_examples(data)
    checked = dataclasses.replace(checked, game=examples.game.name)
    with _learner(checked, model, stated, device, loss, optimizer) as learner:
        path, last = imitate.fit(examples, checked, learner, epochs, out, watching)
        policy = learner.student.policy_agent()
        rating = rate(policy, game=checked.game, seed=seed, progress=progress)
    return Imitation(
        path, last["agreement"], (last["agreement_low"], last["agreement_high"]), rating
    )


def train_league(
    game: str,
    out: str | os.PathLike[str],
    *,
    minutes: float = LeagueSettings.minutes,
    steps: int | None = None,
    seed: int = 0,
    progress: bool = True,
    model: Any = None,
    device: str | None = None,
    layout: str | None = None,
    scores: str | None = None,
    keep: int = 1,
    callback: Callback | None = None,
    **settings: Any,
) -> Path:
    """Train a network by PPO against the baselines, its own snapshots and itself.

    It returns the file for `onnx:PATH`. Beside that, `model.pt2` is the same network for
    `torch.export.load`. The same call resumes the run in `out`, and a larger budget extends it.

    steps: train on this many moves, in place of for `minutes`
    model: by default "symmetric". It and the arguments after it are as in `train_zero`
    settings: other fields of `LeagueSettings`, such as `ladder`, `hidden` and `learning_rate`
    """
    stated, watching = _take_stated(settings, layout, scores), Watching(progress, keep, callback)
    for name in settings:
        check_choice("setting", name, [field.name for field in dataclasses.fields(LeagueSettings)])
    checked = LeagueSettings(game, minutes, steps, seed, **settings)
    is_users_module = model not in (None, "symmetric")
    if is_users_module and checked.hidden != LeagueSettings.hidden:
        raise InputError("hidden sizes the symmetric network. It cannot go with another model.")
    require("torch", "train")
    from baselines.learn import league, module_student

    if not is_users_module:
        model = module_student.ready_made("symmetric", game, seed, {"hidden": checked.hidden})
    student = module_student.module_student(model, game, seed, stated)
    with student.training_on(device):
        return league.train(checked, student, is_users_module, out, watching)


def train_ppo(
    game: str,
    out: str | os.PathLike[str],
    *,
    opponent: AgentLike = "random",
    minutes: float = 10.0,
    steps: int | None = None,
    seed: int = 0,
    progress: bool = True,
    keep: int = 1,
    callback: Callback | None = None,
) -> Path:
    """Train MaskablePPO against an opponent, and return the model file for `sb3:PATH`.

    The same call resumes the run in `out`, and a larger budget extends it.

    steps: train on this many moves, in place of for `minutes`
    keep, callback: as in `train_zero`
    """
    settings: dict[str, Any] = {"game": find_game(game).name}
    player, watching = make_player(opponent, game), Watching(progress, keep, callback)
    if steps is None:
        settings["minutes"] = check_minutes(minutes)
    else:
        settings["steps"] = check_integer("steps", steps, 1, 10**15)
    settings["seed"] = check_integer("seed", seed, 0, 2**32 - 1)
    require("sb3_contrib", "sb3")
    from baselines.learn import ppo

    return ppo.train(settings, player, out, watching)
