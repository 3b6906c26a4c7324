"""The environments, registered with PettingZoo and Gymnasium."""

import gymnasium
import pettingzoo

from uttt_env.envs.conversion import register_conversions
from uttt_env.games.description import Game, for_every_game

GYMNASIUM_IDS: dict[str, str] = {}  # by the game's name


def _register(game: Game) -> None:
    GYMNASIUM_IDS[game.name] = game.gymnasium_id
    pettingzoo.register(
        "aec", game.pettingzoo_id, "uttt_env.envs.aec:BoardGameAEC", kwargs={"game": game.name}
    )
    # The environments check their own input. With no stock wrappers around them, methods such as
    # `action_masks` are on the object that `gymnasium.make` returns.
    gymnasium.register(
        game.gymnasium_id,
        entry_point="uttt_env.envs.single:BoardGameEnv",
        vector_entry_point="uttt_env.envs.vector:OpponentVectorEnv",
        kwargs={"game": game.name},
        order_enforce=False,
        disable_env_checker=True,
    )


register_conversions()
for_every_game(_register)
