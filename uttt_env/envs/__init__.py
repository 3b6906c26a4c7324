"""The environments, registered with PettingZoo and Gymnasium."""

import gymnasium
import pettingzoo

from uttt_env.envs.conversion import register_conversions

GYMNASIUM_IDS = {
    "uttt": "uttt_env/UTTT-v0",
    "uttt-codingame": "uttt_env/UTTTCodinGame-v0",
    "othello": "uttt_env/Othello-v0",
}

register_conversions()
for _game, _id in GYMNASIUM_IDS.items():
    pettingzoo.register(
        "aec", f"uttt_env/{_game}-v0", "uttt_env.envs.aec:BoardGameAEC", kwargs={"game": _game}
    )
    # The environments check their own input. With no stock wrappers around them, methods such as
    # `action_masks` are on the object that `gymnasium.make` returns.
    gymnasium.register(
        _id,
        entry_point="uttt_env.envs.single:BoardGameEnv",
        vector_entry_point="uttt_env.envs.vector:OpponentVectorEnv",
        kwargs={"game": _game},
        order_enforce=False,
        disable_env_checker=True,
    )
