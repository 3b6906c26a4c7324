"""What a home-made search gains from batches."""

from collections.abc import Iterator
from functools import partial

import numpy as np

import uttt_env
from benchmarks.common import GAMES, Row, best_times, match, ratio

_GAMES = 256


class OnePly(uttt_env.Agent):
    """Leaves the opponent the fewest moves."""

    def act(self, position: uttt_env.Position, seed: int = 0) -> int:
        return min(position.legal_actions(), key=lambda a: len(position.play(a).legal_actions()))


class OnePlyInBatches(uttt_env.BatchAgent):
    def act_batch(self, positions: uttt_env.PositionBatch, seeds: np.ndarray) -> np.ndarray:
        masks = positions.action_masks()
        rows, actions = masks.nonzero()
        replies = np.full(masks.shape, 99)
        replies[masks] = positions[rows].play(actions).action_masks().sum(axis=1)
        return replies.argmin(axis=1)


def one_ply() -> Iterator[Row]:
    for game in GAMES:
        matches = [
            partial(match, agent, "random", game=game, games=_GAMES, workers=1)
            for agent in (OnePlyInBatches(), OnePly())
        ]
        together, alone = ([record.moves for record in play().records] for play in matches)
        if together != alone:
            raise AssertionError("The two searches must play the same games.")
        label = f"{game}: games of a one-ply search on `PositionBatch`, against the same in `act`"
        yield ratio(label, *(_GAMES / seconds for seconds in best_times(*matches)), 8)


MEASURES = [one_ply]
