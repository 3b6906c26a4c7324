"""A policy's scores: telling logits from probabilities, and drawing moves from them."""

import functools
from typing import NamedTuple

import numpy as np

from uttt_env.games.position import position
from uttt_env.games.position_batch import PositionBatch
from uttt_env.kernels.random import derive_seeds

LOGITS, PROBABILITIES = "logits", "probabilities"
_ROUNDING = 0.02  # A softmax in bfloat16 misses a sum of 1 by up to about half of this.
_HUGE = 1e300
PROBES = 8


class Guess(NamedTuple):
    kind: str
    is_sure: bool


@functools.cache
def probe_game(game: str) -> PositionBatch:
    """The positions of one game, to try a model on. They never change, so that what is decided
    about a model depends on no match, batch or process."""
    moves = position(game).playout(seed=0).moves
    return PositionBatch(position(game, moves[:ply]) for ply in range(len(moves)))


@functools.cache
def probe_positions(game: str) -> PositionBatch:
    """A few positions from all through that game."""
    positions = probe_game(game)
    return positions[len(positions) * np.arange(PROBES) // PROBES]


def could_be_probabilities(scores: np.ndarray, masks: np.ndarray) -> bool:
    legal = scores[masks]
    return not ((legal < 0) | (legal > 1 + _ROUNDING)).any()


def guess_kind(scores: np.ndarray, masks: np.ndarray) -> Guess:
    """Whether some rows of scores, taken together, are logits or probabilities."""
    if not could_be_probabilities(scores, masks):
        return Guess(LOGITS, is_sure=True)
    scores = np.nan_to_num(scores, posinf=0, neginf=0)
    legal_sums = scores.sum(axis=1, where=masks)
    sums_to_one = (abs(legal_sums - 1) < _ROUNDING) | (
        (abs(scores.sum(axis=1) - 1) < _ROUNDING) & (scores >= 0).all(axis=1)
    )
    if sums_to_one.all():
        return Guess(PROBABILITIES, is_sure=True)
    highest = scores.max(axis=1, where=masks, initial=0, keepdims=True)
    if (scores == highest)[masks].all():  # Either reading draws uniformly.
        return Guess(LOGITS, is_sure=True)
    return Guess(PROBABILITIES if (legal_sums < 1 + _ROUNDING).all() else LOGITS, is_sure=False)


def sure_kind(scores: np.ndarray, masks: np.ndarray) -> str:
    """Logits, unless clearly probabilities. Untrained logits may be small and positive."""
    guess = guess_kind(scores, masks)
    return guess.kind if guess.is_sure else LOGITS


def finite(scores: np.ndarray) -> np.ndarray:
    """float64 scores in the same order, with no NaN and no infinity."""
    return np.nan_to_num(scores.astype(np.float64)).clip(-_HUGE, _HUGE)


def as_logits(scores: np.ndarray, kind: str) -> np.ndarray:
    return np.log(finite(scores).clip(1 / _HUGE)) if kind == PROBABILITIES else finite(scores)


def softmax(logits: np.ndarray) -> np.ndarray:
    weights = np.exp(logits - logits.max(axis=-1, keepdims=True))
    return weights / weights.sum(axis=-1, keepdims=True)


def legal_shares(
    scores: np.ndarray, masks: np.ndarray, kind: str, temperature: float = 1
) -> np.ndarray:
    """Each legal action's probability."""
    return softmax(np.where(masks, as_logits(scores, kind) / temperature, -np.inf))


def sample_rows(weights: np.ndarray, seeds: np.ndarray) -> np.ndarray:
    """A column for each row, drawn in proportion to its weight by that row's seed."""
    totals = weights.cumsum(axis=1, dtype=np.float64)
    shares = ((derive_seeds(seeds, 0) >> np.uint64(32)) + 0.5) / 2**32
    return (totals < shares[:, None] * totals[:, -1:]).sum(axis=1)
