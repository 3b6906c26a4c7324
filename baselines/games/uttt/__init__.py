"""Ultimate Tic-Tac-Toe for the baselines, under both sets of rules."""

from pathlib import Path

from baselines.games.profile import Endings, Profile, Tuning
from baselines.games.uttt import cpp, endgame, heuristic, inputs, kinds, rich_inputs  # noqa: F401

_ENDINGS = Endings(
    cells_name="open cells",
    most_cells=48,
    quick_cells=22,
    test_cells=range(6, 31),
    default_test_cells=20,
    top_score=1,
    score_step=1,
    cheap_cells=24,
    growth=1.65,
)
_WEAK_PLAYERS = {
    "uttt": {"minimax:1": 406, "minimax:2": 957, "mc:3": 38, "mc:16": 436},
    "uttt-codingame": {"minimax:1": 243, "minimax:2": 876, "mc:3": 2, "mc:16": 340},
}

PROFILES = {
    name: Profile(
        endings=_ENDINGS,
        inputs=inputs.INPUTS,
        rich_inputs=rich_inputs.RICH_INPUTS,
        weights={
            "zero": f"{name}.safetensors",
            "expert": f"{name}.safetensors",
            "expert-v2": f"{name}-v2.safetensors",
        },
        tuning=Tuning(
            first_play_reduction=0.2,
            prior_exponent=0.7,
            estimate_weight=1.5,
            solver_nodes_a_visit=40,
        ),
        ready_made_recipe={
            "simulations": 16,
            "reuse": 4.0,
            "batch_size": 1024,
            "soap": True,
            "learning_rate": 0.004,
        },
        cpp=cpp.cpp_game(majority_wins=name == "uttt-codingame"),
        ladder=Path(__file__).with_name(f"{name}.json"),
        weak_players=weak_players,
        review_judge="zero:2000",
        diagnosis_judge="expert:500",
        kinds=kinds.KINDS,
    )
    for name, weak_players in _WEAK_PLAYERS.items()
}
