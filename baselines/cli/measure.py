"""The command that measures one agent against another."""

from pathlib import Path
from typing import Annotated

from typer import Option

import baselines
from baselines.cli import options as o
from baselines.cli.ratings import Memory, MoveTime, TrustLog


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
        Option(
            metavar="ELO0 ELO1",
            help="Stop early, once it is clear whether the first agent leads by ELO0 or by ELO1.",
        ),
    ] = None,
    out: Annotated[
        Path | None, Option(help="Log the games here. The same command resumes.")
    ] = None,
    export: o.Export = None,
    scheduler: o.Scheduler = None,
    json: o.Json = False,
    shuffle_openings: o.ShuffleOpenings = False,
    move_time: MoveTime = None,
    memory: Memory = None,
    trust_log: TrustLog = False,
) -> None:
    """Play two agents against each other, and report the score."""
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
                move_time=move_time,
                memory=memory,
                trust_log=trust_log,
                out=out,
                **where,
            )
        )
