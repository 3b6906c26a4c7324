"""The commands that make data sets and train."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option, Typer

import baselines
from baselines.cli import options as o
from baselines.learn.league_settings import LeagueSettings
from baselines.learn.settings import ZeroSettings
from uttt_env.agents.contract import Stated
from uttt_env.agents.specs import OptionText, parameters_of, read_options
from uttt_env.render.plain_text import printable

app = Typer(
    help="Train a player by self-play, imitation or PPO.",
    no_args_is_help=True,
    rich_markup_mode=None,
)
Hidden = Annotated[int, Option(help="Units in the first layer: a multiple of 128.")]
Model = Annotated[
    str | None,
    Option(help="symmetric, mlp, resnet or py:file.py:Net. By default, the built-in network."),
]
Device = Annotated[
    str | None, Option(help="Such as cpu or cuda. By default, a GPU if there is one.")
]
Keep = Annotated[int, Option(help="How many evenly spaced checkpoints to keep.")]
Steps = Annotated[int | None, Option(help="Train on this many moves, in place of --minutes.")]
Settings = Annotated[
    list[str] | None,
    Option(
        "--set", metavar="NAME=VALUE", help="Any other setting of ZeroSettings. May be repeated."
    ),
]


def _read_settings(texts: list[str] | None) -> dict[str, Any]:
    written = {}
    for text in texts or ():
        name, _, value = text.partition("=")
        written[name.strip().replace("-", "_")] = OptionText(value.strip())
    return read_options(written, parameters_of(ZeroSettings) | parameters_of(Stated))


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
            **where,
        )
    print(printable(f"Data set: {folder}"))


@app.command()
def zero(
    out: o.Folder,
    game: o.GameName = "uttt",
    minutes: o.Minutes = ZeroSettings.minutes,
    games: Annotated[
        int | None,
        Option(help="Train on this many games, in place of --minutes. It repeats exactly."),
    ] = None,
    seed: o.Seed = 0,
    hidden: Hidden = ZeroSettings.hidden,
    search: Annotated[
        str,
        Option(
            help="What the policy learns from: gumbel for the search's move values, "
            "or puct for its visit counts, as in AlphaZero."
        ),
    ] = ZeroSettings.search,
    simulations: Annotated[
        int | None, Option(help="Simulations a move. By default 40; 10 with --model; 50 with puct.")
    ] = None,
    reuse: Annotated[
        float | None,
        Option(help="Times a position is trained on. By default 1.5, or 2.5 with --model."),
    ] = None,
    learning_rate: Annotated[
        float | None,
        Option(help="The initial rate: 0.003, or 0.004 in Othello, or 0.0002 with --init."),
    ] = None,
    init: Annotated[Path | None, Option(help="Weights to start from.")] = None,
    workers: o.Workers = None,
    scheduler: o.Scheduler = None,
    model: Model = None,
    device: Device = None,
    keep: Keep = 1,
    settings: Settings = None,
) -> None:
    """Learn by self-play. The same command resumes, and a larger budget extends the run."""
    flags = {
        "minutes": minutes,
        "games": games,
        "seed": seed,
        "hidden": hidden,
        "search": search,
        "simulations": simulations,
        "reuse": reuse,
        "learning_rate": learning_rate,
        "init": init,
        "keep": keep,
    }
    arguments = {"game": game, **flags, **_read_settings(settings)}
    with o.placement(workers, scheduler) as where:
        path = baselines.train_zero(out=out, model=model, device=device, **arguments, **where)
    if model is None:
        print(printable(f"Trained. Its spec is zero:1000,weights={path}"))
    else:
        _print_trained(path, "puct:200,model=onnx:")


@app.command()
def imitate(
    data: Annotated[Path, Argument(help="A folder from `uttt dataset`.")],
    out: o.Folder,
    epochs: Annotated[int, Option(help="Passes over the data.")] = 20,
    hidden: Hidden = ZeroSettings.hidden,
    seed: o.Seed = 0,
    model: Model = None,
    device: Device = None,
    keep: Keep = 1,
    settings: Settings = None,
) -> None:
    """Fit a network to a data set. The same command resumes."""
    arguments = {"epochs": epochs, "hidden": hidden, "seed": seed, **_read_settings(settings)}
    result = baselines.train_imitate(data, out, model=model, device=device, keep=keep, **arguments)
    print(printable(result))


@app.command()
def ppo(
    out: o.Folder,
    game: o.GameName = "uttt",
    opponent: Annotated[str, Option(help="The agent to learn against.")] = "random",
    minutes: o.Minutes = 10.0,
    steps: Steps = None,
    seed: o.Seed = 0,
    keep: Keep = 1,
) -> None:
    """Train MaskablePPO against an opponent. The same command resumes."""
    model = baselines.train_ppo(
        game, out, opponent=opponent, minutes=minutes, steps=steps, seed=seed, keep=keep
    )
    print(printable(f"Trained. Its spec is sb3:{model}"))


@app.command()
def league(
    out: o.Folder,
    game: o.GameName = "uttt",
    minutes: o.Minutes = LeagueSettings.minutes,
    steps: Steps = None,
    seed: o.Seed = 0,
    rung: Annotated[
        list[str] | None,
        Option(
            metavar="SPEC",
            help="An opponent of the curriculum. Repeat it, weakest first. "
            f"By default {', '.join(LeagueSettings.ladder)}.",
        ),
    ] = None,
    hidden: Annotated[
        int, Option(help="Units in the last hidden layer: a multiple of 8.")
    ] = LeagueSettings.hidden,
    learning_rate: Annotated[
        float, Option(help="The initial rate.")
    ] = LeagueSettings.learning_rate,
    model: Annotated[str, Option(help="symmetric, mlp, resnet or py:file.py:Net.")] = "symmetric",
    device: Device = None,
    keep: Keep = 1,
) -> None:
    """Train by PPO against the baselines and its own snapshots. The same command resumes."""
    path = baselines.train_league(
        game,
        out,
        minutes=minutes,
        steps=steps,
        seed=seed,
        ladder=rung or LeagueSettings.ladder,
        hidden=hidden,
        learning_rate=learning_rate,
        model=model,
        device=device,
        keep=keep,
    )
    _print_trained(path, "onnx:")
