"""The commands that make data sets and train."""

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Context, Option, Typer

import baselines
from baselines.cli import options as o
from baselines.learn.ppo.settings import LeagueSettings, PpoSettings
from baselines.learn.runs.settings import Monitoring
from baselines.learn.zero.settings import ImitationSettings, ZeroSettings
from uttt_env.agents.options import ModelOptions
from uttt_env.agents.specs import OptionText, parameters_of, read_options
from uttt_env.render.plain_text import printable
from uttt_env.settings import Settings

app = Typer(
    help="Train a player by self-play, imitation or PPO.",
    no_args_is_help=True,
    rich_markup_mode=None,
)
Model = Annotated[
    str | None,
    Option(help="symmetric, mlp, resnet or py:file.py:Net. By default, the built-in network."),
]
Device = Annotated[
    str | None, Option(help="Such as cpu or cuda. By default, a GPU if there is one.")
]
_OTHERS = o.flag(list[str] | None, "Any other setting. May be repeated.", metavar="NAME=VALUE")
# The trainer checks these, so their flags take any text.
_TEXT_FLAGS = {"search": str, "precision": str, "init": Path}


def _trainer(settings: type[Settings], *names: str) -> Callable[[o.Command], o.Command]:
    """Add a command whose `**flags` are these settings, those that every trainer has a flag for,
    and any that `--set` gives. The default None leaves the choice to the trainer."""
    flags: dict[str, tuple[Any, Any]] = {}  # each with its annotation and its default
    for name in (*names, "seed", "precision"):
        kind: Any = _TEXT_FLAGS.get(name, settings.__dataclass_fields__[name].type)
        flags[name] = o.flag(kind | None, settings.describe(name), show_default=False), None
    flags["compile"] = o.flag(bool, settings.describe("compile"), "--compile"), False
    flags["keep"] = o.flag(int, Monitoring.describe("keep"), show_default=False), Monitoring.keep
    flags["set"] = _OTHERS, None

    def add(command: o.Command) -> o.Command:
        @functools.wraps(command)
        def with_flags(**given: Any) -> None:
            pairs = (text.partition("=") for text in given.pop("set") or ())
            written = {n.strip().replace("-", "_"): OptionText(v.strip()) for n, _, v in pairs}
            known = parameters_of(settings) | parameters_of(ModelOptions)
            command(**given | read_options(written, known))

        *parameters, _ = inspect.signature(command).parameters.values()
        parameters += [
            inspect.Parameter(
                name, inspect.Parameter.KEYWORD_ONLY, annotation=flag, default=default
            )
            for name, (flag, default) in flags.items()
        ]
        with_flags.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        return app.command()(with_flags)

    return add


def _print_trained(path: Path, spec_start: str) -> None:
    """A module that could not be exported has no spec."""
    where = f"spec is {spec_start}" if path.suffix == ".onnx" else "weights are in "
    print(printable(f"Trained. Its {where}{path}"))


def dataset(
    context: Context,
    out: o.Folder,
    teacher: Annotated[
        str | None,
        Argument(help="The agent to learn from. Without one, the moves of --source are stored."),
    ] = None,
    game: o.GameName = "uttt",
    games: Annotated[int | None, Option(help="By default 1,000, or all of --source.")] = None,
    seed: o.Seed = 0,
    opening_plies: Annotated[
        int | None,
        Option(help="Random moves that open a game. By default 4, 6 in Othello, 0 after --source."),
    ] = None,
    source: Annotated[
        Path | None,
        Option(help="A file of games or positions for the teacher to examine and finish."),
    ] = None,
    workers: o.Workers = None,
    scheduler: o.Scheduler = None,
    trust_log: o.TrustLog = False,
) -> None:
    """Store an agent's games as training data. The same command resumes."""
    flags = dict(context.params)
    with o.placement(workers, flags.pop("scheduler")) as where:
        print(printable(f"Data set: {baselines.make_dataset(**flags | where)}"))


@_trainer(
    ZeroSettings,
    *("minutes", "games", "hidden", "search", "simulations", "games_at_once", "reuse"),
    *("learning_rate", "init"),
)
def zero(
    out: o.Folder,
    game: o.GameName = "uttt",
    model: Model = None,
    device: Device = None,
    workers: o.Workers = None,
    scheduler: o.Scheduler = None,
    **flags: Any,
) -> None:
    """Learn by self-play. The same command resumes, and a larger budget extends the run."""
    with o.placement(workers, scheduler) as where:
        path = baselines.train_zero(game, out, model=model, device=device, **flags | where)
    if model is None:
        print(printable(f"Trained. Its spec is zero:1000,weights={path}"))
    else:
        _print_trained(path, "puct:200,model=onnx:")


@_trainer(ImitationSettings, "epochs", "hidden")
def imitate(
    data: Annotated[Path, Argument(help="A folder from `uttt dataset`.")],
    out: o.Folder,
    model: Model = None,
    device: Device = None,
    **flags: Any,
) -> None:
    """Fit a network to a data set. The same command resumes."""
    print(printable(baselines.train_imitate(data, out, model=model, device=device, **flags)))


@_trainer(PpoSettings, "minutes", "steps")
def ppo(
    out: o.Folder,
    game: o.GameName = "uttt",
    opponent: Annotated[str, Option(help="The agent to learn against.")] = "random",
    **flags: Any,
) -> None:
    """Train MaskablePPO against an opponent. The same command resumes."""
    model = baselines.train_ppo(game, out, opponent=opponent, **flags)
    print(printable(f"Trained. Its spec is sb3:{model}"))


@_trainer(LeagueSettings, "minutes", "steps", "hidden", "learning_rate")
def league(
    out: o.Folder,
    game: o.GameName = "uttt",
    ladder: Annotated[
        list[str] | None,
        Option("--rung", metavar="SPEC", help=f"{LeagueSettings.describe('ladder')} Repeat it."),
    ] = None,
    model: Annotated[str, Option(help="symmetric, mlp, resnet or py:file.py:Net.")] = "symmetric",
    device: Device = None,
    **flags: Any,
) -> None:
    """Train by PPO against the baselines and its own snapshots. The same command resumes."""
    path = baselines.train_league(game, out, ladder=ladder, model=model, device=device, **flags)
    _print_trained(path, "onnx:")
