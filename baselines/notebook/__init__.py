"""For notebooks: a board to click on, a replay, heat maps and observation planes."""

from typing import Any

from baselines.arena.analysis.review import DEFAULT_JUDGE, review
from baselines.notebook.pictures import heat_map, planes
from baselines.play.human_game import HumanGame
from uttt_env.agents.specs import AgentLike
from uttt_env.errors import InputError, require, shown
from uttt_env.games.record import GameRecord

__all__ = ["heat_map", "planes", "play", "replay"]


def play(
    opponent: AgentLike = "mcts:1000", *, game: str = "uttt", seat: int = 0, seed: int | None = None
) -> Any:
    """A board to play an agent on, with undo and a hint. It has a `position` and a `record`."""
    require("anywidget", "notebook")
    from baselines.notebook.widgets import PlayWidget

    return PlayWidget(HumanGame(opponent, game, seat, seed))


def replay(record: GameRecord, judge: AgentLike | None = DEFAULT_JUDGE) -> Any:
    """A game with a slider, beside a graph of the judge's evaluation. Its `ply` is the slider."""
    require("anywidget", "notebook")
    from baselines.notebook.widgets import ReplayWidget

    if not isinstance(record, GameRecord):
        raise InputError(f"Expected a GameRecord, not {shown(record)}.")
    return ReplayWidget(record, None if judge is None else review(record, judge))
