"""Tic-tac-toe for the baselines."""

from pathlib import Path

from baselines.games.profile import Endings, Profile
from baselines.games.tic_tac_toe import endgame, heuristic, kinds  # noqa: F401

PROFILES = {
    "tic-tac-toe": Profile(
        endings=Endings(
            cells_name="empty cells",
            most_cells=9,
            quick_cells=9,
            test_cells=range(2, 9),
            default_test_cells=6,
            top_score=1,
            score_step=1,
            cheap_cells=9,
            growth=2.0,
        ),
        ladder=Path(__file__).with_name("tic-tac-toe.json"),
        ends_at_perfect_play=True,
        review_judge="minimax:9",
        diagnosis_judge="minimax:9",
        kinds=kinds.KINDS,
    ),
}
