"""Playing a ladder's matches again, and fitting it afresh."""

import warnings
from concurrent.futures import Executor
from pathlib import Path

from baselines.evaluation.match import evaluate
from baselines.evaluation.match_result import ledger_of
from baselines.evaluation.rating.ladder import Ladder, shipped_ladder
from uttt_env.agents.specs import make_player
from uttt_env.errors import InputError, check_number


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
            drawn = plan.left_out(ledger_of(result))
            matches.append(match._replace(pairs=list(result.pairs), drawn_pairs=drawn))
    ties = [name for name in plan.ties if name in players]
    ladder = Ladder.fitted(game, plan.ladder_version, list(plan.rungs), ties, matches)
    ladder.save(folder / f"{game}.json")
    return ladder
