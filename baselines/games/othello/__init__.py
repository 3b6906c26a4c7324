"""Othello for the baselines."""

from pathlib import Path

from baselines.games.othello import cpp, endgame, heuristic, inputs, kinds  # noqa: F401
from baselines.games.profile import Endings, Profile

PROFILES = {
    "othello": Profile(
        endings=Endings(
            cells_name="empty squares",
            most_cells=28,
            quick_cells=14,
            test_cells=range(2, 21),
            default_test_cells=12,
            top_score=64,
            score_step=2,
            cheap_cells=12,
            growth=2.2,
        ),
        inputs=inputs.INPUTS,
        weights={"zero": "othello.safetensors", "expert": "othello-expert.safetensors"},
        cpp=cpp.CPP_GAME,
        ladder=Path(__file__).with_name("othello.json"),
        weak_players={"minimax:1": 248, "minimax:2": 576, "mc:3": 261, "mc:16": 550},
        review_judge="zero:2000",
        diagnosis_judge="expert:500",
        kinds=kinds.KINDS,
    ),
}
