"""Regenerating a game's ladder, and placing the other baselines on it."""

import json
from concurrent.futures import Executor
from pathlib import Path
from typing import Any

from baselines.arena.ratings.ladder import (
    FORMAT,
    RUNGS,
    VERSION,
    Ladder,
    play_rungs,
    read_ladder_file,
)
from baselines.arena.ratings.rating import place, rung_estimates
from baselines.arena.reports import report
from uttt_env.agents.specs import make_agent
from uttt_env.errors import check_number
from uttt_env.files import write_atomically
from uttt_env.games.description import find_game

# Each baseline, with the precision, the most games and the slowest rung that it is placed with.
_OTHERS = {
    "mc:100": (20, 4000, "mcts:1000"),
    "minimax:3": (20, 4000, "mcts:1000"),
    "hybrid:0.8": (20, 4000, "mcts:1000"),
    "mcts-classic:1000": (20, 4000, "mcts:1000"),
    "zero:0": (30, 2000, "mcts:3162"),
    "zero:1000": (50, 200, "mcts:100000"),
}
_KEPT = ("agent", "elo", "elo_interval", "scores")


def calibrate(
    game: str, folder: Path, effort: float, workers: int | None, executor: Executor | None
) -> dict[str, Any]:
    """Write `folder/GAME.json`. The rungs' matches are logged beside it, and resume."""
    game, effort = find_game(game).name, check_number("effort", effort, 1e-4, 1000)
    folder = folder.expanduser()
    matches = play_rungs(game, effort, folder, workers, executor)
    ladder, placed = Ladder.of(matches), []
    for spec, (precision, most, top) in _OTHERS.items():
        limits = precision / effort**0.5, 2 * max(1, round(effort * most / 2))
        options: dict[str, Any] = {"workers": workers, "executor": executor}
        rating = place(
            make_agent(spec), game, ladder, 0, *limits, True, RUNGS.index(top), **options
        )
        placed.append({name: rating.to_dict()[name] for name in _KEPT})
    content = {
        "format": FORMAT,
        "version": VERSION,
        "game": game,
        "effort": effort,
        "matches": matches,
        "placed": placed,
    }
    write_atomically(
        folder / f"{game}.json",
        json.dumps(content).replace(' {"', '\n  {"').replace('"scores":\n ', '"scores":') + "\n",
    )
    return content


def ladder_table(game: str, content: dict[str, Any] | None = None) -> str:
    """A ladder, by default the shipped one, from the strongest down."""
    content = content or read_ladder_file(game)
    rows = [
        (name, *estimate)
        for name, estimate in rung_estimates(Ladder.of(content["matches"])).items()
    ]
    rows += [(each["agent"], each["elo"], *each["elo_interval"]) for each in content["placed"]]
    lines = [
        (
            name,
            f"{elo:,.0f}",
            "or more"
            if high is None
            else "or less"
            if low is None
            else f"{low:,.0f} to {high:,.0f}",
        )
        for name, elo, low, high in sorted(rows, key=lambda row: -row[1])
    ]
    return report.text_table([(game, "Elo", "95% interval"), *lines])
