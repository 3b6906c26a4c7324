"""Othello on 6x6 squares for the baselines. It inherits the hooks that it does not register."""

from pathlib import Path

from baselines.games.othello import kinds
from baselines.games.othello_6x6 import endgame, heuristic  # noqa: F401
from baselines.games.profile import Endings, Profile

PROFILES = {
    "othello-6x6": Profile(
        endings=Endings(
            cells_name="empty squares",
            most_cells=32,
            quick_cells=14,
            test_cells=range(2, 23),
            default_test_cells=12,
            top_score=36,
            score_step=2,
            cheap_cells=12,
            growth=2.0,
        ),
        ladder=Path(__file__).with_name("othello-6x6.json"),
        ends_at_perfect_play=True,
        kinds=kinds.KINDS,
    ),
}
