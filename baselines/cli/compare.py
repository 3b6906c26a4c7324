"""The command that compares training recipes."""

import os
import re
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import baselines
from baselines.cli import options as o
from baselines.cli.ratings import Logs, MaxGames, Precision, TrustLog
from baselines.storage.folder import MANIFEST, read_manifest
from uttt_env.agents.specs import registered_agents
from uttt_env.errors import InputError, shown


def compare(
    runs: Annotated[
        list[str],
        Argument(
            help="The runs to compare, such as runs/plain runs/new. Each folder is one recipe (a "
            "way to train), and holds one run, or a run for each seed. Or give RECIPE=FOLDER or "
            "RECIPE=AGENT once for each seed. A run's checkpoints make a learning curve. "
            "RECIPE@STEP=AGENT gives one point of a curve, with the seeds in the same order at "
            "every step."
        ),
    ],
    game: Annotated[
        str | None, Option(help="By default, that of the run folders, or else uttt.")
    ] = None,
    games: Annotated[int, Option(help="Games between each two runs: an even number.")] = 100,
    simulations: Annotated[
        int, Option(help="Simulations a move for the runs' networks; 0 plays with no search.")
    ] = 0,
    at: Annotated[
        str | None,
        Option(
            metavar="STEP",
            help="Compare the checkpoints at this step, or with `last` each run's last. By "
            "default, the last step that all runs share.",
        ),
    ] = None,
    seed: o.Seed = 0,
    precision: Precision = 50,
    max_games: MaxGames = 2000,
    workers: o.Workers = None,
    out: Logs = None,
    export: o.Export = None,
    scheduler: o.Scheduler = None,
    json: o.Json = False,
    trust_log: TrustLog = False,
) -> None:
    """Test which way of training is better, over several seeds."""
    recipes, game = _with_checkpoints(_read_runs(runs), game, simulations)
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
                trust_log=trust_log,
                at=int(at) if at and at.isdecimal() else at,
                **where,
            )
        )


def _read_runs(arguments: list[str]) -> dict[str, list[Any]]:
    """The n-th agent given for a recipe, or for one of its steps, belongs to its n-th run."""
    recipes: dict[str, list[Any]] = {}
    names = {each: Path(each).resolve().name for each in arguments if _runs_in(each)}
    for argument in arguments:
        if argument in names:  # Folders of one name, such as a/0 and b/0, go by their paths.
            is_shared = list(names.values()).count(names[argument]) > 1
            recipes.setdefault(argument if is_shared else names[argument], []).extend(
                _runs_in(argument)
            )
            continue
        parts = re.fullmatch(r"(?P<name>[^=@:]+)(@(?P<step>[0-9]{1,18}))?=(?P<agent>.+)", argument)
        if not parts:
            raise InputError(
                f"Expected RECIPE=AGENT, RECIPE@STEP=AGENT or a folder, not {shown(argument)}."
            )
        runs = recipes.setdefault(parts["name"], [])
        if parts["step"] is None:
            runs += _runs_in(parts["agent"]) or [parts["agent"]]
            continue
        step = int(parts["step"])
        run = next((run for run in runs if isinstance(run, dict) and step not in run), None)
        if run is None:
            runs.append(run := {})
        run[step] = parts["agent"]
    return recipes


def _runs_in(text: str) -> list[Path]:
    """A run's folder, or the runs' folders inside a folder. An agent's name is never a folder."""
    folder = Path(os.path.expanduser(text))
    if text.lower() in registered_agents() or not os.path.isdir(folder):
        return []
    if (folder / MANIFEST).exists():
        return [folder]
    if runs := sorted(path.parent for path in folder.glob(f"*/{MANIFEST}")):
        return runs
    raise InputError(f"{folder} is not the folder of a training run, and holds none.")


def _with_checkpoints(
    recipes: dict[str, list[Any]], game: str | None, simulations: int
) -> tuple[dict[str, list[Any]], str]:
    """The recipes with their folders read, and the game that those were trained for."""
    folders = [run for runs in recipes.values() for run in runs if isinstance(run, Path)]
    kept = {folder: baselines.checkpoints(folder, simulations=simulations) for folder in folders}
    if simulations and not kept:
        raise InputError("--simulations is for run folders. An agent's spec has its own.")
    if game is None:
        games = {read_manifest(folder).settings["game"] for folder in folders}
        if len(games) > 1:
            raise InputError(f"The runs are of {' and '.join(sorted(games))}. Choose with --game.")
        game = games.pop() if games else "uttt"
    return {
        name: [kept[run] if isinstance(run, Path) else run for run in runs]
        for name, runs in recipes.items()
    }, game
