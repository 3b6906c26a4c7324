"""The commands that rate agents."""

import re
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import baselines
from baselines.cli import options as o
from baselines.evaluation.rating.calibration import calibrate
from baselines.evaluation.rating.ladder import read_ladder, shipped_ladder
from uttt_env.errors import InputError, shown

Precision = Annotated[float, Option(help="Play until a rating is known to ± this many Elo.")]
MaxGames = Annotated[int, Option(help="Stop a rating after this many games regardless.")]
Logs = Annotated[
    Path | None, Option(help="A folder for the games' logs. The same command resumes.")
]
MoveTime = Annotated[
    str | None,
    Option(metavar="TIME", help="The limit for a move, such as 1s. A slower player forfeits."),
]
TrustLog = Annotated[
    bool,
    Option(
        "--trust-log", help="Resume even if it cannot be established that a player is the same."
    ),
]
Memory = Annotated[
    str | None, Option(metavar="SIZE", help="Such as 1GB. A player that uses more forfeits.")
]
Anchors = Annotated[
    list[str] | None,
    Option(help="Fix a player's rating: NAME=ELO, such as mcts:1000=1000. May be repeated."),
]


def rate(
    agent: o.Spec,
    game: o.GameName = "uttt",
    seed: o.Seed = 0,
    precision: Precision = 50,
    max_games: MaxGames = 2000,
    workers: o.Workers = None,
    export: o.Export = None,
    scheduler: o.Scheduler = None,
    json: o.Json = False,
    out: Logs = None,
    move_time: MoveTime = None,
    memory: Memory = None,
    guess: Annotated[
        float | None, Option(metavar="ELO", help="A rough rating, to say where to start.")
    ] = None,
    trust_log: TrustLog = False,
) -> None:
    """Give an agent an Elo rating, on which mcts:1000 is 1000."""
    with o.reporting(json, export, agent) as results, o.placement(workers, scheduler) as where:
        results.append(
            baselines.rate(
                agent,
                game=game,
                seed=seed,
                precision=precision,
                max_games=max_games,
                guess=guess,
                out=out,
                move_time=move_time,
                memory=memory,
                trust_log=trust_log,
                **where,
            )
        )


def tournament(
    agents: Annotated[
        list[str],
        Argument(
            help="Agents, each as SPEC or NAME=SPEC; or folders of NAME.py and NAME/agent.py."
        ),
    ],
    game: o.GameName = "uttt",
    games: o.Games = 200,
    seed: o.Seed = 0,
    gauntlet: Annotated[
        bool, Option("--gauntlet", help="Only the first agent meets the others.")
    ] = False,
    workers: o.Workers = None,
    opening_plies: o.OpeningPlies = None,
    openings: o.Openings = None,
    out: Logs = None,
    export: o.Export = None,
    scheduler: o.Scheduler = None,
    json: o.Json = False,
    anchor: Anchors = None,
    shuffle_openings: o.ShuffleOpenings = False,
    move_time: MoveTime = None,
    memory: Memory = None,
    trust_log: TrustLog = False,
) -> None:
    """Play several agents against each other, and rank them."""
    with (
        o.reporting(json, export, openings, *agents) as results,
        o.placement(workers, scheduler) as where,
    ):
        results.append(
            baselines.tournament(
                agents,
                game=game,
                games=games,
                seed=seed,
                gauntlet=gauntlet,
                opening_plies=opening_plies,
                openings=openings,
                shuffle_openings=shuffle_openings,
                out=out,
                anchor=dict(map(_read_anchor, anchor)) if anchor else None,
                move_time=move_time,
                memory=memory,
                trust_log=trust_log,
                **where,
            )
        )


def standings(
    sources: Annotated[
        list[Path], Argument(help="Match logs; PGN, GGF, WTHOR or CSV files; or folders of those.")
    ],
    game: o.OptionalGame = None,
    anchor: Anchors = None,
    skip_bad: Annotated[
        bool, Option("--skip-bad", help="Leave out the games that cannot be read.")
    ] = False,
    export: o.Export = None,
    json: o.Json = False,
) -> None:
    """Rate and rank the players of saved games."""
    anchors = dict(map(_read_anchor, anchor)) if anchor else None
    with o.reporting(json, export, *sources) as results:
        results.append(baselines.standings(sources, game=game, anchor=anchors, skip_bad=skip_bad))


def _read_anchor(text: str) -> tuple[str, float]:
    name, _, elo = text.rpartition("=")
    if not name or not re.fullmatch(r"[-+]?\d+(\.\d+)?", elo):
        raise InputError(f"--anchor takes NAME=ELO, as in mcts:1000=1000, not {shown(text)}.")
    return name, float(elo)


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
