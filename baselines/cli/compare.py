"""The command that compares training recipes."""

import re
from typing import Annotated, Any

from typer import Argument, Option

import baselines
from baselines.cli import options as o
from baselines.cli.ratings import Logs, MaxGames, Precision
from uttt_env.errors import InputError, shown


def compare(
    runs: Annotated[
        list[str],
        Argument(
            help="RECIPE=AGENT for each seed of each recipe. For curves, RECIPE@STEP=AGENT for "
            "each checkpoint, with the seeds in the same order at every step."
        ),
    ],
    game: o.GameName = "uttt",
    games: Annotated[int, Option(help="Games between each two runs: an even number.")] = 100,
    seed: o.Seed = 0,
    precision: Precision = 50,
    max_games: MaxGames = 2000,
    workers: o.Workers = None,
    out: Logs = None,
    export: o.Export = None,
    scheduler: o.Scheduler = None,
    json: o.Json = False,
) -> None:
    """Compare training recipes, each over several seeds."""
    recipes = _read_runs(runs)
    with o.reporting(json, export, *runs) as results, o.placement(workers, scheduler) as where:
        results.append(
            baselines.compare(
                recipes,
                game=game,
                games=games,
                seed=seed,
                precision=precision,
                max_games=max_games,
                out=out,
                **where,
            )
        )


def _read_runs(arguments: list[str]) -> dict[str, list[Any]]:
    """The n-th agent given for a recipe, or for one of its steps, belongs to its n-th run."""
    recipes: dict[str, list[Any]] = {}
    for argument in arguments:
        parts = re.fullmatch(r"(?P<name>[^=@:]+)(@(?P<step>[0-9]{1,18}))?=(?P<agent>.+)", argument)
        if not parts:
            raise InputError(f"Expected RECIPE=AGENT or RECIPE@STEP=AGENT, not {shown(argument)}.")
        runs = recipes.setdefault(parts["name"], [])
        if parts["step"] is None:
            runs.append(parts["agent"])
            continue
        step = int(parts["step"])
        run = next((run for run in runs if isinstance(run, dict) and step not in run), None)
        if run is None:
            runs.append(run := {})
        run[step] = parts["agent"]
    return recipes
