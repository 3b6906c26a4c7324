"""Playing a ladder's matches again, and fitting it afresh."""

import warnings
from collections.abc import Sequence
from concurrent.futures import Executor
from pathlib import Path

from baselines.evaluation.match import evaluate
from baselines.evaluation.rating.ladder import Ladder, LadderMatch, shipped_ladder
from uttt_env.agents.specs import make_player
from uttt_env.errors import InputError, check_number
from uttt_env.games.record import GameRecord


def count_drawn_pairs(records: Sequence[GameRecord]) -> int:
    draws = [record.winner is None for record in records]
    return sum(first and second for first, second in zip(draws[::2], draws[1::2], strict=True))


def _can_play(name: str, game: str) -> bool:
    try:
        make_player(name, game)
    except InputError as error:  # It is an outside engine that is not installed.
        warnings.warn(f"The ladder goes without {name}. {error}", stacklevel=2)
        return False
    return True


def calibrate(
    game: str, folder: Path, effort: float, workers: int | None, executor: Executor | None
) -> Ladder:
    """Write `folder/GAME.json`, from the shipped ladder's matches with `effort` times their games.

    The matches are logged beside it, and resume.
    """
    plan, effort = shipped_ladder(game), check_number("effort", effort, 1e-4, 1000)
    players = {name for name in plan.rungs | plan.placed if _can_play(name, game)}
    folder, matches = folder.expanduser(), []
    for number, match in enumerate(plan.matches, 1):
        if {match.first, match.second} <= players:
            result = evaluate(
                match.first,
                match.second,
                game=game,
                games=2 * max(1, round(effort * sum(match.pairs))),
                seed=match.seed or 0,
                workers=workers,
                executor=executor,
                out=folder / f"{game}-{plan.ladder_version}-{number}.jsonl",
                trust_log=True,  # The ladder's version fixes its engines.
            )
            drawn = 0 if plan.ends_at_perfect_play else count_drawn_pairs(result.records)
            matches.append(
                LadderMatch(match.first, match.second, match.seed, list(result.pairs), drawn)
            )
    ties = [name for name in plan.ties if name in players]
    ladder = Ladder.fitted(game, plan.ladder_version, list(plan.rungs), ties, matches)
    ladder.save(folder / f"{game}.json")
    return ladder
