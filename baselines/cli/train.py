"""The commands that make data sets and train."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

import baselines
from baselines.cli import options as o
from baselines.cli.league import league
from baselines.learn.settings import ZeroSettings

app = Typer(help="Train a player.", no_args_is_help=True, rich_markup_mode=None)
Hidden = Annotated[int, Option(help="Units in the first layer: a multiple of 128.")]


def dataset(
    teacher: o.Spec,
    out: o.Folder,
    game: o.GameName = "uttt",
    games: Annotated[int | None, Option(help="By default 1,000, or all of --source.")] = None,
    seed: o.Seed = 0,
    opening_plies: Annotated[
        int | None, Option(help="Random plies first. By default 4, 6 in Othello, 0 after --source.")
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
    print(f"Data set: {folder}")


@app.command()
def zero(
    out: o.Folder,
    game: o.GameName = "uttt",
    minutes: o.Minutes = ZeroSettings.minutes,
    seed: o.Seed = 0,
    hidden: Hidden = ZeroSettings.hidden,
    simulations: Annotated[
        int, Option(help="For each move of self-play.")
    ] = ZeroSettings.simulations,
    reuse: Annotated[
        float, Option(help="How often each position is trained on.")
    ] = ZeroSettings.reuse,
    learning_rate: Annotated[float, Option(help="At the start.")] = ZeroSettings.learning_rate,
    init: Annotated[Path | None, Option(help="Weights to start from.")] = None,
    workers: o.Workers = None,
    scheduler: o.Scheduler = None,
) -> None:
    """Learn by self-play. The same command resumes."""
    with o.placement(workers, scheduler) as where:
        weights = baselines.train_zero(
            game,
            out,
            minutes=minutes,
            seed=seed,
            hidden=hidden,
            simulations=simulations,
            reuse=reuse,
            learning_rate=learning_rate,
            init=init,
            **where,
        )
    print(f"Trained. Its spec is zero:1000,weights={weights}")


@app.command()
def imitate(
    data: Annotated[Path, Argument(help="A folder from `uttt dataset`.")],
    out: o.Folder,
    epochs: Annotated[int, Option(help="Passes over the data.")] = 20,
    hidden: Hidden = ZeroSettings.hidden,
    seed: o.Seed = 0,
) -> None:
    """Fit the network to a teacher's data set."""
    print(baselines.train_imitate(data, out, epochs=epochs, hidden=hidden, seed=seed))


@app.command()
def ppo(
    out: o.Folder,
    game: o.GameName = "uttt",
    opponent: Annotated[str, Option(help="The agent to learn against.")] = "random",
    minutes: o.Minutes = 10.0,
    seed: o.Seed = 0,
) -> None:
    """Train MaskablePPO against an opponent."""
    model = baselines.train_ppo(game, out, opponent=opponent, minutes=minutes, seed=seed)
    print(f"Trained. Its spec is sb3:{model}")


app.command()(league)
