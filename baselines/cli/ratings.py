"""The commands that rate agents."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import baselines
from baselines.arena.ratings.calibration import calibrate, ladder_table
from baselines.cli import options as o


def rate(
    agent: o.Spec,
    game: o.GameName = "uttt",
    seed: o.Seed = 0,
    precision: Annotated[float, Option(help="Play until the interval is within ± this Elo.")] = 50,
    max_games: Annotated[int, Option(help="Stop after this many games regardless.")] = 2000,
    workers: o.Workers = None,
    export: o.Export = None,
    scheduler: o.Scheduler = None,
    json: o.Json = False,
) -> None:
    """Rate an agent on the ladder, where mcts:1000 is 1000 Elo."""
    with o.reporting(json, export) as results, o.placement(workers, scheduler) as where:
        results.append(
            baselines.rate(
                agent, game=game, seed=seed, precision=precision, max_games=max_games, **where
            )
        )


def tournament(
    agents: Annotated[list[str], Argument(help="Two or more agents.")],
    game: o.GameName = "uttt",
    games: o.Games = 200,
    seed: o.Seed = 0,
    gauntlet: Annotated[
        bool, Option("--gauntlet", help="Only the first agent meets the others.")
    ] = False,
    workers: o.Workers = None,
    opening_plies: o.OpeningPlies = None,
    openings: o.Openings = None,
    out: Annotated[
        Path | None, Option(help="A folder for the matches' logs. The same command resumes.")
    ] = None,
    export: o.Export = None,
    scheduler: o.Scheduler = None,
    json: o.Json = False,
) -> None:
    """Play a round robin or a gauntlet, and print ratings and a cross table."""
    with o.reporting(json, export, openings) as results, o.placement(workers, scheduler) as where:
        results.append(
            baselines.tournament(
                agents,
                game=game,
                games=games,
                seed=seed,
                gauntlet=gauntlet,
                opening_plies=opening_plies,
                openings=openings,
                out=out,
                **where,
            )
        )


def ladder(
    game: o.GameName = "uttt",
    regenerate: Annotated[
        Path | None, Option(metavar="FOLDER", help="Play its matches again, into this folder.")
    ] = None,
    effort: Annotated[float, Option(help="Scales the number of games of --regenerate.")] = 1.0,
    workers: o.Workers = None,
    scheduler: o.Scheduler = None,
) -> None:
    """Show the rating ladder, or regenerate it."""
    with o.placement(workers, scheduler) as where:
        print(
            ladder_table(
                game, None if regenerate is None else calibrate(game, regenerate, effort, **where)
            )
        )
