"""The commands that look for an agent's mistakes."""

import warnings
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import baselines
from baselines.analysis.diagnosis.diagnose import DEFAULT_GAMES
from baselines.cli import options as o
from baselines.cli.ratings import Memory, MoveTime
from baselines.games import PROFILES
from uttt_env.files import check_output

_DEFAULT_EMPTIES = ", ".join(
    f"{each.endings.default_test_cells} in {name}"
    for name, each in PROFILES.items()
    if each.endings
)


def endgames(
    agent: o.Spec,
    positions: Annotated[int, Option(help="How many positions to ask about.")] = 200,
    empties: Annotated[
        int | None,
        Option(
            help=f"How many cells are left to play in each position. By default {_DEFAULT_EMPTIES}."
        ),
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


def diagnose(
    agent: Annotated[
        list[str],
        Argument(
            help="An agent, such as mcts:1000 or entries/alice.py; "
            "or its games: match logs, other files of games, or a contest's folder."
        ),
    ],
    game: Annotated[
        str | None,
        Option(help=f"One of {o.GAME_NAMES}; by default uttt. A file may name its game."),
    ] = None,
    side: Annotated[
        str | None,
        Option(
            help="Whose moves to judge in such games: a name, a colour, "
            "or 0 or 1 for a match's first or second agent."
        ),
    ] = None,
    games: Annotated[int, Option(help="How many games to judge: an even number.")] = DEFAULT_GAMES,
    judge: Annotated[str | None, Option(help=o.JUDGE_HELP)] = None,
    opponent: Annotated[
        list[str] | None,
        Option(help="Also play this agent, such as the one it was trained on. May be repeated."),
    ] = None,
    positions: Annotated[
        Path | None, Option(help="Write the positions of its mistakes here, to train from.")
    ] = None,
    seed: o.Seed = 0,
    workers: o.Workers = None,
    json: o.Json = False,
    export: o.Export = None,
    repairs: Annotated[
        bool,
        Option(
            help="Measure the Elo gained when a stronger player makes its moves "
            "in each kind of position, such as the endgame."
        ),
    ] = True,
    move_time: MoveTime = None,
    memory: Memory = None,
) -> None:
    """Find out why an agent loses, and what to improve first."""
    specs = [spec for spec in (*agent, judge, *(opponent or ())) if spec is not None]
    if positions:
        check_output(positions, [path for spec in specs for path in o.paths_in(spec)])
    with o.reporting(json, export, positions, *specs) as results:
        found = baselines.diagnose(
            agent[0] if len(agent) == 1 else agent,
            game=game,
            side=int(side) if side in ("0", "1") else side,
            games=games,
            judge=judge,
            opponents=opponent or [],
            seed=seed,
            workers=workers,
            repairs=repairs,
            move_time=move_time,
            memory=memory,
        )
        results.append(found)
    if positions and found.mistakes:
        found.save_positions(positions)
    elif positions:
        warnings.warn(f"It made no large mistake, so {positions} was not written.", stacklevel=1)
