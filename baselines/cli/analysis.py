"""The commands that look for an agent's mistakes."""

import warnings
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import baselines
import uttt_env
from baselines.cli import options as o
from baselines.games import PROFILES

_DEFAULT_EMPTIES = ", ".join(
    f"{each.endings.default_test_cells} in {name}"
    for name, each in PROFILES.items()
    if each.endings
)


@o.flags_of(
    baselines.endgame_accuracy,
    positions=o.flag(int, "How many positions to ask about."),
    empties=o.flag(int | None, f"The cells that are left to play. By default {_DEFAULT_EMPTIES}."),
)
def endgames(agent: o.Spec, **flags: Any) -> None:
    """Test an agent's endgames against the exact solver."""
    o.report(baselines.endgame_accuracy, agent, **flags)


@o.flags_of(
    baselines.diagnose,
    game=o.flag(str | None, f"One of {o.GAME_NAMES}; by default uttt. A file may name its game."),
    games=o.flag(int, "How many games to judge: an even number."),
    judge=o.flag(str | None, o.JUDGE_HELP),
    repairs=o.flag(
        bool,
        "Measure the Elo gained when a stronger player makes its moves in each kind of position, "
        "such as the endgame.",
    ),
)
def diagnose(
    agent: Annotated[
        list[str],
        Argument(
            help="An agent, such as mcts:1000 or entries/alice.py; "
            "or its games: match logs, other files of games, or a contest's folder."
        ),
    ],
    side: Annotated[
        str | None,
        Option(
            help="Whose moves to judge in such games: a name, a colour, "
            "or 0 or 1 for a match's first or second agent."
        ),
    ] = None,
    opponent: Annotated[
        list[str] | None,
        Option(
            metavar="SPEC",
            help="Also play this agent, such as the one it was trained on. May be repeated.",
        ),
    ] = None,
    positions: Annotated[
        Path | None, Option(help="Write the positions of its mistakes here, to train from.")
    ] = None,
    **flags: Any,
) -> None:
    """Find out why an agent loses, and what to improve first."""
    found = o.report(
        baselines.diagnose,
        agent[0] if len(agent) == 1 else agent,
        side=int(side) if side in ("0", "1") else side,
        opponents=opponent or [],
        outputs=[positions],
        **flags,
    )
    if positions and found.mistakes:
        found.save_positions(positions)
    elif positions:
        warnings.warn(f"It made no large mistake, so {positions} was not written.", stacklevel=1)


@o.flags_of(
    baselines.exploit,
    games=o.flag(int | None, "Games to score: an even number. By default up to 100."),
    questions=o.flag(
        int | None,
        "The budget: about how many positions to ask the agent for its move in. "
        "By default up to 150,000.",
    ),
    judge=o.flag(str | None, "The searching agent that picks the moves to try."),
    opening_plies=o.flag(
        int | None, "Random moves that open a game. By default as in a match; 0 in tic-tac-toe."
    ),
)
def exploit(
    agent: o.Spec,
    out: Annotated[
        Path | None, Option(help="Write the games that beat it here: .pgn, .ggf, .csv or .txt.")
    ] = None,
    positions: Annotated[
        Path | None, Option(help="Write its positions in those games here, to train from.")
    ] = None,
    **flags: Any,
) -> None:
    """Search for the play that beats an agent most often."""
    found = o.report(baselines.exploit, agent, outputs=[out, positions], **flags)
    if not found.records:
        for path in filter(None, (out, positions)):
            warnings.warn(f"It lost no game, so {path} was not written.", stacklevel=1)
        return
    if out:
        uttt_env.write_games(out, found.records)
    if positions:
        found.save_positions(positions)
