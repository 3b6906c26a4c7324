"""For notebooks: a board to click on, a replay, heat maps and observation planes."""

from typing import Any

from baselines.analysis.review import (
    DEFAULT_JUDGE,
    HasRecord,
    Review,
    record_of,
    review,
    reviewed_replay,
)
from baselines.notebook.pictures import heat_map, planes
from baselines.play.human_game import HumanGame
from baselines.reports.viewer import replay_of
from uttt_env.agents.specs import AgentLike
from uttt_env.errors import InputError, require
from uttt_env.games.record import GameRecord

__all__ = ["heat_map", "planes", "play", "replay"]


def play(
    opponent: AgentLike = "mcts:1000", *, game: str = "uttt", seat: int = 0, seed: int | None = None
) -> Any:
    """A board to play an agent on, with undo, a hint and a review.

    It has a `position`, a `record` of your latest game, and `records` of all that were finished.
    """
    require("anywidget", "notebook")
    from baselines.notebook.widgets import PlayWidget

    return PlayWidget(HumanGame(opponent, game, seat, seed))


def replay(
    record: GameRecord | HasRecord,
    judge: AgentLike | None = DEFAULT_JUDGE,
    *,
    side: int | str | None = None,
) -> Any:
    """A game to step through, beside a judge's view of each move. Its `ply` is the slider.

    record: a `GameRecord`, a board from `play`, or a `Review`, which is shown as it is
    judge: None shows the boards alone
    side: keep to one player's mistakes: a seat (0 or 1), a player's name, or a colour
    """
    require("anywidget", "notebook")
    from baselines.notebook.widgets import ReplayWidget

    game = record_of(record)
    if judge is None:
        if side is not None:
            raise InputError(
                "side keeps to one player's mistakes, and finding those needs a judge."
            )
        return ReplayWidget(game, replay_of(game))
    if isinstance(record, Review) and judge is DEFAULT_JUDGE:
        if side is not None:
            raise InputError("A Review is shown as it is: give side to review().")
        findings = record
    else:
        findings = review(game, judge, side=side)
    return ReplayWidget(findings.record, reviewed_replay(findings))
