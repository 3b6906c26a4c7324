"""Pictures of what an agent sees and thinks. They need no extra."""

import dataclasses
from typing import Any

import numpy as np

from baselines.analysis.judging import is_well_visited
from baselines.analysis.review import Review, judged_position
from baselines.search.agent import SearchAgent
from baselines.search.results import SearchResult, draw_search, goes_by_values, heat_title
from uttt_env.agents import scores as scoring
from uttt_env.agents.base import as_array
from uttt_env.agents.options import ModelOptions
from uttt_env.agents.policy import PolicyAgent
from uttt_env.agents.specs import make_agent, make_player
from uttt_env.errors import InputError, shown
from uttt_env.games.description import GAMES, find_game
from uttt_env.games.position import Position, check_playable, view_of
from uttt_env.games.position_batch import PositionBatch
from uttt_env.render import board_picture, heat_picture
from uttt_env.render.canvas import Canvas
from uttt_env.render.heat_picture import Outline, Shading, by_shares


def _shares_of_numbers(numbers: np.ndarray, mask: np.ndarray, scores: str | None) -> np.ndarray:
    if (
        numbers.shape != mask.shape
        or numbers.dtype.kind not in "biuf"
        or np.isnan(numbers[mask]).any()
    ):
        raise InputError(
            f"Expected {len(mask)} numbers, one for each action, with no NaN for a legal one."
        )
    are_counts = numbers.dtype.kind in "biu" and numbers.min() >= 0
    rows, masks = numbers[None].astype(float), mask[None]
    stated = ModelOptions.of({"scores": scores}).scores
    kind = stated or (scoring.PROBABILITIES if are_counts else scoring.kind_of(rows, masks))
    if kind is None:
        raise InputError(f"The array {scoring.UNKNOWN_KIND}")
    return scoring.legal_shares(rows, masks, kind)[0]


def _without_thin_values(search: SearchResult) -> SearchResult:
    """A tree search's value for a move that it hardly visited is only noise."""
    if goes_by_values(search):
        return search
    is_firm = is_well_visited(search.visits)
    is_firm[search.action] = True
    return dataclasses.replace(search, values=np.where(is_firm, search.values, np.nan))


def _from_review(position: Position, review: Review) -> Canvas:
    for ply, search in review.searches.items():
        if search.position == position:
            return judged_position(review, ply)
    raise InputError(f"The reviewed game does not pass through {position!r}.")


def heat_map(
    position: Position, source: Any, *, seed: int = 0, scores: str | None = None
) -> Canvas:
    """Where an agent wants to play, coloured by what decides its move: a tree search's visits, the
    values of minimax or Monte Carlo, or a policy's probabilities.

    `source` is an agent in any form; a `Review` of a game with this position; or an array with a
    number for each action, which are counts, probabilities or logits. `scores` says which of the
    last two a model or an array gives. The picture has `.svg()`, `.rgb()` and `.png()`.
    """
    mask, view = check_playable(position).action_mask() == 1, view_of(position)
    if isinstance(source, Review):
        return _from_review(position, source)
    if isinstance(source, np.ndarray | list | tuple) or hasattr(source, "detach"):
        shares = _shares_of_numbers(as_array(source), mask, scores)
        highest = Outline(int(shares.argmax()), "the highest")
        title = heat_title(position, "the given numbers")
        return heat_picture.draw(view, title, by_shares(shares, "share of the whole"), [highest])

    agent = make_player(make_agent(source, scores=scores) if scores else source, position.game)
    if isinstance(agent, SearchAgent):
        return draw_search(_without_thin_values(agent.search(position, seed)), str(agent))
    action = agent.act(position, seed)
    policy = (
        agent.policy_shares(PositionBatch([position])) if isinstance(agent, PolicyAgent) else None
    )
    if policy is None:  # It only names a move.
        strengths = np.where(np.arange(len(mask)) == action, 1, np.nan)
        shading = Shading(strengths, {action: ["plays"]}, "the move played")
    else:
        shading = by_shares(policy[0], "the policy's probability")
    title = heat_title(position, str(agent))
    return heat_picture.draw(view, title, shading, [Outline(action, "its choice")])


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
