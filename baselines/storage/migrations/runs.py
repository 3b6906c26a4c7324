"""Version 1 of `run.json`, which left out most settings that were at their defaults.

The numbers here are the defaults that those releases had. They never change.
"""

from pathlib import Path
from typing import Any

import safetensors

from uttt_env.errors import InputError

_LEARNING = {
    "seed": 0,
    "hidden": 128,
    "rich": False,
    "batch_size": 512,
    "learning_rate": 0.003,
    "soap": False,
    "weight_decay": 0.03,
    "value_weight": 3.0,
}
_SELF_PLAY = {
    "search": "gumbel",
    "simulations": 40,
    "games_per_round": 512,
    "random_plies": 8,
    "sampled_plies": 24,
    "mcts_opening_share": 0.15,
    "mcts_opening_simulations": 100,
    "value_sharpness": 20.0,
    "target_exponent": 1.0,
    "policy_smoothing": 0.0,
    "trace_decay": 0.8,
    "margin_weight": 0.0,
    "solved_cells": 0,
    "replay_capacity": 1_500_000,
    "replay_share": 1 / 3,
    "reuse": 1.5,
}
_OTHELLO_RECIPE = {
    "margin_weight": 0.6,
    "solved_cells": 10,
    "trace_decay": 0.7,
    "value_weight": 6.0,
    "batch_size": 1024,
}


def migrate_run(stored: dict[str, Any], folder: Path) -> dict[str, Any]:
    if str(stored["version"]) != "1":
        return stored
    settings, defaults = stored["settings"], {}
    if settings.get("command") == "train zero":
        defaults = _defaults_of_the_call(settings)
        settings = _LEARNING | _SELF_PLAY | settings
        settings.pop("defaults", None)
        # A round's games were all under way at once, and only rounds of the usual size were split.
        is_usual = settings["games_per_round"] == defaults["games_per_round"]
        implied = {
            "games_at_once": settings["games_per_round"],
            "fewest_rounds": 20 if is_usual else 1,
        }
        settings, defaults = settings | implied, defaults | implied
    elif settings.get("command") == "train imitate":
        settings, defaults = _LEARNING | settings | {"game": _game_of_weights(folder)}, _LEARNING
    defaulted = [name for name, default in defaults.items() if settings[name] == default]
    return stored | {"settings": settings, "defaulted": defaulted}


def _defaults_of_the_call(settings: dict[str, Any]) -> dict[str, Any]:
    """What `train_zero` took for a setting that was left out. That depended on the others."""
    defaults = _LEARNING | _SELF_PLAY
    if "defaults" not in settings:  # before 0.3.0
        return defaults | ({"simulations": 16, "reuse": 4.0} if "model" in settings else {})
    has_own_optimiser = "optimizer" in settings
    if "model" in settings:
        defaults |= {"simulations": 10, "reuse": 2.5, "trace_decay": 0.9, "target_exponent": 0.7}
    elif settings.get("game") == "othello" and not settings.get("init"):
        defaults |= _OTHELLO_RECIPE
        defaults |= {} if has_own_optimiser else {"soap": True, "learning_rate": 0.004}
    if settings.get("search") == "puct":
        defaults |= {"simulations": 50, "target_exponent": 1.0}
    if settings.get("init") and not has_own_optimiser:
        defaults["learning_rate"] = 0.0002
    return defaults


def _game_of_weights(folder: Path) -> str | None:
    """An imitation's settings named only its data."""
    if (path := next(folder.glob("[mw]*.safetensors"), None)) is None:
        return None
    try:
        with safetensors.safe_open(path, "np") as weights:
            return str(weights.metadata()["game"])
    except (safetensors.SafetensorError, KeyError, TypeError):
        raise InputError(f"{path} is damaged: it does not name its game.") from None
