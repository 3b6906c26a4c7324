"""Pictures of what an agent sees and thinks. They need no extra."""

from typing import Any

import numpy as np

from baselines.agents.searching import SearchAgent, draw_search
from uttt_env.agent import Turns
from uttt_env.errors import InputError, shown
from uttt_env.games.description import GAMES, find_game
from uttt_env.games.position import Position, check_playable, view_of
from uttt_env.policy import PolicyAgent, probabilities
from uttt_env.render import board_picture
from uttt_env.render.canvas import Canvas
from uttt_env.specs import make_agent


def heat_map(position: Position, source: Any, *, seed: int = 0) -> Canvas:
    """Where an agent wants to play: a search's visits and values, or a policy's probabilities.

    `source` is an agent in any form, or an array with a number for each action. Those are counts,
    probabilities or logits. The picture has `.svg()`, `.rgb()` and `.png()`.
    """
    mask = check_playable(position).action_mask() == 1
    if isinstance(source, np.ndarray | list | tuple) or hasattr(source, "detach"):
        numbers = np.asarray(source.tolist() if hasattr(source, "tolist") else source)
        if numbers.dtype.kind in "biu" and numbers.min(initial=0) == 0 < numbers.sum():  # counts
            numbers = numbers / numbers.sum(dtype=float)
    else:
        agent, turns = make_agent(source), Turns.of(position, seed)
        agent._check_game(turns.game)
        if isinstance(agent, SearchAgent):
            return draw_search(agent.search(position, seed))
        numbers = agent._answer(turns)[0] if isinstance(agent, PolicyAgent) else np.array(0)
        if numbers.ndim == 0:  # It only names a move.
            action, view = agent.act(position, seed), view_of(position)
            return board_picture.draw(
                view, {action: (1, ["plays"])} if action in view.playable else {}
            )
    if numbers.shape != mask.shape or np.isnan(numbers[mask]).any():
        raise InputError(
            f"Expected {len(mask)} numbers, one for each action, with no NaN for a legal one."
        )
    shares = probabilities(numbers[None].astype(float), mask[None])[0]
    return board_picture.draw_shares(view_of(position), shares)


def planes(observation: Position | np.ndarray | dict[str, np.ndarray]) -> Canvas:
    """The planes of a position, or of an observation from an environment, side by side."""
    if isinstance(observation, Position):
        game, array = find_game(observation.game), observation.observation()
    else:
        first = next(iter(observation.values())) if isinstance(observation, dict) else observation
        array = np.asarray(first)
        matches = [game for game in GAMES.values() if game.observation_shape == array.shape]
        if not matches:
            raise InputError(
                f"Expected a Position or one observation's planes, not {shown(observation)}."
            )
        game = matches[0]
    return board_picture.draw_planes(array, game.plane_names, game.block)
