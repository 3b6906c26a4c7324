"""The commands that measure strength."""

import os
import re
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import baselines
from baselines.cli import options as o
from baselines.evaluation.rating.calibration import calibrate
from baselines.evaluation.rating.ladder import read_ladder, shipped_ladder
from baselines.storage.folder import MANIFEST, read_manifest
from uttt_env.agents.specs import registered_agents
from uttt_env.errors import InputError, shown

Anchors = Annotated[
    list[str] | None,
    Option(
        metavar="NAME=ELO", help="Fix a player's rating, as in mcts:1000=1000. May be repeated."
    ),
]


@o.flags_of(
    baselines.evaluate,
    sprt=o.flag(
        tuple[float, float] | None,
        "Stop early, once it is clear whether the first agent leads by ELO0 or by ELO1.",
        metavar="ELO0 ELO1",
    ),
    out=o.flag(Path | None, "Log the games here. The same command resumes."),
)
def match(
    first: o.Spec,
    second: o.Spec,
    games: Annotated[
        int | None, Option(help="An even number. By default 200, or up to 100,000 with --sprt.")
    ] = None,
    **flags: Any,
) -> None:
    """Play two agents against each other, and report the score."""
    if games is None:
        games = 100_000 if flags["sprt"] else 200
    o.report(baselines.evaluate, first, second, games=games, **flags)


@o.flags_of(
    baselines.rate,
    guess=o.flag(float | None, "A rough rating, to say where to start.", metavar="ELO"),
)
def rate(agent: o.Spec, **flags: Any) -> None:
    """Give an agent an Elo rating, on which mcts:1000 is 1000."""
    o.report(baselines.rate, agent, **flags)


@o.flags_of(
    baselines.tournament,
    gauntlet=o.flag(bool, "Only the first agent meets the others.", "--gauntlet"),
)
def tournament(
    agents: Annotated[
        list[str],
        Argument(help="Each as SPEC or NAME=SPEC; or folders of NAME.py and NAME/agent.py."),
    ],
    anchor: Anchors = None,
    **flags: Any,
) -> None:
    """Play several agents against each other, and rank them."""
    o.report(baselines.tournament, agents, anchor=_read_anchors(anchor), **flags)


@o.flags_of(
    baselines.standings,
    game=o.OptionalGame,
    skip_bad=o.flag(bool, "Leave out the games that cannot be read.", "--skip-bad"),
)
def standings(
    sources: Annotated[
        list[Path], Argument(help="Match logs; PGN, GGF, WTHOR or CSV files; or folders of those.")
    ],
    anchor: Anchors = None,
    **flags: Any,
) -> None:
    """Rate and rank the players of saved games."""
    o.report(baselines.standings, sources, anchor=_read_anchors(anchor), **flags)


def _read_anchors(texts: list[str] | None) -> dict[str, float] | None:
    anchors = {}
    for text in texts or ():
        name, _, elo = text.rpartition("=")
        if not name or not re.fullmatch(r"[-+]?\d+(\.\d+)?", elo):
            raise InputError(f"--anchor takes NAME=ELO, as in mcts:1000=1000, not {shown(text)}.")
        anchors[name] = float(elo)
    return anchors or None


def ladder(
    game: o.GameName = "uttt",
    regenerate: Annotated[
        Path | None, Option(metavar="FOLDER", help="Play its matches again, into this folder.")
    ] = None,
    effort: Annotated[float, Option(help="Scales the number of games of --regenerate.")] = 1.0,
    workers: o.Workers = None,
    scheduler: o.Scheduler = None,
    file: Annotated[Path | None, Option(help="Show this ladder file, of any version.")] = None,
) -> None:
    """List the opponents that ratings are measured against."""
    if regenerate is None:
        print((read_ladder(file) if file else shipped_ladder(game)).table())
    elif file:
        raise InputError("Give --file or --regenerate, not both.")
    else:
        with o.placement(workers, scheduler) as where:
            print(calibrate(game, regenerate, effort, **where).table())


@o.flags_of(baselines.compare, games=o.flag(int, "Games between each two runs: an even number."))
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
    **flags: Any,
) -> None:
    """Test which way of training is better, over several seeds."""
    step = int(at) if at and at.isdecimal() else at
    o.report(_compare_runs, runs, game=game, simulations=simulations, at=step, **flags)


def _compare_runs(
    arguments: list[str], game: str | None, simulations: int, **options: Any
) -> baselines.Comparison:
    """Each folder stands for its checkpoints, and says which game they were trained for."""
    recipes = _read_runs(arguments)
    folders = [run for runs in recipes.values() for run in runs if isinstance(run, Path)]
    kept = {folder: baselines.checkpoints(folder, simulations=simulations) for folder in folders}
    if simulations and not kept:
        raise InputError("--simulations is for run folders. An agent's spec has its own.")
    if game is None:
        games = {read_manifest(folder).settings["game"] for folder in folders}
        if len(games) > 1:
            raise InputError(f"The runs are of {' and '.join(sorted(games))}. Choose with --game.")
        game = games.pop() if games else "uttt"
    for runs in recipes.values():
        runs[:] = [kept[run] if isinstance(run, Path) else run for run in runs]
    return baselines.compare(recipes, game=game, **options)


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
