"""`uttt train league`."""

from typing import Annotated

from typer import Option

import baselines
from baselines.cli import options as o
from baselines.learn.league_settings import LeagueSettings


def league(
    out: o.Folder,
    game: o.GameName = "uttt",
    minutes: o.Minutes = LeagueSettings.minutes,
    steps: Annotated[
        int | None, Option(help="Train on this many moves, in place of --minutes.")
    ] = None,
    seed: o.Seed = 0,
    rung: Annotated[
        list[str] | None,
        Option(
            metavar="SPEC",
            help="An agent of the ladder. Repeat it, weakest first. "
            f"By default {', '.join(LeagueSettings.ladder)}.",
        ),
    ] = None,
    hidden: Annotated[
        int, Option(help="Units in the last hidden layer: a multiple of 8.")
    ] = LeagueSettings.hidden,
    learning_rate: Annotated[float, Option(help="At the start.")] = LeagueSettings.learning_rate,
) -> None:
    """Train by PPO against the baselines and its own snapshots. The same command resumes."""
    model = baselines.train_league(
        game,
        out,
        minutes=minutes,
        steps=steps,
        seed=seed,
        ladder=rung or LeagueSettings.ladder,
        hidden=hidden,
        learning_rate=learning_rate,
    )
    print(f"Trained. Its spec is onnx:{model}")
