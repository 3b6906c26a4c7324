"""Othello for the baselines."""

from pathlib import Path

from baselines.games.othello import cpp, endgame, heuristic, inputs, kinds, rich_inputs  # noqa: F401
from baselines.games.profile import Endings, Guidance, Profile, Tuning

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
            guidance=Guidance(
                ending_cells=19,
                policy_cells=13,
                value_cells=17,
                policy_weight=8.0,
                value_weight=60.0,
            ),
        ),
        inputs=inputs.INPUTS,
        rich_inputs=rich_inputs.RICH_INPUTS,
        weights={
            "zero": "othello.safetensors",
            "expert": "othello-expert.safetensors",
            "expert-v2": "othello-v2.safetensors",
        },
        tuning=Tuning(
            first_play_reduction=0.13, prior_exponent=0.52, estimate_weight=2.5, decisive_lead=0.4
        ),
        recipe={
            "margin_weight": 0.6,
            "solved_cells": 10,
            "trace_decay": 0.7,
            "value_weight": 6.0,
            "batch_size": 1024,
            "soap": True,
            "learning_rate": 0.004,
        },
        ready_made_recipe={
            # These five guard against losing every disc, which causes most losses to MCTS.
            "mcts_opening_share": 0.7,
            "mcts_opening_simulations": 200,
            "sampled_plies": 30,
            "policy_smoothing": 0.2,
            "target_exponent": 0.8,
            "margin_weight": 0.6,
            "solved_cells": 10,
            "batch_size": 1024,
            "soap": True,
            "learning_rate": 0.004,
        },
        cpp=cpp.CPP_GAME,
        ladder=Path(__file__).with_name("othello.json"),
        weak_players={"minimax:1": 248, "minimax:2": 576, "mc:3": 261, "mc:16": 550},
        review_judge="zero:2000",
        diagnosis_judge="expert:500",
        kinds=kinds.KINDS,
    ),
}
