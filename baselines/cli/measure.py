"""The commands that measure one agent against another, or against the solver."""

from pathlib import Path
from typing import Annotated

from typer import Option

import baselines
from baselines.cli import options as o


def match(
    first: o.Spec,
    second: o.Spec,
    game: o.GameName = "uttt",
    games: Annotated[
        int | None, Option(help="An even number. By default 200, or up to 100,000 with --sprt.")
    ] = None,
    seed: o.Seed = 0,
    workers: o.Workers = None,
    opening_plies: o.OpeningPlies = None,
    openings: o.Openings = None,
    sprt: Annotated[
        tuple[float, float] | None,
        Option(metavar="ELO0 ELO1", help="Stop once a sequential test tells these apart."),
    ] = None,
    out: Annotated[
        Path | None, Option(help="Log the games here. The same command resumes.")
    ] = None,
    export: o.Export = None,
    scheduler: o.Scheduler = None,
    json: o.Json = False,
    shuffle_openings: o.ShuffleOpenings = False,
) -> None:
    """Play a match, and report the first agent's score with its interval."""
    with (
        o.reporting(json, export, out, openings, first, second) as results,
        o.placement(workers, scheduler) as where,
    ):
        results.append(
            baselines.evaluate(
                first,
                second,
                game=game,
                games=games if games is not None else 100_000 if sprt else 200,
                seed=seed,
                opening_plies=opening_plies,
                openings=openings,
                shuffle_openings=shuffle_openings,
                sprt=sprt,
                out=out,
                **where,
            )
        )


def endgames(
    agent: o.Spec,
    positions: Annotated[int, Option(help="How many positions to ask about.")] = 200,
    empties: Annotated[
        int | None,
        Option(help="Empty squares in each: by default 12. In UTTT, open cells: by default 20."),
    ] = None,
    seed: o.Seed = 0,
    json: o.Json = False,
    export: o.Export = None,
    game: o.GameName = "othello",
) -> None:
    """Test an agent's endgames against the exact solver."""
    with o.reporting(json, export, agent) as results:
        results.append(
            baselines.endgame_accuracy(
                agent, positions=positions, empties=empties, seed=seed, game=game
            )
        )
