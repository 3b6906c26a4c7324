"""Pictures of what an agent sees and thinks. They need no extra."""

import warnings
from typing import Any

import numpy as np

from baselines.search.agent import SearchAgent
from baselines.search.results import draw_search
from uttt_env.agents import scores as scoring
from uttt_env.agents.base import as_array
from uttt_env.agents.policy import PolicyAgent
from uttt_env.agents.specs import make_player
from uttt_env.errors import InputError, shown
from uttt_env.games.description import GAMES, find_game
from uttt_env.games.position import Position, check_playable, view_of
from uttt_env.games.position_batch import PositionBatch
from uttt_env.render import board_picture
from uttt_env.render.canvas import Canvas


def _shares_of_numbers(numbers: np.ndarray, mask: np.ndarray) -> np.ndarray:
    if (
        numbers.shape != mask.shape
        or numbers.dtype.kind not in "biuf"
        or np.isnan(numbers[mask]).any()
    ):
        raise InputError(
            f"Expected {len(mask)} numbers, one for each action, with no NaN for a legal one."
        )
    if numbers.dtype.kind in "biu" and numbers.min() >= 0 and numbers.any():  # counts
        numbers = numbers / numbers.sum(dtype=float)
    rows, masks = numbers[None].astype(float), mask[None]
    guess = scoring.guess_kind(rows, masks)
    if not guess.is_sure:
        warnings.warn(
            f"These numbers lie from 0 to 1 but do not sum to 1. They are read as {guess.kind}: "
            "pass probabilities that sum to 1 to leave no doubt.",
            stacklevel=3,
        )
    return scoring.legal_shares(rows, masks, guess.kind)[0]


def heat_map(position: Position, source: Any, *, seed: int = 0) -> Canvas:
    """Where an agent wants to play: a search's visits and values, or a policy's probabilities.

    `source` is an agent in any form, or an array with a number for each action. Those are counts,
    probabilities or logits. The picture has `.svg()`, `.rgb()` and `.png()`.
    """
    mask, view = check_playable(position).action_mask() == 1, view_of(position)
    if isinstance(source, np.ndarray | list | tuple) or hasattr(source, "detach"):
        return board_picture.draw_shares(view, _shares_of_numbers(as_array(source), mask))
    agent = make_player(source, position.game)
    if isinstance(agent, SearchAgent):
        return draw_search(agent.search(position, seed))
    if isinstance(agent, PolicyAgent):
        shares = agent.policy_shares(PositionBatch([position]))
        if shares is not None:
            return board_picture.draw_shares(view, shares[0])
    action = agent.act(position, seed)  # It only names a move.
    return board_picture.draw(view, {action: (1, ["plays"])} if action in view.playable else {})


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
