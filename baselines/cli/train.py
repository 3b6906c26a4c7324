"""The commands that make data sets and train."""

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


def _flag(settings: type[Settings], name: str) -> Any:
    """A setting as a flag. Its default is None, which leaves the choice to the trainer."""
    return Option(help=settings.describe(name), show_default=False)


Minutes = Annotated[float | None, _flag(ZeroSettings, "minutes")]
Seed = Annotated[int | None, _flag(ZeroSettings, "seed")]
Hidden = Annotated[int | None, _flag(ZeroSettings, "hidden")]
Steps = Annotated[int | None, _flag(PpoSettings, "steps")]
Precision = Annotated[str | None, _flag(ZeroSettings, "precision")]
Compile = Annotated[bool, Option("--compile", help=ZeroSettings.describe("compile"))]
Keep = Annotated[int, _flag(Monitoring, "keep")]
Model = Annotated[
    str | None,
    Option(help="symmetric, mlp, resnet or py:file.py:Net. By default, the built-in network."),
]
Device = Annotated[
    str | None, Option(help="Such as cpu or cuda. By default, a GPU if there is one.")
]
Others = Annotated[
    list[str] | None,
    Option("--set", metavar="NAME=VALUE", help="Any other setting. May be repeated."),
]


def _arguments(context: Context, settings: type[Settings]) -> dict[str, Any]:
    """The command's flags and each `--set`, as keywords of its trainer."""
    flags, written = dict(context.params), {}
    for text in flags.pop("settings") or ():
        name, _, value = text.partition("=")
        written[name.strip().replace("-", "_")] = OptionText(value.strip())
    return flags | read_options(written, parameters_of(settings) | parameters_of(ModelOptions))


def _print_trained(path: Path, spec_start: str) -> None:
    """A module that could not be exported has no spec."""
    where = f"spec is {spec_start}" if path.suffix == ".onnx" else "weights are in "
    print(printable(f"Trained. Its {where}{path}"))


def dataset(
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
        Option(
            help="A file of games or positions for the teacher to examine and finish.",
        ),
    ] = None,
    workers: o.Workers = None,
    scheduler: o.Scheduler = None,
    trust_log: o.TrustLog = False,
) -> None:
    """Store an agent's games as training data. The same command resumes."""
    with o.placement(workers, scheduler) as where:
        folder = baselines.make_dataset(
            teacher,
            out,
            game=game,
            games=games,
            seed=seed,
            opening_plies=opening_plies,
            source=source,
            trust_log=trust_log,
            **where,
        )
    print(printable(f"Data set: {folder}"))


@app.command()
def zero(
    context: Context,
    out: o.Folder,
    game: o.GameName = "uttt",
    minutes: Minutes = None,
    games: Annotated[int | None, _flag(ZeroSettings, "games")] = None,
    seed: Seed = None,
    hidden: Hidden = None,
    search: Annotated[str | None, _flag(ZeroSettings, "search")] = None,
    simulations: Annotated[int | None, _flag(ZeroSettings, "simulations")] = None,
    games_at_once: Annotated[int | None, _flag(ZeroSettings, "games_at_once")] = None,
    reuse: Annotated[float | None, _flag(ZeroSettings, "reuse")] = None,
    learning_rate: Annotated[float | None, _flag(ZeroSettings, "learning_rate")] = None,
    init: Annotated[Path | None, _flag(ZeroSettings, "init")] = None,
    workers: o.Workers = None,
    scheduler: o.Scheduler = None,
    model: Model = None,
    device: Device = None,
    precision: Precision = None,
    compile: Compile = False,
    keep: Keep = Monitoring.keep,
    settings: Others = None,
) -> None:
    """Learn by self-play. The same command resumes, and a larger budget extends the run."""
    arguments = _arguments(context, ZeroSettings)
    with o.placement(workers, arguments.pop("scheduler")) as where:
        path = baselines.train_zero(**arguments | where)
    if model is None:
        print(printable(f"Trained. Its spec is zero:1000,weights={path}"))
    else:
        _print_trained(path, "puct:200,model=onnx:")


@app.command()
def imitate(
    context: Context,
    data: Annotated[Path, Argument(help="A folder from `uttt dataset`.")],
    out: o.Folder,
    epochs: Annotated[int | None, _flag(ImitationSettings, "epochs")] = None,
    hidden: Hidden = None,
    seed: Seed = None,
    model: Model = None,
    device: Device = None,
    precision: Precision = None,
    compile: Compile = False,
    keep: Keep = Monitoring.keep,
    settings: Others = None,
) -> None:
    """Fit a network to a data set. The same command resumes."""
    print(printable(baselines.train_imitate(**_arguments(context, ImitationSettings))))


@app.command()
def ppo(
    context: Context,
    out: o.Folder,
    game: o.GameName = "uttt",
    opponent: Annotated[str, Option(help="The agent to learn against.")] = "random",
    minutes: Minutes = None,
    steps: Steps = None,
    seed: Seed = None,
    precision: Precision = None,
    compile: Compile = False,
    keep: Keep = Monitoring.keep,
    settings: Others = None,
) -> None:
    """Train MaskablePPO against an opponent. The same command resumes."""
    model = baselines.train_ppo(**_arguments(context, PpoSettings))
    print(printable(f"Trained. Its spec is sb3:{model}"))


@app.command()
def league(
    context: Context,
    out: o.Folder,
    game: o.GameName = "uttt",
    minutes: Minutes = None,
    steps: Steps = None,
    seed: Seed = None,
    ladder: Annotated[
        list[str] | None,
        Option("--rung", metavar="SPEC", help=f"{LeagueSettings.describe('ladder')} Repeat it."),
    ] = None,
    hidden: Annotated[int | None, _flag(LeagueSettings, "hidden")] = None,
    learning_rate: Annotated[float | None, _flag(LeagueSettings, "learning_rate")] = None,
    model: Annotated[str, Option(help="symmetric, mlp, resnet or py:file.py:Net.")] = "symmetric",
    device: Device = None,
    precision: Precision = None,
    compile: Compile = False,
    keep: Keep = Monitoring.keep,
    settings: Others = None,
) -> None:
    """Train by PPO against the baselines and its own snapshots. The same command resumes."""
    arguments = _arguments(context, LeagueSettings)
    arguments["ladder"] = arguments["ladder"] or None
    _print_trained(baselines.train_league(**arguments), "onnx:")
